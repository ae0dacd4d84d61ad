//! The text that a question is asked about.

use roundpen_row::Cell;
use roundpen_sdk::Value;

/// One of the texts that a question is asked about.
pub struct Passage {
    /// Its heading, if it has one.
    pub title: Option<String>,
    /// Its sentences.
    pub text: String,
}

/// A paragraph for each passage.
pub fn passages(context: &Cell) -> String {
    let paragraph = |Passage { title, text }| match title {
        Some(title) => format!("{title}: {text}"),
        None => text,
    };
    Vec::from_iter(Passage::read(context).into_iter().map(paragraph)).join("\n\n")
}

impl Passage {
    /// A text, or a list. HotpotQA's are titles with sentences, by pair or by column.
    pub fn read(context: &Cell) -> Vec<Self> {
        let by_column = || {
            let object = context.object()?;
            let (titles, texts) =
                (object.get("title")?.items()?, object.get("sentences")?.items()?);
            let pairs = titles.iter().zip(&texts);
            Some(pairs.map(|(title, text)| Self::titled(&title.value(), &text.value())).collect())
        };
        let by_passage = |items: Vec<Cell>| items.iter().map(|it| Self::of(&it.value())).collect();
        let listed = context.items().map(by_passage).or_else(by_column);
        listed.unwrap_or_else(|| vec![Self { title: None, text: context.text() }])
    }

    fn of(item: &Value) -> Self {
        match item {
            Value::Array(pair) if matches!(pair[..], [_, Value::Array(_)]) => {
                Self::titled(&pair[0], &pair[1])
            }
            Value::Object(_) if item["title"].is_string() && item["text"].is_string() => {
                Self::titled(&item["title"], &item["text"])
            }
            _ => Self { title: None, text: sentences(item) },
        }
    }

    fn titled(title: &Value, text: &Value) -> Self {
        Self { title: Some(sentences(title)), text: sentences(text) }
    }
}

fn sentences(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Array(parts) => parts.iter().map(sentences).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
