use roundpen_gold::qa::{self, Gold, Rules};
use roundpen_row::Row;
use roundpen_sdk::Result;
use roundpen_template::Wording;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prompt::Texts;

roundpen_defaults::with_defaults! {
    #[derive(Deserialize, JsonSchema, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Settings {
        /// What is paid. Both are reported.
        pub metric: Metric = Metric::F1,
        /// Every gold answer names an option, and rows without `choices` have their options in the question.
        pub multiple_choice: bool = false,
        /// The number by which a gold answer names the first of a list of options.
        pub first_option: u8 = 0,
        /// Keeps the questions that have no answer, for which the policy must say so.
        pub keep_unanswerable: bool = false,
        /// Shows the row's `context` before the question.
        pub context: bool = true,
        /// Turns the chat template's thinking on. A reply has no answer until that has ended.
        pub use_thinking: bool = false,
        /// What is asked of the policy after the question.
        pub instruction: Option<String>,
        /// A system message for the rows that have none. An empty one sends none at all.
        pub system: Option<String>,
        /// The user message. By default `{context}`, `{question}`, `{options}` and `{instruction}` are a paragraph each.
        pub template: Option<String>,
        /// The other fixed texts, by key.
        pub wording: Wording<Texts>,
    }
}

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    F1,
    ExactMatch,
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
