//! A boxed answer together with what the text beside it says, such as a further guess.

use roundpen_reply::{Reply, first_bytes, last_bytes};

use super::boxes::{self, Boxed};
use super::hedge::{self, offers_another};
use super::plain::plain;
use super::spans::{self, Span};
use super::{Found, listed, mentions, operand, prose, qualifiers, retraction, statement, words};
use crate::lex::{Notation, Token, tokens};
use crate::{MAX_ANSWER_BYTES, is_among};

/// How much is read on either side of a box. The words that take it back may reach further.
const REACH: usize = 96;
/// In a longer run of boxes, only the text around the first and the last ones is checked.
const MAX_BOXES: usize = 16;
/// How much of the end of a reply is searched for an answer that corrects its box.
const MAX_CORRECTION_BYTES: usize = 2048;

/// The last boxes, with the guesses beside them. `None` if the text around one changes its meaning.
pub fn boxed(reply: &Reply, text: &str) -> Option<Found> {
    let boxes = boxes::last(text)?;
    let (first, last) = (boxes.first()?, boxes.last()?);
    let content = |found: &Boxed| text[found.inner.clone()].trim();
    let mut list = listed(boxes::contents(text, &boxes))?;
    if list.len() > MAX_ANSWER_BYTES {
        return Some(list.into());
    }
    for found in boxes.iter().skip(1).rev().take(MAX_BOXES).chain([first]) {
        let before = last_bytes(&text[..found.outer.start], REACH);
        let after = first_bytes(&text[found.outer.end..], 2 * REACH);
        // What follows a further box is about that one.
        let own = after.split(r"\boxed").next().unwrap_or(after);
        if operand::has_operator_before(before, found.formula.is_some())
            || operand::has_operator_after(after, found.formula.is_some())
            || qualifiers::change(reply.question, &plain(before), content(found), &plain(own))
        {
            return None;
        }
    }
    let after = &text[last.outer.end..];
    let (lead, tail) =
        (plain(last_bytes(&text[..first.outer.start], REACH)), plain(first_bytes(after, REACH)));
    let before = &text[..first.outer.start];
    let is_adjacent =
        last_bytes(before, REACH).trim_end_matches(' ').ends_with(|c: char| c.is_ascii_digit());
    let own = content(last);
    let mut alternatives = Vec::new();
    let is_listed = tail.trim_start().starts_with([',', ';']);
    if is_adjacent || is_listed || offers_another(&lead) || offers_another(&tail) {
        let unit = hedge::any_unit(own, &tail);
        alternatives.extend(alternatives_before(&lead, &tail, own, &unit, is_adjacent));
        alternatives.extend(alternatives_after(&tail, own, &unit));
        alternatives.extend(alternative_option(&lead, own, &tail));
    }
    alternatives.extend(correction(reply, own, after));
    if list == own {
        list = with_marks(before, list, first_bytes(after, REACH));
    }
    alternatives.retain(|alternative| alternative != own);
    if !alternatives.is_empty() {
        // "0.25, or \boxed{25}\%" is one value.
        if ["%", "percent"].iter().any(|mark| tail.trim_start().starts_with(mark)) {
            list += r"\%";
        }
        list =
            listed([&list].into_iter().chain(&alternatives).map(|guess| ("or", guess.as_str())))?;
    }
    Some(Found::new(list, after))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// A value with the currency, degree mark or base that was left outside its box.
fn with_marks(before: &str, mut value: String, after: &str) -> String {
    let script = |mark| after.strip_prefix(mark).map(|rest| rest.trim_start_matches('{'));
    if before.ends_with(r"\$") && starts_with_digit(&value) {
        value.insert_str(0, r"\$");
    } else if after.starts_with('°') || script('^').is_some_and(|rest| rest.starts_with(r"\circ"))
    {
        value += r"^\circ";
    } else if let Some(base) = script('_').filter(|base| starts_with_digit(base)) {
        value.push('_');
        value.extend(base.chars().take_while(char::is_ascii_digit));
    }
    value
}

/// The alternative to `own` that `span` offers, unless it is a calculation step or the same amount
/// in another unit.
fn guess(text: &str, span: &Span, own: &str, unit: &Option<String>) -> Option<String> {
    let rest = &text[span.place.end..];
    let value = span.text.rsplit(['=', '≈']).next()?.rsplit(r"\approx").next()?.trim();
    let has_letter = |text: &str| {
        tokens(text, Notation::Usual).iter().any(|token| matches!(token, Token::Letter(_)))
    };
    let is_relation = value.contains(['<', '>', '≤', '≥'])
        || [r"\le", r"\ge", r"\in"].iter().any(|sign| value.contains(sign));
    let their_unit = hedge::any_unit(value, rest);
    // As in "3 hours and 20 minutes".
    let has_parts = their_unit.is_some()
        && (rest.split(' ').filter(|word| !matches!(*word, "" | "and")).nth(1))
            .is_some_and(|word| word.parse::<u8>().is_ok());
    if is_relation || has_parts || hedge::restates(unit, &their_unit) {
        return None;
    } else if let Some((name, _)) = own.split_once('=') {
        // "2x = 36, or \boxed{x = 18}" is working.
        let is_same_name = span.text.split_once('=')?.0.trim() == name.trim();
        return (is_same_name && !has_letter(value)).then(|| format!("{name}={value}"));
    }
    let mark = if rest.starts_with("! ") && value.len() < 3 { "!" } else { "" };
    (!has_letter(value) || own.len() > REACH || has_letter(own)).then(|| format!("{value}{mark}"))
}

/// The 17 of "17 \boxed{18}", "17 or \boxed{18}" and "x = 17 or x = \boxed{18}".
fn alternatives_before(
    lead: &str,
    tail: &str,
    own: &str,
    unit: &Option<String>,
    is_adjacent: bool,
) -> Vec<String> {
    let lead = lead.rsplit("<answer>").next().unwrap_or(lead);
    let mut spans = spans::expressions(lead);
    let name = spans.pop_if(|last| lead[last.place.clone()].ends_with('='));
    let mut end = name.as_ref().map_or(lead.len(), |name| name.place.start);
    let is_offered = |span: &&Span| {
        let is_first = is_adjacent && end == lead.len();
        let gap = &lead[span.place.end..std::mem::replace(&mut end, span.place.start)];
        let has_name = name.as_ref().is_none_or(|name| {
            span.text.split_once('=').is_none_or(|(own, _)| own.trim() == name.text)
                && name.text.len() == 1
        });
        // "88/5 = 17.6, or \boxed{18} buses" rounds its working.
        let is_working = gap.replace(' ', "") == ",or"
            && (lead.contains('=') || mentions(tail, &["rounded", "rounding"]))
            && span.claim().contains(['.', '^']);
        let is_working = is_working || qualifiers::is_worked_out(&lead[..span.place.start], gap);
        is_first || (has_name && !is_working && hedge::is_all_of(gap))
    };
    let offered = spans.iter().rev().take_while(is_offered);
    offered.filter_map(|span| guess(lead, span, own, unit)).collect()
}

/// The 17 of "\boxed{18} or 17" and "\boxed{18}, 17".
fn alternatives_after(tail: &str, own: &str, unit: &Option<String>) -> Vec<String> {
    let mut start = 0;
    let is_offered = |span: &&Span| {
        let gap = &tail[std::mem::replace(&mut start, span.place.end)..span.place.start];
        if matches!(gap.trim(), "," | ";") {
            let rest = tail[start..].trim_start();
            return span.text.parse::<f64>().is_ok()
                && (rest.is_empty()
                    || rest.starts_with(['.', '\n'])
                    || rest.starts_with(',') && starts_with_digit(rest[1..].trim_start()));
        }
        // A sentence of its own, as in "Alternatively, 2 of the pairs are bad", starts another solution.
        hedge::is_all_of(gap) && (!gap.contains(['.', '\n']) || prose::ends_soon(&tail[start..]))
    };
    let spans = spans::expressions(tail);
    let offered = spans.iter().take_while(is_offered);
    offered.filter_map(|span| guess(tail, span, own, unit)).collect()
}

/// The answer that a reply states after calling its boxed answer wrong.
fn correction(reply: &Reply, own: &str, after: &str) -> Option<String> {
    let after = last_bytes(after, MAX_CORRECTION_BYTES);
    let (doubt, _) = after.rsplit_once("nswer")?;
    let sentence = &after[prose::sentence_around(after, doubt.len()..doubt.len())];
    let finds_fault =
        mentions(doubt, &["wait", "actually", "oops", "mistake", "correction", "wrong"])
            || (retraction::signals_correction(sentence) || doubt.ends_with("correct a"));
    // A base model may go on to a problem of its own.
    if !finds_fault
        || mentions(sentence, &["if", "would", "otherwise"])
        || ["Question", "Problem", "Q:"].iter().any(|heading| doubt.contains(heading))
    {
        return None;
    }
    let stated = statement::last(reply, after)??.text;
    [own, &stated].iter().all(|text| text.contains(|c: char| c.is_ascii_digit())).then_some(stated)
}

/// The A of "A or \boxed{B}", and the "no" of "\boxed{Yes} or no".
fn alternative_option(lead: &str, content: &str, tail: &str) -> Option<String> {
    let own = words(content).next_back().filter(|_| !content.contains(char::is_numeric))?;
    let kind =
        ["A B C D E", "yes no", "true false"].into_iter().find(|kind| is_among(kind, own))?;
    let beside = |side: &mut dyn Iterator<Item = &str>| {
        side.next().filter(|word| word.eq_ignore_ascii_case("or"))?;
        side.next().filter(|word| *word != "a" && is_among(kind, word)).map(String::from)
    };
    beside(&mut words(lead).rev()).or_else(|| beside(&mut words(tail)))
}
