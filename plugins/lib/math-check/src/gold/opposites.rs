//! Words beside a value that the comparison drops, although they can make it another answer.

use crate::is_among;

/// The members of a group exclude each other. Each lists its spellings.
const GROUPS: &[&[&str]] = &[
    &[
        "increase increased rise more higher up",
        "decrease decreased drop fall less fewer lower down",
    ],
    &["profit gain", "loss"],
    &["north", "south", "east", "west", "northeast", "northwest", "southeast", "southwest"],
    &["clockwise", "counterclockwise anticlockwise"],
    &["bc bce", "ad ce"],
    &["before earlier", "after later"],
    &["faster", "slower"],
    &["older", "younger"],
    &[
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ],
];

/// Whether both sides name members of one group, and share none.
pub fn differ(gold: &str, answer: &str, words_after: &str) -> bool {
    // Most gold answers are bare values.
    if !gold.contains(r"\text") && !gold.contains(r"\mbox") && !gold.contains(' ') {
        return false;
    }
    let of_gold = Vec::from_iter(words(gold));
    GROUPS.iter().any(|group| {
        let wanted = members(group, of_gold.iter().copied());
        let given = || members(group, words(answer).chain(words(words_after).take(2)));
        wanted != 0 && given() != 0 && wanted & given() == 0
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |word: &&str| word.len() > 2 || matches!(*word, "BC" | "AD" | "CE" | "up");
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(is_word)
}

/// A bit for each member that is named.
fn members<'a>(group: &[&str], words: impl Iterator<Item = &'a str>) -> u16 {
    let places = words.filter_map(|word| group.iter().position(|member| is_among(member, word)));
    places.fold(0, |bits, at| bits | 1 << at)
}
