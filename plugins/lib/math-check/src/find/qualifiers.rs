//! The words around a value that negate, modify or retract it.

use roundpen_reply::{first_bytes, last_bytes};

use super::phrase::{after_phrase, before_phrase, ends_with, without};
use super::retraction::retracts;
use super::{mentions, prose, spans, words};
use crate::is_among;
use crate::lex::{NUMBER_WORDS, multiplier};

/// How far after a value the words about it are looked for.
pub const REACH: usize = 200;

const BEFORE: &[&str] = &[
    "not",
    "cannot",
    "n't",
    "n’t",
    "never",
    "than",
    "except",
    "instead of",
    "anything but",
    "negative",
    "minus",
    "root of",
    "square of",
    "cube of",
    "half of",
    "third of",
    "quarter of",
    "factorial of",
    "reciprocal of",
    "twice",
    "double",
    "triple",
    "is between",
];
const AFTER: &[&str] = &[
    "squared",
    "cubed",
    "factorial",
    "halved",
    "doubled",
    "tripled",
    "halves",
    "thirds",
    "fourths",
    "fifths",
    "tenths",
    "hundredths",
    "and a half",
    "and a third",
    "and a quarter",
    "to the power",
    "raised to",
    "below zero",
    "or more",
    "or less",
    "or fewer",
    "is wrong",
    "is incorrect",
    "is false",
    "was wrong",
    "would be wrong",
    "is a mistake",
    "was a mistake",
];
/// These change a value if there is a number on their other side.
const OPERATIONS: &[&str] = &[
    "plus",
    "minus",
    "times",
    "divided by",
    "multiplied by",
    "added to",
    "subtracted from",
    "more than",
    "less than",
    "to the power of",
    "increased by",
    "decreased by",
    "reduced by",
    "less",
    "choose",
    "vs",
    "vs.",
    "versus",
    "point",
];
const DOUBTS: &[&str] = &[
    "not think",
    "n't think",
    "n’t think",
    "not believe",
    "n't believe",
    "doubt",
    "not true",
    "false",
    "wrong to say",
    "not say",
    "n't say",
    "whether",
];
const SUPPOSITIONS: &[&str] =
    &["thought", "guessed", "assumed", "believed", "suppose", "assume", "if", "might think"];
const CONDITIONS: &str = "if when unless provided assuming";
fn starts_with_number(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '*', '$', '(', '-']);
    text.starts_with(|c: char| c.is_ascii_digit() || c == '\\')
        || (text.starts_with(char::is_alphabetic)
            && words(text).next().is_some_and(|word| is_among(NUMBER_WORDS, word) || word == "pi"))
}

fn ends_with_number(text: &str) -> bool {
    let text = text.trim_end_matches([' ', '*', '$', ')', '\\', '}']);
    text.ends_with(|c: char| c.is_ascii_digit())
        || text.rsplit(' ').next().is_some_and(|word| is_among(NUMBER_WORDS, word))
}

/// Whether the text before "answer is" shows that no answer is claimed, as "I thought the" does.
pub fn only_supposes(before: &str) -> bool {
    let lead = without(last_bytes(before, 64), &["final", "correct", "the", "that"]);
    lead.ends_with([' ', '*']) && (ends_with(lead, SUPPOSITIONS) || doubts(lead))
}

fn doubts(lead: &str) -> bool {
    ends_with(lead, DOUBTS) && !ends_with(lead, &["no doubt", "a doubt", "without doubt"])
}

/// Whether the words around `value` make it something other than the answer.
pub fn change(question: &str, before: &str, value: &str, after: &str) -> bool {
    let (before, near) = (last_bytes(before, 80), first_bytes(after, REACH));
    changes_before(before)
        || (!compares(before, value, near) && changes_after(question, value, near))
        || spells_alternative(before, value, near)
        || retracts(value, after)
}

/// Whether the value says how two others compare, as in "20 is 25% of 80" and "23 is 18 more than 5".
fn compares(before: &str, value: &str, after: &str) -> bool {
    ["of", "more than", "less than", "times"].iter().any(|link| after_phrase(after, link).is_some())
        && before_phrase(before, "is").is_some_and(|subject| {
            ends_with_number(subject)
                || value.ends_with('%') && !mentions(subject, &["answer", "it"])
        })
}

