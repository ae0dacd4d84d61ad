//! What stands beside an expression: further guesses, or words that change its meaning.

use super::prose::Span;
use super::{HEDGES, listed, mentions};

/// With one of these beside it, a value is not what the text claims.
const CHANGES_BEFORE: &[&str] = &[
    "not", "n't", "never", "than", "at least", "at most", "except", "negative", "minus", "root of",
    "half of", "twice",
];
const CHANGES_AFTER: &[&str] =
    &["squared", "cubed", "factorial", "or more", "or less", "is wrong", "is incorrect", "is not"];

/// Whether two expressions are items of one list, or rival guesses.
fn are_listed(text: &str, first: &Span, second: &Span) -> bool {
    let (before, gap) = (&text[..first.place.start], &text[first.place.end..second.place.start]);
    if gap.len() >= 70 {
        return false;
    } else if mentions(gap, HEDGES) || gap.contains('或') {
        return true;
    } else if gap == " to " {
        return !ends_with(before, &["from"]);
    }
    // One step of working after another is no list.
    let is_step = |span: &Span| match span.text.matches('=').count() {
        0 => false,
        1 => !span.text.starts_with(|c: char| c.is_ascii_alphabetic()),
        _ => true,
    };
    let is_working = is_step(first)
        || is_step(second)
        || (first.text.contains('=') && (gap.contains('\n') || mentions(gap, &["then"])));
    // As in "the area of ABC is 25" and "it is not 17, it is 18".
    let explains = if mentions(gap, &["it"]) {
        ends_with(before, &["not", "n't"])
    } else {
        mentions(gap, &["is"])
    };
    let is_filler =
        |word: &str| word.is_empty() || mentions(word, &["and", "also", "then", "it", "is", "s"]);
    !is_working && !explains && gap.split(|c: char| !c.is_alphabetic()).all(is_filler)
}

fn ends_with(text: &str, phrases: &[&str]) -> bool {
    let end = roundpen_reply::last_bytes(text, 24).to_ascii_lowercase();
    let end = end
        .trim_end_matches([' ', '*'])
        .trim_end_matches(" be")
        .trim_end_matches(" equal to")
        .trim_end_matches(" equal");
    phrases.iter().any(|phrase| end.ends_with(phrase))
}

/// The expression `at`, with those that are listed beside it. `None` if the words around it change its meaning.
pub fn list_around(text: &str, spans: &[Span], at: usize) -> Option<String> {
    let apart = |pair: &[Span]| !are_listed(text, &pair[0], &pair[1]);
    let first = spans[..=at].windows(2).rposition(apart).map_or(0, |before| before + 1);
    let last = spans[at..].windows(2).position(apart).map_or(spans.len() - 1, |after| at + after);
    let after =
        roundpen_reply::first_bytes(&text[spans[last].place.end..], 16).to_ascii_lowercase();
    let is_changed =
        CHANGES_AFTER.iter().any(|words| after.trim_start_matches([' ', '*']).starts_with(words));
    if is_changed || ends_with(&text[..spans[first].place.start], CHANGES_BEFORE) {
        None
    } else {
        listed(spans[first..=last].iter().map(|span| &span.text))
    }
}
