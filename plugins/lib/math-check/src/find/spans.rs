//! The expressions that stand in running text.

use std::ops::Range;

use super::prose::{MAX_FORMULA_BYTES, has_words};
use crate::lex::{is_word, multiplier};

const OPERATORS: [char; 18] =
    ['+', '-', '*', '/', '^', '=', '<', '>', '×', '÷', '−', '–', '±', '≤', '≥', '≈', '·', '∪'];

pub struct Span {
    pub place: Range<usize>,
    pub text: String,
    /// Written without `$…$` or the like.
    bare: bool,
}

impl Span {
    /// Its text, or only the result of a sum in prose, whose units and words may have cut off its start.
    pub fn claim(&self) -> &str {
        let Some((working, result)) = self.text.rsplit_once('=') else { return &self.text };
        let is_variable = |word: &str| word.len() == 1;
        let is_sum = self.bare
            && !working.ends_with(['!', '/'])
            && !working.contains(['<', '>', '≤', '≥', '≠', '\\'])
            && [working, result].iter().all(|side| side.contains(|c: char| c.is_ascii_digit()))
            && !working.split(" x ").flat_map(super::words).any(is_variable);
        if is_sum { result.trim() } else { &self.text }
    }
}

/// Chinese and Japanese are written without spaces, so their characters end a number as a space does.
fn is_space(c: char) -> bool {
    c.is_whitespace()
        || (matches!(c, '\u{3000}'..='\u{9fff}' | '，' | '：') && !"百千万亿".contains(c))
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
