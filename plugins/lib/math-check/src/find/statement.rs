//! Answers that are announced: `#### 18`, `A: 18`, "the answer is 18".

use std::ops::Range;

use memchr::memmem;
use roundpen_reply::{Reply, first_bytes};

use super::hedge::{HEDGES, joins};
use super::{Found, joined, mentions, neighbours, prose, qualifiers, retraction, spans};
use crate::is_among;

/// How many announcements are looked at, from the end.
const MAX_MARKERS: usize = 32;
/// How far an answer may extend after its marker.
const REACH: usize = 1024;
const EMOJI: &str = "✅✓✔☑🎉✨😊🙂👍🎯\u{fe0f}";
/// In "Answer: 3 books cost $15", the answer follows one of these.
const VERBS: &str =
    "is are was were be equals equal cost costs make makes give gives take takes weigh weighs";

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    /// `####` and `A:`, which are also a heading and the start of a whole solution.
    Sign,
    /// `Answer:`, which may start a whole solution.
    Label,
    /// "The answer is" and "Final answer".
    Claim,
}

fn markers(text: &str) -> Vec<(Range<usize>, Marker)> {
    let lower = text.to_ascii_lowercase();
    let found = |name: &'static str| {
        memmem::rfind_iter(lower.as_bytes(), name)
            .take(MAX_MARKERS)
            .map(move |at| at..at + name.len())
    };
    let mut markers: Vec<_> = found("####").map(|place| (place, Marker::Sign)).collect();
    let starts_line = |place: &Range<usize>| {
        text[place.clone()] == *"A:" && (place.start == 0 || text[..place.start].ends_with('\n'))
    };
    markers.extend(found("a:").filter(starts_line).map(|place| (place, Marker::Sign)));
    for place in found("answer") {
        let after = lower[place.end..].trim_start_matches('s').trim_start_matches(['*', '"', ' ']);
        let after = ["to the question ", "to the problem ", "here "]
            .iter()
            .find_map(|aside| after.strip_prefix(aside))
            .unwrap_or(after);
        let is_final = lower[..place.start].ends_with("final ");
        let verb = ["is", "are", "would be", "should be", "must be", "will be", "="]
            .iter()
            .find_map(|verb| after.strip_prefix(verb));
        let (rest, kind) = match (
            verb.filter(|rest| !rest.starts_with(char::is_alphabetic)),
            after.strip_prefix(':'),
        ) {
            (Some(rest), _) => (rest, Marker::Claim),
            (_, Some(rest)) => (rest, if is_final { Marker::Claim } else { Marker::Label }),
            _ if is_final && after.starts_with(['\n', '\r']) => (after, Marker::Claim),
            _ => continue,
        };
        markers.push((place.start..lower.len() - rest.len(), kind));
    }
    markers.sort_by_key(|(place, _)| place.start);
    markers.split_off(markers.len().saturating_sub(MAX_MARKERS))
}

/// What one announcement says, and where that ends in `text`, which starts right after it.
fn stated(reply: &Reply, text: &str, kind: Marker) -> Option<(Option<Found>, usize)> {
    let start = start_of(text);
    // At the start of a line, `> **` is Markdown's quote.
    if text[..start].ends_with('\n') && text[start..].starts_with("> **") {
        let (answer, end) = stated_plainly(reply, &text[start + 1..], kind)?;
        return Some((answer, start + 1 + end));
    }
    stated_plainly(reply, text, kind)
}

fn start_of(text: &str) -> usize {
    text.len() - text.trim_start_matches(|c: char| c.is_whitespace() || ":*#\"".contains(c)).len()
}

/// Whether numbered steps begin here, or a sum that further ones follow. `end` is that of the first sentence.
fn opens_working(text: &str, end: usize, is_formula: bool) -> bool {
    let is_step = |line: &str, number| {
        line.trim_start()
            .strip_prefix(number)
            .is_some_and(|rest| rest.starts_with(". ") || rest.starts_with(") "))
    };
    let (first, rest) = text.split_at(end);
    let is_sum =
        !is_formula && first.starts_with(|c: char| c.is_ascii_digit()) && first.contains('=');
    (is_step(text, '1') && text.lines().any(|line| is_step(line, '2')) && text.contains('='))
        || (is_sum && rest.contains('='))
}

