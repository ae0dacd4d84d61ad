//! String helpers.

use std::fmt::Display;

use roundpen_sdk::Message;

/// The first `most` characters, of which the last marks a cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn join(items: impl IntoIterator<Item = impl Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// Those that are not empty, with a blank line between them.
pub fn paragraphs<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    join(parts.into_iter().map(str::trim).filter(|part| !part.is_empty()), "\n\n")
}

/// A user message, after a system message unless that is empty.
pub fn chat(system: &str, user: String) -> Vec<Message> {
    let system = (!system.is_empty()).then(|| Message::system(system));
    system.into_iter().chain([Message::user(user)]).collect()
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
