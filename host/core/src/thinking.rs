//! Splits a reply into its thinking and its answer. Plugins get the parts, and look for no tags.

mod harmony;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::Serialize;

/// Opens a model's thinking. A chat template may write it into the prompt.
pub const THINK_START: &str = "<think>";
/// Ends it.
pub const THINK_END: &str = "</think>";

/// In any letter case. The last pair is Mistral's.
const STARTS: [&str; 3] = [THINK_START, "<thinking>", "[think]"];
const ENDS: [&str; 3] = [THINK_END, "</thinking>", "[/think]"];
const ANSWER: &str = "<answer>";
const FENCE: &str = "```";
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// A reply that has thinking.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Parts {
    /// All that comes before the answer, without the tags.
    pub thinking: String,
    /// Empty if the thinking never ends.
    pub answer: String,
    /// The thinking never ends.
    #[serde(skip)]
    pub is_unfinished: bool,
    /// The name and the arguments of each tool call that has a channel of its own.
    #[serde(skip)]
    pub calls: Vec<(String, String)>,
}

/// Returns `None` for a reply that is all answer. With `starts_thinking`, the prompt has opened the thinking.
pub fn split(text: &str, starts_thinking: bool, is_cut_off: bool) -> Option<Parts> {
    if let Some(parts) = harmony::split(text) {
        return Some(parts);
    }
    if !starts_thinking && find_tags(text, &STARTS).chain(find_tags(text, &ENDS)).next().is_none() {
        return None;
    }
    let (mut thinking, mut rest, mut is_open) = (String::new(), text, starts_thinking);
    // Only the end of the same kind closes the thinking.
    let mut end = THINK_END;
    loop {
        let next =
            if is_open { end_of_thinking(rest, end).map(|it| (it, true)) } else { next_tag(rest) };
        let Some((tag, is_end)) = next else { break };
        if !is_end {
            let kind = STARTS.iter().position(|it| it.eq_ignore_ascii_case(&rest[tag.clone()]));
            end = ENDS[kind.unwrap_or_default()];
            // In a reply that the model has ended, a lone tag within a sentence is a mention.
            let is_mid_line =
                !rest[..tag.start].rsplit('\n').next().unwrap_or("").trim().is_empty();
            if is_mid_line && !is_cut_off && end_of_thinking(&rest[tag.end..], end).is_none() {
                break;
            }
        }
        thinking.push_str(&rest[..tag.start]);
        (rest, is_open) = (&rest[tag.end..], !is_end);
    }
    let has_tags = rest.len() < text.len();
    if is_open {
        // A base model may go straight from the prompt's `<think>` to `<answer>`.
        let answer = find_tags(rest, &[ANSWER]).next().filter(|_| !has_tags && !is_cut_off);
        let (thought, answer) = rest.split_at(answer.map_or(rest.len(), |tag| tag.start));
        thinking.push_str(thought);
        (rest, is_open) = (answer, answer.is_empty());
    } else if !has_tags {
        return None;
    }
    // A model may repeat the tag that its prompt has written.
    let thinking = thinking.trim();
    let thinking = thinking.strip_prefix(THINK_START).unwrap_or(thinking).trim_start().into();
    let answer = without_leading_blanks(rest).into();
    Some(Parts { thinking, answer, is_unfinished: is_open, calls: Vec::new() })
}

/// The first line keeps its indentation if it is a line of its own, since it may be code.
fn without_leading_blanks(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    &text[blank.rfind('\n').map_or(blank.len(), |at| at + 1)..]
}

fn tag_at(text: &str, at: usize, names: &[&str]) -> Option<Range<usize>> {
    names.iter().find_map(|name| {
        let found = text.as_bytes().get(at..at + name.len())?;
        found.eq_ignore_ascii_case(name.as_bytes()).then_some(at..at + name.len())
    })
}

fn find_tags(text: &str, names: &[&str]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr2_iter(b'<', b'[', text.as_bytes()).filter_map(|at| tag_at(text, at, names))
}

/// Quotes and fences need not pair up in thinking, so only a tag right between two is a mention.
fn end_of_thinking(text: &str, end: &str) -> Option<Range<usize>> {
    find_tags(text, &[end])
        .find(|tag| !(text[..tag.start].ends_with(QUOTES) && text[tag.end..].starts_with(QUOTES)))
}

/// The next tag outside strings and code blocks, and whether it is an end. An end without a start
/// closes thinking that the prompt has opened.
fn next_tag(text: &str) -> Option<(Range<usize>, bool)> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(&byte) = bytes.get(at) {
        let is_after_word = at > 0 && bytes[at - 1].is_ascii_alphanumeric();
        at += match byte {
            b'<' | b'[' => {
                let end = tag_at(text, at, &ENDS).map(|tag| (tag, true));
                // Elsewhere, `[think]` may be an index or a link.
                let start = tag_at(text, at, &STARTS)
                    .filter(|_| byte == b'<' || text[..at].trim_start().is_empty());
                match end.or(start.map(|tag| (tag, false))) {
                    None => 1,
                    found => return found,
                }
            }
            b'\\' if matches!(bytes.get(at + 1), Some(b'"' | b'\'' | b'`' | b'\\')) => 2,
            b'`' if text[at..].starts_with(FENCE) => code_block(&text[at..]),
            b'\'' if is_after_word && bytes.get(at + 1) != Some(&b'<') => 1,
            b'"' | b'\'' | b'`' => string(&bytes[at..]),
            _ => 1,
        };
    }
    None
}

/// Its length, or that of its fence if it is none. A line that ends the thinking is never code.
fn code_block(text: &str) -> usize {
    let inside = text[FENCE.len()..].split_once(FENCE).map(|(inside, _)| inside);
    let is_code =
        |inside: &&str| !find_tags(inside, &ENDS).any(|it| inside[..it.start].ends_with('\n'));
    FENCE.len() + inside.filter(is_code).map_or(0, |inside| inside.len() + FENCE.len())
}

/// Its length, or 1 if the quote does not close on its line.
fn string(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'\n') {
        if byte == bytes[0] {
            return at + 1;
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    1
}
