//! Finds the action in a reply. One pass reads each JSON object and each call as a whole, so
//! nothing that stands in their strings, or in a thought, is taken for the action.

mod call;
pub mod json;
#[cfg(test)]
mod tests;

use roundpen_sdk::Value;
use roundpen_sdk::serde_json::Deserializer;

use crate::action::{Action, Verb};

const LABEL: &str = "action:";
const THOUGHT: &str = "thought:";
const MAX_BYTES: usize = 1 << 18;
const HOW: &str = "write a line such as `Action: CLICK(x=0.35, y=0.42)`";

/// The labels and actions in a reply, each with its byte offset.
#[derive(Default)]
struct Candidates {
    labels: Vec<usize>,
    objects: Vec<(usize, Result<Action, String>)>,
    calls: Vec<(usize, Verb, Action)>,
}

/// The error is feedback for the policy.
pub fn parse(text: &str) -> Result<Action, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("the reply is longer than {MAX_BYTES} bytes; {HOW}"));
    }
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let first = choose(text, scan(text, true));
    // An action may share its line with a thought, as long as there is no other.
    let is_labelled = text.to_ascii_lowercase().contains(LABEL);
    let found = if is_labelled { first } else { first.or_else(|| choose(text, scan(text, false))) };
    found.unwrap_or_else(|| Err(format!("the reply holds no action; {HOW}")))
}

fn choose(text: &str, found: Candidates) -> Option<Result<Action, String>> {
    let Candidates { labels, mut objects, mut calls } = found;
    let label = labels.iter().find(|&&at| starts_line(text, at)).or(labels.first());
    if let Some(&label) = label {
        let start = text.len() - text[label + LABEL.len()..].trim_start().len();
        let line = start..line_end(text, start);
        calls.retain(|(at, ..)| line.contains(at));
        // What stands in the prose before the label is only mentioned.
        objects.retain(|&(at, _)| at > label || starts_line(text, at));
    }
    let (object, error) = match objects.into_iter().next() {
        Some((_, Ok(action))) => (Some(action), None),
        other => (None, other.map(|(_, error)| error)),
    };
    let call = calls.into_iter().min_by_key(|&(_, verb, _)| verb).map(|(.., action)| action);
    object.or(call).map(Ok).or(error)
}

fn scan(text: &str, skips_thoughts: bool) -> Candidates {
    let (lower, mut found, mut at) = (text.to_ascii_lowercase(), Candidates::default(), 0);
    let mut may_think = skips_thoughts;
    while let Some(first) = text[at..].chars().next() {
        let rest = &lower[at..];
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        at += if first == '{' {
            object(text, at, &mut found)
        } else if may_think && rest.starts_with(THOUGHT) && found.labels.is_empty() {
            may_think = false;
            thought_length(rest)
        } else if rest.starts_with(LABEL) {
            found.labels.push(at);
            LABEL.len()
        } else if let Some(verb) =
            Verb::ALL.into_iter().find(|verb| verb.name().eq_ignore_ascii_case(&rest[..word]))
        {
            let (action, length) = call::read(verb, &text[at + word..]);
            found.calls.extend(action.map(|action| (at, verb, action)));
            word + length
        } else {
            word.max(first.len_utf8())
        };
    }
    found
}

/// Records the JSON object at `at`, and returns how many bytes to skip.
fn object(text: &str, at: usize, found: &mut Candidates) -> usize {
    let rest = &text[at..];
    if !rest[1..].trim_start().starts_with('"') {
        return 1;
    }
    let mut values = Deserializer::from_str(rest).into_iter::<Value>();
    match values.next() {
        Some(Ok(value)) => {
            found.objects.push((at, json::action(&value)));
            values.byte_offset()
        }
        // It was cut off, so all that follows is inside it.
        Some(Err(error)) if error.is_eof() && rest.contains("type\"") => rest.len(),
        _ => broken_length(rest),
    }
}

/// The length of malformed JSON, up to the next brace or label. Its strings are not searched for
/// actions.
fn broken_length(text: &str) -> usize {
    let (mut in_string, mut is_escaped) = (false, false);
    for (at, letter) in text.char_indices().skip(1) {
        let is_label =
            || text[at..].get(..LABEL.len()).is_some_and(|it| it.eq_ignore_ascii_case(LABEL));
        match letter {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => in_string = !in_string,
            '\n' => in_string = false,
            _ if !in_string && (matches!(letter, '{' | '}') || is_label()) => return at,
            _ => {}
        }
    }
    1
}

/// A thought runs to the next label, or else to the end of its line.
fn thought_length(lower: &str) -> usize {
    let labels = || lower.match_indices(LABEL).map(|(at, _)| at);
    let is_word = |&at: &usize| !lower[..at].ends_with(char::is_alphanumeric);
    let line = line_end(lower, 0);
    let in_line = || labels().filter(is_word).find(|&at| at < line);
    labels().find(|&at| starts_line(lower, at)).or_else(in_line).unwrap_or(line)
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t', '*', '#']);
    let before = before.strip_suffix("```json").or(before.strip_suffix("```")).unwrap_or(before);
    before.is_empty() || before.ends_with('\n')
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length)
}
