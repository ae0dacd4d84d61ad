//! The options of a row, in the layouts of the public sets.

use roundpen_qa_score::Choice;
use roundpen_row::{Cell, Row};
use roundpen_sdk::{Fault, Result};

const MAX_CHOICES: usize = 26;
/// The letters that may stand in a question. MMLU-Pro has ten.
const LETTERS: [&str; 10] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"];

/// The options of a question.
pub struct Options {
    /// In order.
    pub choices: Vec<Choice>,
    /// They come from a table, in which an index is text as all else is.
    from_table: bool,
}

fn lettered(texts: impl Iterator<Item = String>) -> Vec<Choice> {
    let choice = |(label, text): (char, String)| {
        // AQuA and others write "B) 12".
        let own = [format!("({label})"), format!("{label})"), format!("{label}. ")];
        let text = own.iter().find_map(|own| text.strip_prefix(own)).unwrap_or(&text).trim().into();
        Choice { label: label.into(), text }
    };
    ('A'..).zip(texts).map(choice).collect()
}

fn labelled(label: &str, text: &Cell) -> Choice {
    Choice { label: label.trim().into(), text: text.text().trim().into() }
}

fn of_cell(cell: &Cell) -> Option<Vec<Choice>> {
    if let Some(items) = cell.items() {
        if items.iter().all(Cell::is_scalar) {
            return Some(lettered(items.iter().map(Cell::text)));
        }
        let choice = |item: Row| Some(labelled(&item.get("label")?.text(), item.get("text")?));
        return items.iter().map(|item| choice(item.object()?)).collect();
    }
    let object = cell.object()?;
    let Some(texts) = object.get("text") else {
        return Some(object.columns().map(|(label, text)| labelled(label, text)).collect());
    };
    let (labels, texts) = (object.get("label")?.items()?, texts.items()?);
    (labels.len() == texts.len()).then(|| {
        labels.iter().zip(&texts).map(|(label, text)| labelled(&label.text(), text)).collect()
    })
}

/// `None` if the question is no multiple choice. With `multiple_choice`, its text holds the options.
pub fn read(row: &Row, multiple_choice: bool) -> Result<Option<Options>> {
    let column = row
        .first(&["choices", "options"])
        .filter(|(_, cell)| cell.items().is_none_or(|items| !items.is_empty()));
    if let Some((name, cell)) = column {
        let choices = of_cell(cell).filter(|choices| (2..=MAX_CHOICES).contains(&choices.len()));
        let choices = choices.ok_or_else(|| {
            Fault::Task(format!("`{name}` must be a list of 2 to {MAX_CHOICES} options"))
        })?;
        return Ok(Some(Options { choices, from_table: cell.is_string() }));
    }
    let columns = LETTERS.iter().map_while(|letter| row.first(&[letter]));
    let mut choices: Vec<_> = columns.map(|(label, text)| labelled(label, text)).collect();
    if choices.len() < 2 {
        choices = lettered(LETTERS.iter().filter(|_| multiple_choice).map(|_| String::new()));
    }
    Ok((!choices.is_empty()).then_some(Options { choices, from_table: true }))
}

impl Options {
    /// The place of the option that a gold answer names by its label, its text or its index from 0.
    pub fn place_of(&self, gold: &Cell) -> std::result::Result<usize, String> {
        let text = gold.text();
        let text = text.trim();
        let find = |fits: &dyn Fn(&Choice) -> bool| self.choices.iter().position(fits);
        let bare = text.trim_matches(['(', ')', '.']);
        let by_text = find(&|choice| choice.text == text)
            .or_else(|| find(&|choice| choice.text.eq_ignore_ascii_case(text)));
        let by_index = text.parse().ok().filter(|&index: &usize| index < self.choices.len());
        let place = match (find(&|choice| choice.label == bare), by_text, by_index) {
            (Some(place), ..) => Some(place),
            (_, Some(one), Some(other)) if one != other && gold.is_string() && self.from_table => {
                return Err(format!(
                    "is `{text}`, which is one option's text and another's index; give the letter"
                ));
            }
            (_, _, Some(index)) if !gold.is_string() => Some(index),
            _ => by_text
                .or(by_index)
                .or_else(|| find(&|choice| choice.label.eq_ignore_ascii_case(bare))),
        };
        place.ok_or_else(|| {
            "names none of the options; give its letter, its text or its index from 0".into()
        })
    }
}
