//! Forms of an answer that are right or wrong depending on the question.

use roundpen_reply::last_bytes;

use super::phrase::ends_with;
use super::{spans, words};

const IMPERATIVES: &[&str] = &[
    "compute",
    "calculate",
    "evaluate",
    "simplify",
    "expand",
    "factor",
    "factorize",
    "multiply",
    "find",
    "express",
    "work out",
    "what is",
    "value of",
    "product",
    "sum",
    "expression",
    "denominator of",
];

const BASES: [&str; 17] = [
    "",
    "",
    "two binary",
    "three ternary",
    "four",
    "five",
    "six",
    "seven",
    "eight octal",
    "nine",
    "",
    "eleven",
    "twelve",
    "",
    "",
    "",
    "sixteen hexadecimal",
];

/// The `26` of `a + b = 26` if the question asks for `a + b`, or the `101` of `101_2` if it asks for base 2.
pub fn value<'a>(question: &str, answer: &'a str) -> Option<&'a str> {
    let (start, rest) = answer.split_once('=').or_else(|| answer.split_once('_'))?;
    let question = last_bytes(question, 200);
    if answer[start.len()..].starts_with('_') {
        return names_base(question, rest.trim_matches(['{', '}', '(', ')', ' '])).then_some(start);
    }
    let bare =
        |text: &str| text.replace([' ', '$'], "").trim_end_matches(['.', '?', ',']).to_owned();
    let is_asked =
        || spans::expressions(question).pop().is_some_and(|last| bare(&last.text) == bare(start));
    (!rest.contains(['=', ',']) && is_asked()).then_some(rest)
}

/// Whether `base` is the last base that the question names.
fn names_base(question: &str, base: &str) -> bool {
    let words: Vec<_> =
        question.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let last = words.windows(2).rev().find_map(|pair| {
        let is_name = crate::is_among("binary ternary octal decimal hexadecimal", pair[1]);
        (is_name || pair[0].eq_ignore_ascii_case("base")).then_some(pair[1])
    });
    let names = base.parse().ok().and_then(|base: usize| BASES.get(base)).unwrap_or(&"");
    last.is_some_and(|last| last == base || crate::is_among(names, last))
}

/// The expressions that a question asks to evaluate.
pub fn to_work_out(question: &str) -> Vec<String> {
    let is_ordered = |span: &spans::Span| {
        let before = question[..span.place.start].trim_end().trim_end_matches(':');
        let next = words(&question[span.place.end..]).next().unwrap_or_default();
        ends_with(before, IMPERATIVES)
            && !crate::is_among("of times plus minus divided more less", next)
    };
    spans::expressions(question).into_iter().filter(is_ordered).map(|span| span.text).collect()
}
