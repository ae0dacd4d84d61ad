//! The type of a task. It is never guessed from the problem's wording.

use roundpen_row::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::TESTS;
use super::has_options;

#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Math,
    Code,
    Qa,
    MultipleChoice,
    /// Graded as math.
    Reasoning,
}

/// A source is known by any word of its name, as in `openai/gsm8k` or `squad_v2`.
const SOURCES: [(Kind, &[&str]); 3] = [
    (Kind::Code, &["humaneval", "humanevalplus", "mbpp", "mbppplus", "bigcodebench", "code"]),
    (Kind::Math, &["gsm8k", "math", "math500"]),
    (Kind::Qa, &["hotpotqa", "hotpot", "squad", "squad2", "qa"]),
];
const QA_COLUMNS: [&str; 6] =
    ["context", "passage", "answers", "golden_answers", "is_impossible", "supporting_facts"];
/// What HotpotQA keeps in its own `type` column.
const HOTPOT_TYPES: [&str; 2] = ["bridge", "comparison"];

impl Kind {
    const ALL: [Self; 5] =
        [Self::Math, Self::Code, Self::Qa, Self::MultipleChoice, Self::Reasoning];

    pub fn name(self) -> &'static str {
        match self {
            Self::Math => "math",
            Self::Code => "code",
            Self::Qa => "qa",
            Self::MultipleChoice => "multiple_choice",
            Self::Reasoning => "reasoning",
        }
    }

    pub(super) fn of(row: &Row, source: Option<&str>) -> Self {
        let text = |column| {
            row.get(column).map(|cell| cell.text().trim().to_lowercase()).unwrap_or_default()
        };
        let stated = ["type", "problem_type"].map(text);
        let by_column =
            stated.iter().find_map(|name| Self::ALL.into_iter().find(|kind| kind.name() == name));
        let name = source.unwrap_or_default().to_lowercase();
        let by_source = SOURCES.iter().find(|(_, known)| {
            name.split(|c: char| !c.is_alphanumeric()).any(|word| known.contains(&word))
        });
        let holds_tests = |row: &Row| {
            row.first(&TESTS).is_some_and(|(_, cell)| cell.is_string() || !cell.is_scalar())
        };
        let has_tests = || {
            holds_tests(row)
                || row
                    .get("meta")
                    .and_then(|meta| meta.object())
                    .is_some_and(|meta| holds_tests(&meta))
        };
        match by_column.or(by_source.map(|&(kind, _)| kind)) {
            None | Some(Self::Qa) if has_options(row) => Self::MultipleChoice,
            Some(_) if by_column.is_none() && row.has("choices") && has_options(row) => {
                Self::MultipleChoice
            }
            Some(kind) => kind,
            None if has_tests() => Self::Code,
            None if source.is_some() => Self::Reasoning,
            None if row.first(&QA_COLUMNS).is_some() || HOTPOT_TYPES.contains(&&*stated[0]) => {
                Self::Qa
            }
            None if row.has("solution") || !answer_is_words(row) => Self::Math,
            None => Self::Qa,
        }
    }
}

fn answer_is_words(row: &Row) -> bool {
    row.gold(&["gold", "final_answer", "answer", "ground_truth", "target"]).is_some_and(
        |(_, cell)| {
            let text = cell
                .items()
                .and_then(|items| Some(items.first()?.text()))
                .unwrap_or_else(|| cell.text());
            let has_word =
                text.split(|c: char| !c.is_alphabetic()).any(|run| run.chars().count() >= 2);
            has_word && !text.contains(['\\', '^', '=']) && !text.contains("####")
        },
    )
}
