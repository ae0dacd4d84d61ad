use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The texts that a reply may be.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grammar {
    /// A regular expression that the whole reply matches.
    Regex(String),
    /// The reply is JSON that fits this schema.
    JsonSchema(Value),
    /// A grammar in llguidance's dialect of Lark.
    Lark(String),
}
