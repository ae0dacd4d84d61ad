//! Matches whole words at either end of a text, in any letter case and through bold marks.

use roundpen_reply::last_bytes;

/// What is left of `text` before `phrase`, which ends it as whole words.
pub fn before_phrase<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let text = text.trim_end_matches([' ', '*']);
    let (rest, end) = text.split_at_checked(text.len().checked_sub(phrase.len())?)?;
    let is_whole = || phrase.contains(['\'', '’']) || !rest.ends_with(char::is_alphabetic);
    (end.eq_ignore_ascii_case(phrase) && is_whole()).then_some(rest)
}

pub fn after_phrase<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (start, rest) = text.trim_start_matches([' ', '*']).split_at_checked(phrase.len())?;
    (start.eq_ignore_ascii_case(phrase) && !rest.starts_with(char::is_alphabetic)).then_some(rest)
}

/// `text` without each of these phrases that ends it in turn.
pub fn without<'a>(text: &'a str, phrases: &[&str]) -> &'a str {
    phrases.iter().fold(text, |text, phrase| before_phrase(text, phrase).unwrap_or(text))
}

pub fn ends_with(text: &str, phrases: &[&str]) -> bool {
    let text = without(last_bytes(text, 48), &["equal to", "equal", "be"]);
    phrases.iter().any(|phrase| before_phrase(text, phrase).is_some())
}
