//! The text of a trace: searching it, and the excerpts that lists show.

use serde::Deserialize;
use serde_json::Value;

use super::Hit;
use crate::folder::RunFolder;

const EXCERPT_CHARS: usize = 240;

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum SearchScope {
    /// The task, the messages, the errors and the rewards' details.
    #[default]
    All,
    /// What the policy wrote.
    Replies,
}

/// A search for text in any letter case.
#[derive(Clone, PartialEq)]
pub(super) struct Search {
    lowercase: String,
    scope: SearchScope,
}

impl Search {
    pub fn new(text: &str, scope: SearchScope) -> Self {
        Self { lowercase: text.to_lowercase(), scope }
    }

    pub fn is_in(&self, head: &[u8]) -> bool {
        if !self.may_be_in(head) {
            return false;
        }
        let Ok(trace) = serde_json::from_slice::<Value>(head) else { return false };
        if self.scope == SearchScope::Replies {
            return replies(&trace).any(|message| self.is_in_message(message));
        }
        let mut rest = (["task", "task_id", "error"].map(|name| &trace[name]).into_iter())
            .chain(items(&trace["turns"]).map(|turn| &turn["parse_error"]))
            .chain(items(&trace["rewards"]).flat_map(|it| [&it["detail"], &it["error"]]));
        items(&trace["messages"]).any(|message| self.is_in_message(message))
            || rest.any(|value| self.is_in_value(value))
    }

    /// A prefilter: JSON does not escape ASCII words, so most lines need no parsing.
    fn may_be_in(&self, head: &[u8]) -> bool {
        let words = self.lowercase.split(|it: char| !it.is_ascii_alphanumeric());
        let longest = words.max_by_key(|word| word.len()).unwrap_or_default();
        memchr::memmem::find(&head.to_ascii_lowercase(), longest.as_bytes()).is_some()
    }

    fn is_in_message(&self, message: &Value) -> bool {
        texts(message).any(|text| self.is_in_text(text)) || self.is_in_value(&message["tool_calls"])
    }

    fn is_in_value(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.is_in_text(text),
            Value::Number(number) => self.is_in_text(&number.to_string()),
            Value::Array(values) => values.iter().any(|it| self.is_in_value(it)),
            Value::Object(fields) => fields.values().any(|it| self.is_in_value(it)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    fn is_in_text(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.lowercase)
    }
}

impl Hit {
    /// The start of the message that the policy first replied to, and of its last reply.
    pub fn excerpts(&self, folder: &RunFolder) -> (String, String) {
        let trace = self.head(folder).unwrap_or_default();
        let first_reply = trace["turns"][0]["reply"].as_u64().map_or(usize::MAX, |it| it as usize);
        let prompt = items(&trace["messages"]).take(first_reply).last();
        (excerpt(prompt), excerpt(replies(&trace).last()))
    }
}

fn excerpt(message: Option<&Value>) -> String {
    let mut chars = message.into_iter().flat_map(texts).flat_map(str::chars);
    let start: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Few-shot examples also have the assistant's role, but are not replies.
fn replies(trace: &Value) -> impl Iterator<Item = &Value> {
    items(&trace["turns"]).filter_map(|it| trace["messages"].get(it["reply"].as_u64()? as usize))
}

fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let parts = items(&message["content"]).map(|part| &part["text"]);
    [&message["content"]].into_iter().chain(parts).filter_map(Value::as_str)
}
