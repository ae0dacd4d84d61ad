use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Common words that are one token each in the usual tokenizers.
const WORDS: &str = "cat dog moon river tree house book fish bird sun star rain snow fire stone road door \
    king queen ship car hand food milk bread water table chair horse apple green blue red night \
    city garden music paper window gold";

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What is reversed. A character is a Unicode scalar value.
    pub unit: Unit,
    /// How many units a text has.
    pub length: u16,
    /// With this, lengths vary from `length` up to here.
    pub max_length: Option<u16>,
    /// How many worked examples precede the task.
    pub examples: u16,
    /// Pay for answers that are partly right. The metric `correct` stays exact.
    pub partial_credit: bool,
    /// Asks for thinking first. A reply without it is wrong.
    pub use_thinking: bool,
    /// Leaves out the rows whose target is not their text reversed.
    pub check_targets: bool,
    /// How many tasks are held out for evaluation.
    pub test_set_size: u32,
    /// What stands before the text.
    pub instruction: Option<String>,
    /// The words or characters that texts are made of.
    pub vocabulary: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Character,
    Word,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            unit: Unit::Character,
            length: 3,
            max_length: None,
            examples: 2,
            partial_credit: false,
            use_thinking: false,
            check_targets: true,
            test_set_size: 100,
            instruction: None,
            vocabulary: None,
        }
    }
}

impl Settings {
    pub fn instruction(&self) -> &str {
        self.instruction.as_deref().map_or(
            match self.unit {
                Unit::Character => "Reverse the order of the characters:",
                Unit::Word => "Reverse the order of the words:",
            },
            str::trim,
        )
    }

    pub fn vocabulary(&self) -> Vec<String> {
        self.vocabulary.clone().unwrap_or_else(|| match self.unit {
            Unit::Character => ('a'..='z').map(String::from).collect(),
            Unit::Word => WORDS.split_whitespace().map(String::from).collect(),
        })
    }
}