fn stated_plainly(reply: &Reply, text: &str, kind: Marker) -> Option<(Option<Found>, usize)> {
    let start = start_of(text);
    let spans = neighbours::without_parentheticals(text, spans::expressions(text));
    let mut end = prose::sentence_around(text, start..start).end;
    while let Some(span) = spans
        .iter()
        .find(|span| span.place.start < end && span.place.end >= end && end < text.len())
    {
        end = prose::sentence_around(text, span.place.end..span.place.end).end;
    }
    let clause =
        text[start..end].trim_end_matches(|c: char| c.is_whitespace() || EMOJI.contains(c));
    let (clause, inside) =
        (clause.trim(), spans.iter().take_while(|span| span.place.start < end).count());
    let line = text[start..].lines().next().unwrap_or_default();
    let leads = spans.first().is_some_and(|span| span.place.start <= start);
    let is_hedged = spans.len() > inside || mentions(first_bytes(&text[end..], 24), HEDGES);
    let is_formula = !clause.is_empty() && prose::is_formula(clause);
    match kind {
        // As in "#### 2. Add the parts".
        Marker::Sign
            if line
                .split_whitespace()
                .next()
                .is_some_and(|first| first.ends_with(['.', ')', ':']))
                && line.trim().contains(". ") =>
        {
            return None;
        }
        Marker::Label if opens_working(&text[start..], end - start, is_formula) => return None,
        Marker::Sign | Marker::Label
            if !leads
                && !is_formula
                && (spans.len() > inside || kind == Marker::Sign && inside > 0) =>
        {
            return None;
        }
        _ => {}
    }
    let first_word = clause.split([' ', ',', '.']).next().unwrap_or_default().trim_matches('*');
    let letter = first_word.trim_matches(['(', ')']);
    let gives_reason =
        mentions(clause, &["because", "since", "as", "which"]) && !mentions(clause, HEDGES);
    let is_verdict = matches!(letter, "A" | "B" | "C" | "D" | "E")
        || ["yes", "no", "true", "false"].iter().any(|own| own.eq_ignore_ascii_case(letter));
    let answer = if is_verdict && gives_reason {
        Some(letter.to_owned().into())
    } else if is_formula && !(is_hedged && inside > 0) {
        let formula = prose::without_markup(clause.trim_end_matches('!'));
        (!retraction::retracts(&formula, &text[end..])).then(|| formula.into())
    } else if inside > 0 {
        let is_bound = matches!(first_word, "over" | "under" | "above" | "below");
        let verb = text[..spans[inside - 1].place.start]
            .split_whitespace()
            .rfind(|it| !it.starts_with(['$', '*', '\\']));
        let concludes = kind == Marker::Label
            && !gives_reason
            && !clause.contains([',', ';', '('])
            && verb.is_some_and(|verb| is_among(VERBS, verb));
        let at = if leads && !concludes { 0 } else { inside - 1 };
        neighbours::list_around(reply, text, &spans, at).filter(|_| !is_bound)
    } else {
        Some(prose::lone_phrase(clause).filter(|_| kind == Marker::Claim || !is_hedged)?.into())
    };
    Some((answer, end))
}

/// The last stated answer, joined with any that form a list with it. `Some(None)` means a marker
/// without a usable answer.
pub fn last(reply: &Reply, text: &str) -> Option<Option<Found>> {
    let (mut answers, mut next) = (Vec::new(), None::<usize>);
    for (place, kind) in markers(text).into_iter().rev() {
        let Some(after) = text.get(place.end..next.unwrap_or(text.len())) else { continue };
        let after = first_bytes(after, REACH);
        // As in "Final answer: the final answer is 18".
        if next.is_some()
            && ["the", "the final", "my", "my final", "so the", "the correct"].iter().any(|lead| {
                after.trim_matches([' ', '*', ':', '\n', '\r']).eq_ignore_ascii_case(lead)
            })
        {
            next = Some(place.start);
            continue;
        }
        if qualifiers::only_supposes(&text[..place.start]) {
            continue;
        }
        let Some((answer, end)) = stated(reply, after, kind) else { continue };
        let end = place.end + end;
        if next.is_some_and(|next| !joins(&text[end..next])) {
            break;
        }
        // The budget may have cut `#### 180` to `#### 18`.
        let broken = reply.cut_off && text[end..].is_empty() && !text.ends_with('\n');
        let sentence = &text[prose::sentence_around(text, place.clone()).start..end];
        if next.is_none() && (broken || answer.is_none()) {
            return Some(None);
        } else if !reply.is_echo(sentence) {
            if let (Some((gap, _)), Some(next)) = (answers.last_mut(), next) {
                *gap = &text[end..next];
            }
            answers.extend(answer.map(|answer| ("", answer)));
            next = Some(place.start);
        }
    }
    answers.reverse();
    next.map(|_| joined(answers))
}
