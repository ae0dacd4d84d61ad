//! The options of a row, in the layouts of the public sets.

use roundpen_qa_score::Choice;
use roundpen_row::{Cell, Row};
use roundpen_sdk::{Fault, Result};

use crate::qa::{GOLD_COLUMNS, question, yes_or_no};

const MAX_CHOICES: usize = 26;
/// The letters that may stand in a question. MMLU-Pro has ten.
const LETTERS: [&str; 10] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"];

/// The options of a question.
pub struct Options {
    /// In order.
    pub choices: Vec<Choice>,
    /// They come from a CSV-like file, where an index is a string like every other cell.
    from_table: bool,
    /// The number of the first, if the layout tells it.
    first: Option<usize>,
    /// The index of the right one, if the layout tells it.
    pub(crate) right: Option<usize>,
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

/// Options that bring their own numbers, as "1) Rome" does, keep them.
fn numbered(texts: &[String]) -> Option<Vec<Choice>> {
    let choice = |(number, text): (usize, &String)| {
        let own = [format!("({number})"), format!("{number})"), format!("{number}. ")];
        let text = own.iter().find_map(|own| text.strip_prefix(own))?.trim().into();
        Some(Choice { label: number.to_string(), text })
    };
    (1..).zip(texts).map(choice).collect()
}

/// The labels of options that stand in the question: its numbers if it has those and no letters.
fn in_question(question: &str) -> Vec<Choice> {
    let marks = |label: &str| {
        let mut words = question.split_whitespace();
        words.any(|word| word.trim_start_matches('(').strip_suffix([')', '.', ':']) == Some(label))
    };
    let numbers: Vec<_> =
        (1..=MAX_CHOICES).map(|number| number.to_string()).take_while(|own| marks(own)).collect();
    let has_letters = [["A", "B"], ["a", "b"]].iter().any(|pair| pair.iter().all(|own| marks(own)));
    let labels =
        if numbers.len() < 2 || has_letters { LETTERS.map(String::from).into() } else { numbers };
    labels.into_iter().map(|label| Choice { label, text: String::new() }).collect()
}

fn labelled(label: &str, text: &Cell) -> Choice {
    Choice { label: label.trim().into(), text: text.text().trim().into() }
}

fn of_cell(cell: &Cell) -> Option<Vec<Choice>> {
    if let Some(items) = cell.items() {
        if items.iter().all(Cell::is_scalar) {
            let texts: Vec<_> = items.iter().map(Cell::text).collect();
            return numbered(&texts).or_else(|| Some(lettered(texts.into_iter())));
        }
        let choices = |item: Row| match (item.get("label"), item.get("text")) {
            (Some(label), Some(text)) => Some(vec![labelled(&label.text(), text)]),
            // NeMo Gym's `{"A": "Iron"}`. In Parquet, each item has the other labels too, as nulls.
            _ => {
                let choices = Vec::from_iter(item.columns().map(|(key, text)| labelled(key, text)));
                (choices.len() <= 1 && choices.iter().all(|it| it.label.len() <= 2))
                    .then_some(choices)
            }
        };
        let each: Option<Vec<_>> = items.iter().map(|item| choices(item.object()?)).collect();
        return Some(each?.concat());
    }
    let object = cell.object()?;
    let Some(texts) = object.get("text") else {
        let mut choices: Vec<_> =
            object.columns().map(|(label, text)| labelled(label, text)).collect();
        // As text, 10 comes before 2.
        choices.sort_by_key(|choice| choice.label.parse::<usize>().ok());
        return Some(choices);
    };
    let (labels, texts) = (object.get("label")?.items()?, texts.items()?);
    (labels.len() == texts.len()).then(|| {
        labels.iter().zip(&texts).map(|(label, text)| labelled(&label.text(), text)).collect()
    })
}

/// GPQA and SciQ keep the right answer and the wrong ones in columns of their own. They are sorted by a
/// hash with the question, so that the order tells nothing, and prompt and grader agree on it.
fn shuffled(row: &Row) -> Option<Options> {
    // A row that also names its answer in the usual way has been put into another form already.
    if row.gold(&GOLD_COLUMNS).is_some() {
        return None;
    }
    let text = |name: &str| Some(row.first(&[name])?.1.text().trim().to_owned());
    let layouts = [("Correct Answer", "Incorrect Answer "), ("correct_answer", "distractor")];
    let (right, wrong) = layouts.iter().find_map(|(right, wrong)| Some((text(right)?, wrong)))?;
    let wrong = (1..MAX_CHOICES).filter_map(|number| text(&format!("{wrong}{number}")));
    let (mut texts, question) = (Vec::from_iter(wrong.chain([right.clone()])), question(row));
    texts.sort_by_cached_key(|text| {
        sha1_smol::Sha1::from(format!("{question}\n{text}")).digest().bytes()
    });
    texts.dedup();
    let right = texts.iter().position(|text| *text == right);
    let choices = Vec::from_iter(
        ('A'..).zip(texts).map(|(label, text)| Choice { label: label.into(), text }),
    );
    (choices.len() >= 2).then_some(Options { choices, from_table: true, first: None, right })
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
        return Ok(Some(Options {
            choices,
            from_table: cell.is_string(),
            first: None,
            right: None,
        }));
    }
    let columns = LETTERS.iter().map_while(|letter| row.first(&[letter]));
    let mut choices: Vec<_> = columns.map(|(label, text)| labelled(label, text)).collect();
    if choices.len() < 2 {
        // As in WinoGrande.
        let text = |number| Some(row.first(&[&format!("option{number}")])?.1.text());
        let texts: Vec<_> = (1..=MAX_CHOICES).map_while(text).collect();
        if texts.len() >= 2 {
            let choices = lettered(texts.into_iter());
            return Ok(Some(Options { choices, from_table: true, first: Some(1), right: None }));
        }
        if let Some(options) = shuffled(row) {
            return Ok(Some(options));
        }
        choices = if multiple_choice { in_question(&question(row)) } else { Vec::new() };
    }
    Ok((!choices.is_empty()).then_some(Options {
        choices,
        from_table: true,
        first: None,
        right: None,
    }))
}

impl Options {
    /// The index of the option that a gold answer names by its label, its text, or its number
    /// counted from `first`.
    pub(crate) fn index_of(&self, gold: &Cell, first: usize) -> std::result::Result<usize, String> {
        let first = self.first.unwrap_or(first);
        let text = gold.text();
        let text = text.trim();
        let find = |fits: &dyn Fn(&Choice) -> bool| self.choices.iter().position(fits);
        let bare = text.trim_matches(['(', ')', '.']);
        let by_text = find(&|choice| choice.text == text)
            .or_else(|| find(&|choice| choice.text.eq_ignore_ascii_case(text)))
            .or_else(|| {
                find(&|choice| {
                    yes_or_no(text).is_some_and(|word| choice.text.eq_ignore_ascii_case(word))
                })
            });
        // Where the labels are numbers, no other count applies.
        let is_counted = self.choices.iter().all(|choice| choice.label.parse::<usize>().is_err());
        let by_index = (text.parse::<usize>().ok())
            .and_then(|number| number.checked_sub(first))
            .filter(|&index| is_counted && index < self.choices.len());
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
            format!(
                "names none of the options; give its label, its text or its number counted from {first}, which `first_option` of `qa` sets"
            )
        })
    }
}
