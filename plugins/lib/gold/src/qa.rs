//! What a row accepts as right.

use roundpen_qa_score::{Choice, is_unanswerable};
use roundpen_row::{Cell, Row};
use roundpen_sdk::{Fault, Result};

use crate::choices::{self, Options};

pub(crate) const GOLD_COLUMNS: [&str; 11] = [
    "gold",
    "final_answer",
    "answer",
    "ground_truth",
    "answers",
    "golden_answers",
    "answerKey",
    "answer_index",
    "target",
    "label",
    "expected_answer",
];
/// Where SQuAD, TriviaQA and verl keep the texts inside an object.
const INNER: [&str; 4] = ["text", "value", "aliases", "target"];

/// How rows are read.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// The options stand in the question, and the gold answer names one.
    pub multiple_choice: bool,
    /// Accept questions that are marked as unanswerable.
    pub keep_unanswerable: bool,
    /// The number by which a gold answer names the first option of a list.
    pub first_option: usize,
}

/// What is right.
pub enum Gold {
    /// Any of these.
    Texts(Vec<String>),
    /// The options, and the indices of the right ones.
    Choices(Vec<Choice>, Vec<usize>),
    /// Saying that there is no answer.
    Unanswerable,
}

/// The column that holds the question.
pub fn question_cell(row: &Row) -> Option<Cell> {
    let column = || row.first(&["question", "problem", "prompt", "messages", "query", "input"]);
    row.request().or_else(|| Some(column()?.1.clone()))
}

/// The question's own text. Grading needs none, so it may be empty.
pub fn question(row: &Row) -> String {
    let last = question_cell(row).and_then(|cell| cell.prompt().ok()?.pop());
    last.map(|message| message.text()).unwrap_or_default()
}

/// The gold answers, or why the row has none.
pub fn read(rules: Rules, row: &Row) -> Result<Gold> {
    let is_impossible = row
        .get("is_impossible")
        .is_some_and(|cell| cell.text().trim().eq_ignore_ascii_case("true"));
    if is_impossible {
        return unanswerable(rules);
    }
    let options = match choices::read(row, rules.multiple_choice)? {
        Some(Options { choices, right: Some(right), .. }) => {
            return Ok(Gold::Choices(choices, vec![right]));
        }
        other => other,
    };
    // AQuA's column. Elsewhere, `correct` tells whether a saved reply was right.
    let correct = || {
        let is_label = |cell: &&Cell| cell.string().is_some_and(|it| yes_or_no(&it).is_none());
        Some(("correct", options.as_ref().and(row.get("correct")).filter(is_label)?.clone()))
    };
    let (name, cell) = row
        .gold(&GOLD_COLUMNS)
        .or_else(|| row.gold(&["correct_answer", "Correct Answer"]))
        .or_else(correct)
        .ok_or_else(|| {
            row.lacks(
                "a gold answer under `answer`, `answers` or `ground_truth`",
                "fill it in, or map its column with `data.fields`",
            )
        })?;
    let fault = |why: &str| Fault::Task(format!("the gold answer in `{name}` {why}"));
    let answers = flattened(&cell, 0)
        .ok_or_else(|| fault("must be a text, a list of texts, or an object with `text`"))?;
    if let Some(options) = options {
        let right: Vec<_> = answers
            .iter()
            .map(|answer| options.index_of(answer, rules.first_option).map_err(|why| fault(&why)))
            .collect::<Result<_>>()?;
        return if right.is_empty() {
            Err(fault("is empty"))
        } else {
            Ok(Gold::Choices(options.choices, right))
        };
    }
    let is_absent = |answer: &Cell| answer.is_missing() || is_placeholder(&answer.text(), row);
    if let Some(mark) = answers.first().filter(|_| answers.iter().all(is_absent)) {
        return Err(fault(&format!(
            "is `{}`, which marks a missing value; fill it in",
            mark.text().trim()
        )));
    }
    let mut texts: Vec<_> = answers.iter().filter(|it| !it.is_missing()).map(Cell::text).collect();
    if let [only] = &texts[..] {
        let alternatives = only.split('|').map(str::trim).filter(|text| !text.is_empty());
        texts = alternatives.map(String::from).collect();
    }
    let spoken: Vec<_> = texts.iter().filter_map(|text| yes_or_no(text)).collect();
    texts.extend(spoken.into_iter().map(String::from));
    if texts.iter().all(|text| is_unanswerable(text)) {
        unanswerable(rules)
    } else {
        Ok(Gold::Texts(texts))
    }
}

/// NuminaMath's marks for a problem without a short answer. To other questions, "proof" is an answer.
fn is_placeholder(gold: &str, row: &Row) -> bool {
    let is = |word: &str| gold.trim().eq_ignore_ascii_case(word);
    let asks_for_one =
        || ["Prove ", "prove that ", "how that "].iter().any(|it| question(row).contains(it));
    is("notfound") || (is("proof") && asks_for_one())
}

/// What a reply says for a gold `true` or `false`, which a table holds as text.
pub(crate) fn yes_or_no(gold: &str) -> Option<&'static str> {
    [("true", "yes"), ("false", "no")]
        .into_iter()
        .find_map(|(value, word)| gold.trim().eq_ignore_ascii_case(value).then_some(word))
}

fn unanswerable(rules: Rules) -> Result<Gold> {
    if rules.keep_unanswerable {
        return Ok(Gold::Unanswerable);
    }
    Err(Fault::Task(
        "the question is marked as unanswerable; set `keep_unanswerable` to use it".into(),
    ))
}

/// The single answers in a value.
fn flattened(cell: &Cell, depth: usize) -> Option<Vec<Cell>> {
    // As text, `[1]` is an answer, and `['1']` a list.
    let is_list = |items: &Vec<Cell>| {
        !cell.is_string() || items.iter().all(|item| item.is_string() || !item.is_scalar())
    };
    let parts = match (cell.items().filter(is_list), cell.object()) {
        _ if depth > 3 => return None,
        (Some(items), _) => items,
        (_, Some(object)) if INNER.iter().any(|name| object.has(name)) => {
            INNER.iter().filter_map(|name| object.get(name).cloned()).collect()
        }
        _ if cell.is_blank() => Vec::new(),
        _ => return cell.is_scalar().then(|| vec![cell.clone()]),
    };
    Some(parts.iter().map(|part| flattened(part, depth + 1)).collect::<Option<Vec<_>>>()?.concat())
}
