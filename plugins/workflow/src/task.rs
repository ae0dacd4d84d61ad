//! Reads a row as a problem and its gold answer.

mod code;
mod kind;

use roundpen_gold::{choices, math, passages, qa};
use roundpen_qa_score::{Choice, is_unanswerable};
use roundpen_row::Row;
use roundpen_sdk::serde_json::{self, value::RawValue};
use roundpen_sdk::{Fault, Result};

use crate::settings::Settings;
use crate::text::{join, paragraphs};
pub use code::{Code, check_files};
pub use kind::Kind;

/// A row as it was written, since each type of task reads it in its own way.
pub type RawRow = Box<RawValue>;

const QUESTION: [&str; 6] = ["problem", "question", "prompt", "messages", "query", "input"];

pub enum GroundTruth {
    Math(roundpen_math_check::Gold),
    /// Any of these.
    Texts(Vec<String>),
    /// The options, and the indices of the right ones.
    Choices(Vec<Choice>, Vec<usize>),
    Code(Box<Code>),
}

pub struct Task {
    pub kind: Kind,
    /// The row's own name for it, if it has one.
    pub source: Option<String>,
    /// With its options.
    pub question: String,
    /// The passages that it is about.
    pub context: String,
    pub truth: GroundTruth,
}

impl Task {
    pub fn read(written: &RawValue, settings: &Settings) -> Result<Self> {
        let row: Row = serde_json::from_str(written.get())
            .map_err(|_| Fault::Task("a task must be an object of columns".into()))?;
        let source =
            row.first(&["source", "dataset", "data_source"]).and_then(|(_, cell)| cell.string());
        let kind = settings.kind.unwrap_or_else(|| Kind::of(&row, source.as_deref()));
        if kind == Kind::Code {
            let (question, code) = Code::read(&row, source.as_deref(), settings)?;
            return Ok(Self {
                kind,
                source,
                question,
                context: String::new(),
                truth: GroundTruth::Code(code.into()),
            });
        }
        let (_, cell) = row.first(&QUESTION).ok_or_else(|| {
            row.lacks(
                "a problem under `problem` or `question`",
                "map its column with `data.fields`",
            )
        })?;
        let question = cell.prompt()?.last().map(|message| message.text()).unwrap_or_default();
        let truth = truth(&row, kind)?;
        let options = match &truth {
            GroundTruth::Choices(choices, _) => listed(choices),
            _ => String::new(),
        };
        let context =
            row.first(&["context", "passage"]).map(|(_, cell)| passages(cell)).unwrap_or_default();
        Ok(Self { kind, source, question: paragraphs([&*question, &options]), context, truth })
    }

    /// The question comes first, so that clipping keeps it.
    pub fn problem(&self) -> String {
        if self.context.is_empty() {
            return self.question.clone();
        }
        format!("{}\n\nContext:\n{}", self.question, self.context)
    }

    pub fn code(&self) -> Option<&Code> {
        match &self.truth {
            GroundTruth::Code(code) => Some(code),
            _ => None,
        }
    }

    pub fn has_tests(&self) -> bool {
        self.code().is_some_and(|code| code.has_tests)
    }

    pub fn source_name(&self) -> &str {
        self.source.as_deref().unwrap_or(self.kind.name())
    }
}

fn listed(choices: &[Choice]) -> String {
    let shown = choices.iter().filter(|choice| !choice.text.is_empty());
    join(shown.map(|choice| format!("{}. {}", choice.label, choice.text)), "\n")
}

fn truth(row: &Row, kind: Kind) -> Result<GroundTruth> {
    let unanswerable = || Err(Fault::Task("the question is marked as unanswerable".into()));
    if matches!(kind, Kind::Math | Kind::Reasoning) {
        let gold = math::read(row)?;
        return if is_unanswerable(gold.text()) {
            unanswerable()
        } else {
            Ok(GroundTruth::Math(gold))
        };
    }
    let multiple_choice = kind == Kind::MultipleChoice;
    let rules = qa::Rules { multiple_choice, keep_unanswerable: true, first_option: 0 };
    match qa::read(rules, row)? {
        qa::Gold::Texts(texts) => Ok(GroundTruth::Texts(texts)),
        qa::Gold::Choices(choices, right) => Ok(GroundTruth::Choices(choices, right)),
        qa::Gold::Unanswerable => unanswerable(),
    }
}

fn has_options(row: &Row) -> bool {
    choices::read(row, false).is_ok_and(|options| options.is_some())
}
