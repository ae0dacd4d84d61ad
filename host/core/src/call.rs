//! A plugin's call of a granted model, as a trace keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A call that was answered.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ModelCall {
    /// `environment`, `parser`, or `reward/` and the reward's name.
    pub by: String,
    /// How many calls that instance had started before.
    pub number: u32,
    /// The name that the plugin asked for.
    pub model: String,
    /// The `messages` and the `sampling` that the plugin gave.
    pub request: Value,
    /// What came back.
    #[serde(flatten)]
    pub answer: ModelAnswer,
}

/// What a plugin gets from a model. An outage is none of these, since it ends the episode.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelAnswer {
    /// The model replied.
    Reply {
        /// What it wrote.
        text: String,
        /// The thinking that a server gave apart from the text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<String>,
        /// `stop` or `length`.
        finish: String,
        /// How many tokens it read.
        prompt_tokens: usize,
        /// How many it wrote.
        tokens: usize,
    },
    /// Why the model cannot be shown the request.
    Refusal(String),
}
