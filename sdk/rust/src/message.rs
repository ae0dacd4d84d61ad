use serde_json::{Map, Value, json};

const PARTS: &str = "reply_parts";

/// A chat message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`, as a rule.
    pub role: String,
    /// The pieces of the message, in order.
    pub content: Vec<Part>,
    /// Further fields for the chat template, such as `name`.
    pub extra: Map<String, Value>,
}

/// One piece of a message.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Plain text. Control tokens in it stay text.
    Text(String),
    /// An encoded picture.
    Image {
        /// Such as `image/png`.
        media_type: String,
        /// The file's content.
        bytes: Vec<u8>,
    },
    /// A call of a tool by the assistant.
    ToolCall {
        /// Ties the call to its result.
        id: String,
        /// The tool.
        name: String,
        /// An object.
        arguments: Value,
    },
    /// An object that the chat template gets as it is.
    Other(Value),
}

impl Message {
    /// A text message with any role.
    pub fn new(role: impl Into<String>, text: impl Into<String>) -> Self {
        Self { role: role.into(), content: vec![Part::Text(text.into())], extra: Map::new() }
    }

    /// A system message.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new("system", text)
    }

    /// A user message.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new("user", text)
    }

    /// An assistant message, as in a worked example. It is never trained on.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new("assistant", text)
    }

    /// The text parts, joined.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The text after the thinking: all of it if there is no thinking, and empty if it never ends.
    pub fn answer(&self) -> String {
        self.part("answer").map_or_else(|| self.text(), String::from)
    }

    /// The thinking without its tags, if there is any.
    pub fn thinking(&self) -> Option<&str> {
        self.part("thinking")
    }

    /// A reply with thinking, split as the host would. For a unit test.
    pub fn with_thinking(thinking: &str, answer: &str) -> Self {
        let mut message = Self::assistant(format!("<think>{thinking}</think>{answer}"));
        message.extra.insert(PARTS.into(), json!({"thinking": thinking, "answer": answer}));
        message
    }

    fn part(&self, name: &str) -> Option<&str> {
        self.extra.get(PARTS)?[name].as_str()
    }
}
