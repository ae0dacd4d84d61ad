//! The expressions that stand in running text.

use std::ops::Range;

use super::mentions;
use crate::lex::{FUNCTIONS, Reading, Token, is_word, multiplier, tokens};

const OPERATORS: [char; 18] =
    ['+', '-', '*', '/', '^', '=', '<', '>', '×', '÷', '−', '–', '±', '≤', '≥', '≈', '·', '∪'];
/// A longer formula is no answer, and looking further for its end would be slow.
const MAX_FORMULA_BYTES: usize = 2048;

pub struct Span {
    pub place: Range<usize>,
    pub text: String,
    /// Written without `$…$` or the like.
    bare: bool,
}

fn has_words(text: &str) -> bool {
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

/// Chinese and Japanese are written without spaces, so their characters end a number as a space does.
fn is_space(c: char) -> bool {
    c.is_whitespace()
        || (matches!(c, '\u{3000}'..='\u{9fff}' | '，' | '：') && !"百千万亿".contains(c))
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
        && !text.split_once(" (").is_some_and(|(number, rest)| is_explained(number, rest))
        && (text.contains(r"\text") || !tokens(text, Reading::Usual).iter().any(is_prose))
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

/// The content and the length of the delimited formula that starts `text`.
fn formula(text: &str) -> Option<(&str, usize)> {
    let pairs = [
        ("$$", "$$"),
        ("$", "$"),
        (r"\(", r"\)"),
        (r"\[", r"\]"),
        (r"\begin{align", r"\end{align"),
        (r"\begin{equation", r"\end{equation"),
    ];
    let (open, close) = pairs.into_iter().find(|(open, _)| text.starts_with(open))?;
    let rest = roundpen_reply::first_bytes(&text[open.len()..], MAX_FORMULA_BYTES);
    // Formulas do not nest, so the search ends at the next opening, and many of them are not slow.
    let bytes = rest.as_bytes();
    let is_delimiter = |&at: &usize| {
        bytes[at] == open.as_bytes()[0]
            && [open, close].iter().any(|own| rest[at..].starts_with(own))
            && (open != "$" || !rest[..at].ends_with('\\'))
    };
    let end = (0..bytes.len()).find(is_delimiter).filter(|&at| rest[at..].starts_with(close))?;
    let (inner, after) = (&rest[..end], &rest[end + close.len()..]);
    if open.starts_with(r"\begin") {
        let (_, rows) = inner.split_once('}')?;
        let last = rows.rsplit(r"\\").map(str::trim).find(|row| !row.is_empty())?;
        // A row that starts with a sign goes on with the one before it.
        let goes_on =
            last.trim_start_matches(['&', ' ']).starts_with('=') && !last.contains(r"\end");
        return Some((
            if goes_on { last } else { rows },
            open.len() + end + close.len() + roundpen_reply::first_bytes(after, 4).find('}')? + 1,
        ));
    }
    // As in "from $5 to $10".
    let is_price = open == "$"
        && (after.starts_with(|c: char| c.is_ascii_digit())
            || inner.contains('\n')
            || (!inner.contains('\\') && has_words(inner)));
    (!is_price).then_some((inner, open.len() + end + close.len()))
}

/// A word of running text, without the punctuation and markup around it.
fn bare_part(word: &str) -> Range<usize> {
    if word.chars().all(|c| OPERATORS.contains(&c)) && word.chars().count() <= 2 && word != "**" {
        return 0..word.len();
    }
    let mut part = word.trim_start_matches(['*', '`', '"', '“', '#', '_', ':']);
    let mut start = word.len() - part.len();
    let excess =
        |part: &str, a: &[char], b: &[char]| part.matches(a).count() > part.matches(b).count();
    let punctuation = ['.', ',', ';', ':', '!', '?', '*', '`', '"', '”', '_', '。'];
    part = part.trim_end_matches(punctuation);
    // As in "a 5-year plan" and "$5/hour".
    if let Some((number, unit)) = part.split_once(['-', '/'])
        && number.ends_with(|c: char| c.is_ascii_digit())
        && unit.len() > 2
        && unit.bytes().all(|byte| byte.is_ascii_alphabetic())
    {
        part = number;
    }
    part = part
        .strip_suffix("m²")
        .or_else(|| part.strip_suffix("m³"))
        .map_or(part, |number| number.trim_end_matches(['c', 'k', 'm']));
    if part.starts_with('(')
        && excess(part, &['('], &[')', ']'])
        && part[1..].starts_with(|c: char| c.is_ascii_alphabetic())
        && is_word(&part[1..])
    {
        (start, part) = (start + 1, &part[1..]);
    }
    start..start + part.len()
}

fn open_brackets(text: &str) -> isize {
    text.matches(['(', '[', '{']).count() as isize - text.matches([')', ']', '}']).count() as isize
}

/// Whether `word` goes on with the bare expression `before`, across one space or more.
fn continues(before: &str, gap: &str, word: &str, inside: bool) -> bool {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let is_plain = gap.chars().all(|c| c == ' ');
    if gap.contains('\n') || (!is_plain && !inside) {
        return false;
    }
    let is_letter = word.len() == 1 && word.starts_with(|c: char| c.is_ascii_alphabetic());
    let after_digit = before.ends_with(|c: char| c.is_ascii_digit());
    let is_operator = word.chars().all(|c| OPERATORS.contains(&c))
        || word == "!="
        || (word == "x" && after_digit);
    let is_math = word.contains(|c: char| c.is_ascii_digit() || "\\π∞".contains(c))
        || is_letter
        || word == "pi";
    let awaits = inside
        || before.ends_with(OPERATORS)
        || before.ends_with(" x")
        || before
            .rsplit_once('\\')
            .is_some_and(|(_, name)| name.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let is_suffix = multiplier(word).is_some()
        || matches!(word, "percent" | "%" | "pi" | "π")
        || word.starts_with('\\');
    let is_more_digits =
        after_digit && (digits(word) == 3 || (digits(word) > 0 && word.contains('/')));
    is_operator
        || is_suffix
        || is_more_digits
        || (awaits && (is_math || word.starts_with(['(', ')'])))
}

/// All expressions, in order.
pub fn expressions(text: &str) -> Vec<Span> {
    let (mut spans, mut at, mut brackets) = (Vec::<Span>::new(), 0, 0);
    while let Some(skipped) = text[at..].find(|c| !is_space(c)) {
        at += skipped;
        let rest = &text[at..];
        if let Some((inner, length)) = formula(rest) {
            spans.push(Span { place: at..at + length, text: inner.trim().into(), bare: false });
            at += length;
            continue;
        }
        let starts_formula = |&(inside, c): &(usize, char)| {
            let before = &rest[..inside];
            inside > 0
                && (c == '$' && before.ends_with(['*', '(', ':'])
                    || rest[inside..].starts_with(r"\(")
                    || rest[inside..].starts_with(r"\["))
        };
        let end = rest
            .char_indices()
            .find(|found| is_space(found.1) || starts_formula(found))
            .map_or(rest.len(), |(end, _)| end);
        let part = bare_part(&rest[..end]);
        let (word, place) = (&rest[part.clone()], at + part.start..at + part.end);
        at += end;
        match spans.last_mut() {
            _ if word.is_empty() => {}
            Some(last)
                if last.bare
                    && last.place.len() < MAX_FORMULA_BYTES
                    && place.start - last.place.end < 4
                    && continues(
                        &text[last.place.clone()],
                        &text[last.place.end..place.start],
                        word,
                        brackets > 0,
                    ) =>
            {
                last.place.end = place.end;
                brackets += open_brackets(word);
            }
            _ => {
                let is_variable = word.len() == 1
                    && word.starts_with(|c: char| c.is_ascii_alphabetic())
                    && text[at..]
                        .trim_start_matches(' ')
                        .starts_with(['=', '<', '>', '+', '≤', '≥']);
                let is_token = word.contains("<|") || word.contains("</");
                if is_variable
                    || (!is_token && word.contains(|c: char| c.is_numeric() || "\\π∞".contains(c)))
                {
                    spans.push(Span { place, text: String::new(), bare: true });
                    brackets = open_brackets(word);
                }
            }
        }
    }
    for span in spans.iter_mut().filter(|span| span.bare) {
        span.text = cleaned(&text[span.place.clone()]);
    }
    spans.retain(|span| !span.text.is_empty());
    spans
}

/// A bare expression without GSM8K's `<<3*4=12>>` and a bracket of the sentence around it.
fn cleaned(mut text: &str) -> String {
    match open_brackets(text) {
        1 => text = text.strip_prefix('(').unwrap_or(text),
        -1 => text = text.strip_suffix([')', '}']).unwrap_or(text),
        _ => {}
    }
    let mut pieces = text.trim_end_matches(|c| c == ' ' || OPERATORS.contains(&c)).split("<<");
    let first = pieces.next().unwrap_or_default();
    let text: String = [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once(">>").map_or("", |(_, rest)| rest)))
        .collect();
    let is_times = |(at, _): (usize, &str)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit())
            && text[at + 3..].starts_with(|c: char| c.is_ascii_digit() || c == '$')
    };
    if text.match_indices(" x ").any(is_times) { text.replace(" x ", " * ") } else { text }
}
