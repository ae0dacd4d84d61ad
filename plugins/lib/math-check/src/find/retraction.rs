//! Text that retracts the value before it.

use roundpen_reply::first_bytes;

use super::phrase::{after_phrase, ends_with, without};
use super::qualifiers::REACH;
use super::{mentions, prose, spans, words};
use crate::is_among;

/// These start a correction.
const CORRECTIONS: &[&str] =
    &["but", "however", "actually", "wait", "no", "oops", "sorry", "correction", "really", "fact"];
/// These bring the corrected value.
const CLAIMS: &[&str] = &[
    "it is",
    "it's",
    "it’s",
    "it was",
    "it should",
    "it must",
    "that should",
    "answer is",
    "answer should",
    "result is",
    "correct value is",
    "make that",
    "i mean",
    "i meant",
];

pub fn signals_correction(text: &str) -> bool {
    mentions(text, CORRECTIONS) || text.contains("I mean") || text.contains("ake that")
}

/// As in "18. No, that is wrong".
fn is_disowned(after: &str) -> bool {
    let mut words = words(first_bytes(after, 48)).skip_while(|word| signals_correction(word));
    let mut next_is = |wanted| words.next().is_some_and(|word| is_among(wanted, word));
    next_is("that this it")
        && next_is("is s was")
        && match words.next() {
            Some("not") => match words.next() {
                None => !after.contains(|c: char| c.is_ascii_digit()),
                Some(word) => is_among("right correct", word) && words.next() != Some("to"),
            },
            last => {
                last.is_some_and(|word| is_among("wrong incorrect", word))
                    && words.next() != Some("to")
            }
        }
}

/// Whether the text after `value` puts another in its place, as "but it is 20" does.
pub fn retracts(value: &str, after: &str) -> bool {
    let after = first_bytes(after, REACH);
    if is_disowned(after) {
        return true;
    } else if !signals_correction(after) {
        return false;
    }
    let mut start = 0;
    spans::expressions(after).iter().any(|span| {
        let gap = &after[std::mem::replace(&mut start, span.place.end)..span.place.start];
        let lead = without(
            gap.trim_end_matches([' ', ',', ':', '*', '\n']),
            &["in fact", "actually", "really"],
        );
        let rest = after[span.place.end..].trim_start_matches('*');
        // "But 3 eggs are left" claims no answer, where "Actually, 20." does.
        let stands_alone = rest.is_empty() || rest.starts_with(['.', '!', '\n']);
        let is_offered = ["is also", "is right", "is correct", "is the answer", "also works"]
            .iter()
            .any(|phrase| after_phrase(rest, phrase).is_some());
        let claims = ends_with(lead, CLAIMS)
            || (gap.ends_with(", ")
                && ends_with(lead, &["no", "sorry", "oops"])
                && prose::ends_soon(rest))
            || (ends_with(gap.trim_end_matches([' ', ',', ':']), CORRECTIONS)
                && (stands_alone || is_offered));
        let bare =
            |text: &str| text.rsplit('=').next().unwrap_or(text).replace([' ', '$', '\\', ','], "");
        // "In fact, it is 3 * 6" says more about the same value.
        let explains = !words(gap).any(|word| word != "fact" && signals_correction(word))
            && gap.contains("fact")
            && (span.text.parse::<f64>().is_err() || !prose::ends_soon(rest));
        claims
            && !explains
            && signals_correction(gap)
            && !mentions(gap, &["if"])
            && bare(&span.text) != bare(value)
    })
}
