use roundpen_template::Wording;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prompt::Texts;

#[derive(Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How the problem is put.
    pub format: Format,
    /// Where the answer must stand.
    pub extract: Extract,
    /// What a wrong answer earns. A right one earns 1.
    pub wrong_reward: f64,
    /// Turns the chat template's thinking on. A reply has no answer until that has ended.
    pub use_thinking: bool,
    /// What is asked of the policy beside the problem.
    pub instruction: Option<String>,
    /// A system message for the rows that have none, or the transcript's preamble. An empty one sends none at all.
    pub system: Option<String>,
    /// The user message. By default `{problem}` and `{instruction}` are a paragraph each.
    pub template: Option<String>,
    /// The other fixed texts, by key.
    pub wording: Wording<Texts>,
}

#[derive(Clone, Copy, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Chat,
    Transcript,
}

#[derive(Clone, Copy, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Extract {
    #[default]
    Any,
    Boxed,
    Tags,
}
