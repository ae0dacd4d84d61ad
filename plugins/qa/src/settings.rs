use roundpen_gold::qa::{self, Gold, Rules};
use roundpen_row::Row;
use roundpen_sdk::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What is paid. Both are reported.
    pub metric: Metric,
    /// Every gold answer names an option, and rows without `choices` have their options in the question.
    pub multiple_choice: bool,
    /// The number by which a gold answer names the first of a list of options.
    pub first_option: u8,
    /// Keeps the questions that have no answer, for which the policy must say so.
    pub keep_unanswerable: bool,
    /// Shows the row's `context` before the question.
    pub context: bool,
    /// Turns the chat template's thinking on. A reply has no answer until that has ended.
    pub use_thinking: bool,
    /// What is asked of the policy after the question.
    pub instruction: Option<String>,
    /// A system message for the rows that have none.
    pub system: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    F1,
    ExactMatch,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            metric: Metric::F1,
            multiple_choice: false,
            first_option: 0,
            keep_unanswerable: false,
            context: true,
            use_thinking: false,
            instruction: None,
            system: None,
        }
    }
}

impl Settings {
    pub fn gold(&self, row: &Row) -> Result<Gold> {
        let rules = Rules {
            multiple_choice: self.multiple_choice,
            keep_unanswerable: self.keep_unanswerable,
            first_option: self.first_option.into(),
        };
        qa::read(rules, row)
    }
}
