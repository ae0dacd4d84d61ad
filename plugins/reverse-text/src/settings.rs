use roundpen_template::Wording;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prompt::Texts;

/// Common words that are one token each in the usual tokenizers.
const WORDS: &str = "cat dog moon river tree house book fish bird sun star rain snow fire stone road door \
    king queen ship car hand food milk bread water table chair horse apple green blue red night \
    city garden music paper window gold";

roundpen_defaults::with_defaults! {
    #[derive(Deserialize, JsonSchema, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Settings {
        /// What is reversed. A character is a Unicode scalar value.
        pub unit: Unit = Unit::Character,
        /// How many units a text has.
        pub length: u16 = 3,
        /// With this, lengths vary from `length` up to here.
        pub max_length: Option<u16>,
        /// How many worked examples precede the task.
        pub examples: u16 = 2,
        /// Pay for answers that are partly right. The metric `correct` stays exact.
        pub partial_credit: bool = false,
        /// Asks for thinking first. A reply without it is wrong.
        pub use_thinking: bool = false,
        /// Leaves out the rows whose target is not their text reversed.
        pub check_targets: bool = true,
        /// How many tasks are held out for evaluation.
        pub test_set_size: u32 = 100,
        /// What stands before the text.
        pub instruction: Option<String>,
        /// The system message. An empty one sends none, also with `use_thinking`.
        pub system: Option<String>,
        /// The user message. By default `{instruction} {text}`, or for a chat two paragraphs.
        pub template: Option<String>,
        /// The other fixed texts, by key.
        pub wording: Wording<Texts>,
        /// The words or characters that texts are made of.
        pub vocabulary: Option<Vec<String>>,
    }
}

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Character,
    Word,
}

impl Settings {
    pub fn vocabulary(&self) -> Vec<String> {
        self.vocabulary.clone().unwrap_or_else(|| match self.unit {
            Unit::Character => ('a'..='z').map(String::from).collect(),
            Unit::Word => WORDS.split_whitespace().map(String::from).collect(),
        })
    }
}
