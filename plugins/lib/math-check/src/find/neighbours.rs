//! Which expressions in a text form one list, and which only explain another.

use roundpen_reply::{Reply, first_bytes};

use super::hedge::{self, offers_another};
use super::phrase::ends_with;
use super::spans::Span;
use super::{Found, listed, mentions, qualifiers, retraction, words};

/// After these, a value is only a bound. A box may still hold it as the answer.
const BOUNDS: &[&str] = &["at least", "at most", "is over", "is under", "is above", "is below"];

/// Leaves out what a remark in brackets holds, as in "18 (9 eggs at $2 each)".
pub fn without_parentheticals(text: &str, spans: Vec<Span>) -> Vec<Span> {
    let (mut kept, mut aside_end) = (Vec::new(), 0);
    for span in spans {
        if span.place.start < aside_end {
            continue;
        }
        let rest = first_bytes(&text[span.place.end..], 160);
        let unit =
            rest.bytes().take(24).take_while(|c| c.is_ascii_alphabetic() || b" *".contains(c));
        let start = unit.count();
        if rest[start..].starts_with('(')
            && let Some((aside, _)) = rest[start..].split_once(')')
            && words(aside).any(|word| word.len() > 1 && !aside.contains(&format!(r"\{word}")))
            && !offers_another(aside)
            && !retraction::signals_correction(aside)
        {
            aside_end = span.place.end + start + aside.len();
        }
        kept.push(span);
    }
    kept
}

/// Whether two expressions are items of one list, or rival guesses.
fn are_listed(text: &str, first: &Span, second: &Span) -> bool {
    let (before, gap) = (&text[..first.place.start], &text[first.place.end..second.place.start]);
    // One step of working after another is not a list.
    let is_step = |span: &Span| match span.text.matches('=').count() {
        0 => false,
        1 => !span.text.starts_with(|c: char| c.is_ascii_alphabetic()),
        _ => true,
    };
    if gap.len() >= 70 || qualifiers::is_worked_out(before, gap) {
        return false;
    } else if hedge::is_in(gap) {
        // Before a sum, as in "half as long, or 6/2 = 3 feet", "or" explains.
        return !is_step(second) || hedge::is_all_of(gap);
    } else if gap == " to " {
        return !ends_with(before, &["from"]);
    }
    // As in "18, 9 of which are red" and "18: 9 eggs at $2 each".
    let next = text[second.place.end..].strip_prefix(' ').unwrap_or_default();
    if ["of which", "of them", "of whom"].iter().any(|words| next.starts_with(words))
        || (matches!(gap.trim(), ":" | "—") && next.starts_with(char::is_alphabetic))
    {
        return false;
    }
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

/// The expression `at`, with those that are listed beside it. `None` if the words around it change its meaning.
pub fn list_around(reply: &Reply, text: &str, spans: &[Span], at: usize) -> Option<Found> {
    let apart = |pair: &[Span]| !are_listed(text, &pair[0], &pair[1]);
    let first = spans[..=at].windows(2).rposition(apart).map_or(0, |before| before + 1);
    let last = spans[at..].windows(2).position(apart).map_or(spans.len() - 1, |after| at + after);
    let (before, after) = (&text[..spans[first].place.start], &text[spans[last].place.end..]);
    let item = |at: usize| {
        let gap =
            if at == first { "" } else { &text[spans[at - 1].place.end..spans[at].place.start] };
        (gap, spans[at].claim())
    };
    let unit = |at: usize| hedge::known_unit(spans[at].claim(), &text[spans[at].place.end..]);
    let own_unit = (first < last && offers_another(&text[before.len()..spans[last].place.start]))
        .then(|| unit(at))
        .flatten();
    let is_other = |at: &usize| own_unit.is_none() || !hedge::restates(&own_unit, &unit(*at));
    let list = listed((first..=last).filter(is_other).map(item))?;
    let is_changed =
        ends_with(before, BOUNDS) || qualifiers::change(reply.question, before, &list, after);
    (!is_changed).then(|| Found::new(list, after))
}
