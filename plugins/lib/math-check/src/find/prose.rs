//! Tells running text from formulas, and finds its sentences.

use std::ops::Range;

use super::mentions;
use crate::lex::{FUNCTIONS, Notation, Token, is_word, tokens};

/// A longer formula is not an answer, and looking further for its end would be slow.
pub const MAX_FORMULA_BYTES: usize = 2048;

pub fn has_words(text: &str) -> bool {
    let mut words =
        text.split_whitespace().map(|word| word.trim_end_matches([',', '.', ':', ';'])).peekable();
    while let Some(word) = words.next() {
        if word.len() < 2
            || !word.bytes().all(|byte| byte.is_ascii_alphabetic())
            || FUNCTIONS.contains(&word)
            || matches!(word, "pi" | "sqrt")
        {
            continue;
        }
        // In a formula, a sign would follow a product such as `ab`.
        let no_sign_follows = words
            .peek()
            .is_some_and(|next| next.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$'));
        if no_sign_follows
            || is_word(word)
            || mentions(word, &["and", "or", "so", "he", "she", "in", "on"])
        {
            return true;
        }
    }
    false
}

pub fn starts_as_prose(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && has_words(
            roundpen_reply::first_bytes(text, 40).split(['$', '\\']).next().unwrap_or_default(),
        )
}

/// Whether brackets after a number hold its working, as in "18 (9 * 2)", and no factor.
fn is_explained(number: &str, rest: &str) -> bool {
    number.bytes().all(|byte| byte.is_ascii_digit() || b"$.,%".contains(&byte))
        && !rest.contains(char::is_alphabetic)
}

/// Whether a whole text is one formula, as `2 \sin x` is, with no words to search among.
pub fn is_formula(text: &str) -> bool {
    let text = text.trim();
    let is_prose = |token: &Token| matches!(token, Token::Word(_));
    text.len() < MAX_FORMULA_BYTES
        && !text.contains(['\n', '#'])
        && !["<<", r"\begin{align", r"\begin{equation"].iter().any(|mark| text.contains(mark))
        && !has_words(text)
        && super::is_balanced(text)
        && matches!(text.matches('$').count(), 0..=2)
        && !text.contains(": ")
        && !text.contains("(or ")
        && !text.split_once(" (").is_some_and(|(number, rest)| is_explained(number, rest))
        && (text.contains(r"\text") || !tokens(text, Notation::Usual).iter().any(is_prose))
        && !text.contains(r"\)")
}

pub fn without_markup(text: &str) -> String {
    text.trim().trim_end_matches(['.', '?']).trim_matches(['*', '`', '_', ' ']).into()
}

/// A reply that is only a word or two, such as `Yes` or `(B)`.
pub fn lone_phrase(text: &str) -> Option<String> {
    let text = without_markup(text.trim().trim_end_matches('!'));
    (!text.is_empty()
        && text.split_whitespace().nth(4).is_none()
        && !text.contains(|c: char| c.is_ascii_digit()))
    .then_some(text)
}

pub fn sentence_around(text: &str, place: Range<usize>) -> Range<usize> {
    let ends = |at: usize| {
        let bytes = text.as_bytes();
        bytes[at] == b'\n'
            || (b".?!".contains(&bytes[at])
                && bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace))
    };
    let start = (0..place.start).rfind(|&at| ends(at)).map_or(0, |at| at + 1);
    start..(place.end..text.len()).find(|&at| ends(at)).map_or(text.len(), |at| at + 1)
}

/// Whether a sentence ends where `rest` starts, or after one more word.
pub fn ends_soon(rest: &str) -> bool {
    let rest = rest.trim_start_matches([' ', '*']).trim_start_matches(char::is_alphabetic);
    let rest = rest.trim_start_matches([' ', '*', ')']);
    rest.is_empty() || rest.starts_with(['.', '!', '?', '\n', '\r', '<'])
}

/// A reply without the token that ends a turn, which a server may leave in.
pub fn without_end_token(text: &str) -> &str {
    let last = text.trim_end().strip_suffix('>').and_then(|rest| rest.rsplit_once('<'));
    let is_token = |name: &str| {
        name.starts_with(['|', '｜']) || name.starts_with("end_of") || matches!(name, "/s" | "eos")
    };
    last.filter(|(_, name)| is_token(name)).map_or(text, |(said, _)| said)
}
