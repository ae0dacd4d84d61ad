//! A boxed answer together with what the text beside it says, such as a further guess.

use roundpen_reply::{Reply, first_bytes, last_bytes};

use super::boxes::{self, Boxed};
use super::prose::{self, Span};
use super::{Found, HEDGES, listed, offers_another, operand, qualifiers, words};
use crate::is_among;
use crate::lex::{Reading, TEXT, Token, tokens};

/// How much is read on either side of a box. The words that take it back may reach further.
const REACH: usize = 96;
/// Of a longer run of boxes, only the first and the last ones are looked around.
const MAX_BOXES: usize = 16;

/// The last boxes, with the guesses beside them. `None` if the text around one changes its meaning.
pub fn boxed(reply: &Reply, text: &str) -> Option<Found> {
    let boxes = boxes::last(text)?;
    let (first, last) = (boxes.first()?, boxes.last()?);
    let content = |found: &Boxed| text[found.inner.clone()].trim();
    for found in boxes.iter().skip(1).rev().take(MAX_BOXES).chain([first]) {
        let before = last_bytes(&text[..found.outer.start], REACH);
        let after = first_bytes(&text[found.outer.end..], 2 * REACH);
        // What follows a further box is about that one.
        let own = after.split(r"\boxed").next().unwrap_or(after);
        if operand::is_worked_on_from_left(before, found.formula.is_some())
            || operand::is_worked_on_from_right(after, found.formula.is_some())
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
    let rivals = [
        rival_before(&lead, &tail, is_adjacent),
        rival_after(&tail),
        rival_option(&lead, content(last), &tail),
    ];
    // "2x, or \boxed{18}" and "2x = 36, or \boxed{x = 18}" are working.
    let has_letter = |text: &str| {
        tokens(text, Reading::Usual).iter().any(|token| matches!(token, Token::Letter(_)))
    };
    let rivals = rivals.iter().flatten().filter(|rival| {
        let is_relation = |text: &str| {
            text.contains(['=', '<', '>', '≤', '≥'])
                || [r"\le", r"\ge", r"\in"].iter().any(|sign| text.contains(sign))
        };
        !is_relation(rival)
            && !content(last).contains('=')
            && (!has_letter(rival) || has_letter(content(last)))
    });
    let answers = boxes::contents(text, &boxes).chain(rivals.map(|rival| ("or", rival.as_str())));
    let mut list = listed(answers)?;
    if list == content(last) {
        list = with_marks(before, list, first_bytes(after, REACH));
    }
    Some(Found::new(list, after))
}

/// A value with the currency, degree mark or base that was left outside its box.
fn with_marks(before: &str, mut value: String, after: &str) -> String {
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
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

/// Text that may start or end inside a formula, without the marks of formulas and of `\text{}`.
fn plain(text: &str) -> String {
    let (mut plain, mut rest, mut in_text) = (String::with_capacity(text.len()), text, false);
    while let Some(at) = rest.find(['\\', '$', '}']) {
        plain.push_str(&rest[..at]);
        let (mark, next) = rest[at..].split_at(1);
        let name = &next[..next.bytes().take_while(u8::is_ascii_alphabetic).count()];
        let (written, skipped) = match (mark, name) {
            ("$", _) => (" ", 0),
            ("}", _) => (if std::mem::take(&mut in_text) { " " } else { "}" }, 0),
            (_, "") if next.starts_with(['(', ')', '[', ']', '$', ',', ';', '!', ' ']) => (" ", 1),
            (_, "quad" | "qquad" | "displaystyle") => (" ", name.len()),
            (_, "lor" | "vee") => (" or ", 3),
            _ if TEXT.contains(&name) && next[name.len()..].starts_with('{') => {
                in_text = true;
                (" ", name.len() + 1)
            }
            _ => (mark, 0),
        };
        if written != " " || !plain.ends_with(' ') {
            plain.push_str(written);
        }
        rest = &next[skipped..];
        if plain.ends_with(' ') {
            rest = rest.trim_start_matches(' ');
        }
    }
    plain + rest
}

/// Whether only a hedge stands between two values. They may have the same `unit`.
fn is_hedge(gap: &str, unit: Option<&str>) -> bool {
    let is_filler = |word: &str| {
        HEDGES.iter().any(|hedge| hedge.eq_ignore_ascii_case(word))
            || is_among("and it is s be also else even rather but the answer", word)
            || Some(word) == unit
    };
    let is_one_sentence =
        !gap.contains(['.', '\n']) || words(gap).any(|word| is_among("or maybe", word));
    offers_another(gap) && words(gap).all(is_filler) && is_one_sentence
}

fn value(span: &Span) -> String {
    span.text.rsplit('=').next().unwrap_or_default().trim().into()
}

/// The 17 of "17 \boxed{18}", "17 or \boxed{18}" and "x = 17 or x = \boxed{18}".
fn rival_before(lead: &str, tail: &str, is_adjacent: bool) -> Option<String> {
    // "0.25, or \boxed{25}\%" is one value.
    let is_percent = ["%", r"\%", "percent"].iter().any(|mark| tail.trim_start().starts_with(mark));
    if is_percent || !(is_adjacent || offers_another(lead)) {
        return None;
    }
    let lead = lead.rsplit("<answer>").next()?;
    let mut spans = prose::expressions(lead);
    let name = spans.pop_if(|last| lead[last.place.clone()].ends_with('='));
    let rival = spans.last()?;
    let end = name.as_ref().map_or(lead.len(), |name| name.place.start);
    let has_name = name.is_none_or(|name| {
        rival.text.split_once('=').is_none_or(|(own, _)| own.trim() == name.text)
            && name.text.len() == 1
    });
    let (gap, value) = (&lead[rival.place.end..end], value(rival));
    // "88/5 = 17.6, or \boxed{18} buses" rounds its working.
    let is_working =
        gap.replace(' ', "") == ",or" && lead.contains('=') && value.contains(['.', '^']);
    (is_adjacent || (has_name && !is_working && is_hedge(gap, words(tail).next()))).then_some(value)
}

/// The A of "A or \boxed{B}", and the "no" of "\boxed{Yes} or no".
fn rival_option(lead: &str, content: &str, tail: &str) -> Option<String> {
    let own = words(content).next_back().filter(|_| !content.contains(char::is_numeric))?;
    let kind =
        ["A B C D E", "yes no", "true false"].into_iter().find(|kind| is_among(kind, own))?;
    let beside = |side: &mut dyn Iterator<Item = &str>| {
        side.next().filter(|word| word.eq_ignore_ascii_case("or"))?;
        side.next().filter(|word| *word != "a" && is_among(kind, word)).map(String::from)
    };
    beside(&mut words(lead).rev()).or_else(|| beside(&mut words(tail)))
}

/// The 17 of "\boxed{18} or 17".
fn rival_after(tail: &str) -> Option<String> {
    let spans = offers_another(tail).then(|| prose::expressions(tail))?;
    let rival = spans.first()?;
    let unit = words(&tail[rival.place.end..]).next();
    is_hedge(&tail[..rival.place.start], unit).then(|| value(rival))
}
