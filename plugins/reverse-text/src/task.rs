//! A task, whether generated or read from the user's rows.

use roundpen_row::{Cell, Row, message};
use roundpen_sdk::{Fault, Message, Result, Value};
use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub text: String,
    /// The grader compares with this, and never reverses anything itself.
    pub target: String,
    /// A chat's own instruction, which may be empty.
    #[serde(skip)]
    pub instruction: Option<String>,
}

/// The text of the first message of a role. Entries that are not messages are skipped.
fn first_of(chat: &Value, role: &str) -> Option<String> {
    let entries = chat.as_array().map_or(std::slice::from_ref(chat), Vec::as_slice);
    let mut messages = entries.iter().filter_map(|entry| message(entry).ok());
    messages.find(|message| message.role == role).as_ref().map(Message::text)
}

fn content(cell: &Cell, role: &str) -> Option<String> {
    cell.chat()
        .map_or_else(|| Some(cell.text()), |chat| first_of(&chat, role))
        .filter(|text| !text.trim().is_empty())
}

pub fn target(row: &Row) -> Result<String> {
    let found = row.first(&["target", "answer", "completion", "messages"]);
    let target = found.and_then(|(_, cell)| content(cell, "assistant")).ok_or_else(|| {
        row.lacks(
            "a target",
            "give it under `target`, or as an assistant message under `completion`",
        )
    })?;
    Ok(target.trim().into())
}

impl Task {
    pub fn read(row: &Row) -> Result<Self> {
        let lacks = || {
            row.lacks("a text", "give it under `text`, or as a user message in the list `prompt`")
        };
        let (_, cell) = row.first(&["text", "prompt", "messages"]).ok_or_else(lacks)?;
        let chat = cell.chat();
        let text = content(cell, "user")
            .filter(|_| chat.as_ref().is_none_or(Value::is_array))
            .ok_or_else(lacks)?;
        let instruction = chat.map(|chat| first_of(&chat, "system").unwrap_or_default());
        Ok(Self { text, target: target(row)?, instruction })
    }

    /// Whether the target, without a pair of tags around it, is the text reversed by any unit.
    pub fn check_reversal(&self) -> Result<()> {
        let text = self.text.trim();
        let is_reversal = |target: &str| {
            text.chars().rev().eq(target.chars())
                || text.graphemes(true).rev().flat_map(str::chars).eq(target.chars())
                || text.split_whitespace().rev().eq(target.split_whitespace())
        };
        if is_reversal(&self.target) || untagged(&self.target).is_some_and(is_reversal) {
            return Ok(());
        }
        Err(Fault::Task(
            "the target is not the text reversed; correct it, or set `check_targets = false`"
                .into(),
        ))
    }
}

fn untagged(text: &str) -> Option<&str> {
    let (name, rest) = text.strip_prefix('<')?.split_once('>')?;
    Some(rest.strip_suffix(&format!("</{name}>"))?.trim())
}
