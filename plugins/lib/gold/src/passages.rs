//! The text that a question is asked about.

use roundpen_row::Cell;
use roundpen_sdk::Value;

/// A text, or a paragraph for each passage. HotpotQA's are titles with sentences, by pair or by column.
pub fn passages(context: &Cell) -> String {
    let by_column = || {
        let object = context.object()?;
        let (titles, texts) = (object.get("title")?.items()?, object.get("sentences")?.items()?);
        Some(
            titles
                .iter()
                .zip(&texts)
                .map(|(title, text)| titled(&title.value(), &text.value()))
                .collect(),
        )
    };
    let by_passage = |items: Vec<Cell>| {
        let passage = |item: Value| match &item {
            Value::Array(pair) if matches!(pair[..], [_, Value::Array(_)]) => {
                titled(&pair[0], &pair[1])
            }
            Value::Object(_) if item["title"].is_string() && item["text"].is_string() => {
                titled(&item["title"], &item["text"])
            }
            _ => sentences(&item),
        };
        items.iter().map(Cell::value).map(passage).collect()
    };
    let paragraphs: Option<Vec<_>> = context.items().map(by_passage).or_else(by_column);
    paragraphs.map_or_else(|| context.text(), |paragraphs| paragraphs.join("\n\n"))
}

fn titled(title: &Value, text: &Value) -> String {
    format!("{}: {}", sentences(title), sentences(text))
}

fn sentences(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Array(parts) => parts.iter().map(sentences).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
