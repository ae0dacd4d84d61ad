//! The words between two values that make them alternative guesses, or items of one list.

use super::{mentions, words};
use crate::{is_among, unit};

/// Words that offer a further guess.
pub const HEDGES: &[&str] = &[
    "or",
    "maybe",
    "perhaps",
    "possibly",
    "alternatively",
    "either",
    "might",
    "could",
    "probably",
];
const FILLERS: &str = "and it is s be also else even rather but the answer so just equal";

pub fn offers_another(gap: &str) -> bool {
    mentions(gap, HEDGES) || mentions(gap, &["lor", "vee"]) || gap.contains(['或', '∨'])
}

/// Whether two answers with this text between them are parts of one list.
pub fn joins(gap: &str) -> bool {
    let length = gap.chars().take(70).count();
    length < 10
        || (length < 70
            && (gap.contains([',', ';']) || mentions(gap, &["and"]) || mentions(gap, HEDGES)))
}

fn is_filler(word: &str) -> bool {
    offers_another(word) || is_among(FILLERS, word)
}

/// Whether only a hedge stands between two values, after any unit of the first.
pub fn is_all_of(gap: &str) -> bool {
    let rest = gap.trim_start_matches([' ', '*']);
    let own_unit = words(rest).next().filter(|word| rest.starts_with(word) && !is_filler(word));
    let is_one_sentence =
        !gap.contains(['.', '\n']) || mentions(gap, &["or", "maybe", "alternatively"]);
    offers_another(gap)
        && words(gap).skip(own_unit.iter().count()).all(is_filler)
        && is_one_sentence
}

/// Whether a hedge is next to either value. The "or" in "3 like tea or coffee, and 18" is not.
pub fn is_in(gap: &str) -> bool {
    let follows_first =
        || words(gap).take(2).any(|word| is_among("or maybe perhaps alternatively", word));
    gap.contains(['或', '∨'])
        || words(gap).rev().take_while(|word| is_filler(word)).any(offers_another)
        || follows_first()
}

/// The known unit of a value that `rest` follows.
pub fn known_unit(value: &str, rest: &str) -> Option<String> {
    if value.trim_start_matches('\\').starts_with('$') {
        return unit::name("$");
    } else if value.contains(r"\circ") || value.contains('°') {
        return unit::name("deg");
    }
    unit_word(value, rest).and_then(unit::name)
}

/// Like [`known_unit`], but falls back on a plural noun, as in "18 eggs".
pub fn any_unit(value: &str, rest: &str) -> Option<String> {
    let is_plural = |word: &&str| word.len() > 3 && word.ends_with('s') || *word == "dozen";
    known_unit(value, rest).or_else(|| unit_word(value, rest).filter(is_plural).map(String::from))
}

fn unit_word<'a>(value: &'a str, rest: &'a str) -> Option<&'a str> {
    let rest = rest.trim_start_matches([' ', '*']);
    let inside = value.rsplit_once(r"\text").and_then(|(_, text)| words(text).next_back());
    (inside.or_else(|| words(rest).next().filter(|word| rest.starts_with(word))))
        .filter(|word| !is_filler(word) && !is_among("in unless works seems fits", word))
}

/// Whether values in these units are one amount said twice, as "120 minutes, or 2 hours" is.
pub fn restates(own: &Option<String>, other: &Option<String>) -> bool {
    own.is_some() && other.is_some() && own != other
}
