//! What a reply may be held to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The texts that a reply may be. Clones share it.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grammar {
    /// A regular expression that the whole reply matches.
    Regex(Arc<str>),
    /// The reply is JSON that fits this schema.
    JsonSchema(Arc<Value>),
    /// A grammar in llguidance's dialect of Lark.
    Lark(Arc<str>),
}

/// What a turn says about the grammar of its reply.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(
    untagged,
    expecting = "`grammar` is false, or an object with one of `regex`, `json_schema` and `lark`"
)]
pub enum TurnGrammar {
    /// Whether the run's grammar holds.
    OfRun(bool),
    /// This one holds instead.
    Own(Grammar),
}