/// As in "seventeen or 18".
fn spells_alternative(before: &str, value: &str, after: &str) -> bool {
    let earlier = before_phrase(before, "or").and_then(|rest| rest.trim_end().rsplit(' ').next());
    let later = after_phrase(after.trim_start_matches([' ', ',']), "or")
        .map(|rest| rest.trim_start().trim_start_matches("else "))
        .filter(|rest| prose::ends_soon(rest))
        .and_then(|rest| words(rest).next());
    [earlier, later].into_iter().flatten().any(|word| {
        let place = NUMBER_WORDS.split(' ').position(|own| own.eq_ignore_ascii_case(word));
        let number = place.map(|at| if at < 20 { at + 1 } else { 10 * (at - 17) });
        number.is_some_and(|number| value.parse().is_ok_and(|own: usize| own != number))
    })
}

/// Whether a value and the "or" after it are working, as in "2/3 of 27, or 18".
pub fn is_worked_out(before: &str, gap: &str) -> bool {
    let before = last_bytes(before, 80);
    let is_share = |rest: &str| ends_with_number(rest.trim_end_matches([' ', '%']));
    gap.replace(' ', "") == ",or"
        && (changes_before(before) || before_phrase(before, "of").is_some_and(is_share))
}

fn changes_before(before: &str) -> bool {
    if !before.trim_end_matches([' ', '*']).ends_with(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    let lead = without(before, &["is", "it's", "it", "answer", "final", "the", "that"]);
    let works_on = |phrase: &&str| before_phrase(before, phrase).is_some_and(ends_with_number);
    let range_start = before_phrase(before, "and")
        .map(|rest| rest.trim_end_matches(|c: char| !c.is_alphabetic()));
    ends_with(before, BEFORE)
        || range_start.is_some_and(|rest| ends_with(rest, &["is between"]))
        || ends_with(lead, &["otherwise", "or else"])
        || (lead.len() < before.len() && doubts(lead))
        || OPERATIONS.iter().any(works_on)
}

fn changes_after(question: &str, value: &str, after: &str) -> bool {
    let after = after.trim_start_matches([' ', '*']);
    let Some(first) = words(after).next() else { return false };
    let denied = ["is not", "isn't"].iter().find_map(|verb| after_phrase(after, verb));
    let is_answer = |word| is_among("correct right it answer solution possible valid", word);
    // "18 million" answers a question that counts in millions.
    let scales = (multiplier(first).is_some() || first == "dozen")
        && after.starts_with(first)
        && !last_bytes(question, 400).contains(first);
    // "18 over 3" and "18% of 50" are values, and "18 over 3 days" is none.
    let word = if value.ends_with('%') || value.ends_with("percent") { "of" } else { "over" };
    let is_part = after_phrase(after, word).is_some_and(|rest| {
        let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        starts_with_number(rest) && !unit.starts_with(char::is_alphabetic)
    });
    // A unit may come first, as in "18 eggs plus 5".
    let after_unit =
        after.strip_prefix(first).filter(|_| !is_among(CONDITIONS, first)).unwrap_or(after);
    let works_on = |phrase: &&str| {
        [after, after_unit, after.trim_start_matches(',')]
            .into_iter()
            .any(|text| after_phrase(text, phrase).is_some_and(starts_with_number))
    };
    scales
        || is_part
        || denied.is_some_and(|rest| words(rest).take(2).any(is_answer))
        || AFTER.iter().any(|phrase| after_phrase(after, phrase).is_some())
        || OPERATIONS.iter().any(works_on)
        || has_other_case(after)
}

/// As in "18 if n is even, and otherwise 20".
fn has_other_case(after: &str) -> bool {
    let sentence = &after[prose::sentence_around(after, 0..0)];
    let is_condition = |word: &&str| is_among(CONDITIONS, word);
    if !words(sentence).take(2).any(|word| is_condition(&word)) {
        return false;
    }
    let opens_case = |text: &str| {
        let spans = spans::expressions(text);
        let is_case = |rest: &str| words(rest).next().filter(is_condition).is_some();
        spans.iter().any(|span| {
            ends_with(&text[..span.place.start], &["and", "or", "but", ",", ";", "it is"])
                && !span.text.contains(['=', '<', '>'])
                && is_case(&text[span.place.end..])
        })
    };
    mentions(sentence, &["otherwise", "else", "unless"])
        || words(&after[sentence.len()..])
            .next()
            .is_some_and(|word| is_among("otherwise else", word))
        || opens_case(sentence)
}
