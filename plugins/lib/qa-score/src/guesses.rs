//! Tells a list of guesses from one answer. F1 alone would pay for listing the likely ones.

use crate::overlap::{score, words};

/// These offer a choice.
const CHOICES: [&str; 11] = [
    " or ",
    " maybe ",
    " perhaps ",
    " possibly ",
    " alternatively ",
    "\n",
    ";",
    "/ ",
    " /",
    "|",
    "? ",
];
/// These may also add to an answer, as in "Paris, France".
const CONJUNCTIONS: [&str; 5] = [",", " and ", "&", " - ", ". "];

/// The best F1 over the gold answers, counting 0 where `answer` is a list of guesses.
pub fn credit(answer: &str, golds: &[impl AsRef<str>]) -> f64 {
    let offered = items(answer);
    let f1 = |gold: &str| match score(answer, &[gold]) {
        found if !found.exact && is_guessing(&offered, gold) => 0.0,
        found => found.f1,
    };
    golds.iter().map(|gold| f1(gold.as_ref())).fold(0.0, f64::max)
}

/// Two items joined by a comma or "and" score only if the first matches, so a second guess gains
/// nothing.
fn is_guessing(offered: &Items, gold: &str) -> bool {
    let (wanted, own) = (words(gold), items(gold));
    let is_foreign = |item: &Vec<String>| !item.iter().any(|word| wanted.contains(word));
    match offered.words.len().saturating_sub(own.words.len()) {
        0 if offered.choices <= own.choices => false,
        1 if offered.choices <= own.choices => is_foreign(&offered.words[0]),
        _ => offered.words.iter().any(is_foreign),
    }
}

struct Items {
    words: Vec<Vec<String>>,
    /// How many of their separators offer a choice.
    choices: usize,
}

fn items(text: &str) -> Items {
    let text = text.to_lowercase().replace('(', " ").replace('\r', "");
    let filled = |part: &&str| part.contains(char::is_alphanumeric);
    let choices = Vec::from_iter(split(&text, &CHOICES).into_iter().filter(filled));
    let all = choices.iter().flat_map(|choice| split(choice, &CONJUNCTIONS)).filter(filled);
    Items { words: all.map(words).collect(), choices: choices.len().saturating_sub(1) }
}

/// Whether the mark between `before` and `after` is part of a number, a date or an abbreviation.
fn is_inner_mark(before: &str, mark: &str, after: &str) -> bool {
    let word = before.rsplit([' ', ',']).next().unwrap_or_default();
    let is_digit = |c: char| c.is_ascii_digit();
    let is_day = word.starts_with(is_digit) && word.matches(is_digit).count() <= 2;
    let is_year = after.trim_start().bytes().take_while(u8::is_ascii_digit).count() == 4;
    match mark {
        "," if word.ends_with("day") || (is_day && is_year) => true,
        "," => before.ends_with(is_digit) && after.starts_with(is_digit),
        _ => mark == ". " && word.len() <= 4,
    }
}

fn split<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let mut parts = vec![text];
    for separator in separators {
        let cut = |part: &'a str| {
            let is_end =
                |&at: &usize| !is_inner_mark(&part[..at], separator, &part[at + separator.len()..]);
            let ends = part.match_indices(separator).map(|(at, _)| at).filter(is_end);
            let mut start = 0;
            Vec::from_iter(
                ends.chain([part.len()])
                    .map(|end| &part[std::mem::replace(&mut start, end + separator.len())..end]),
            )
        };
        parts = parts.into_iter().flat_map(cut).collect();
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::credit;

    #[test]
    fn a_list_of_guesses_earns_nothing_and_one_answer_its_f1() {
        for (answer, gold, earned) in [
            ("Paris or Rome", "Paris", 0.0),
            ("Paris (maybe Rome)", "Paris", 0.0),
            ("Paris/Rome", "Paris", 0.0),
            ("Paris, Rome, Oslo", "Paris", 0.0),
            ("- Paris\n- Rome", "Paris", 0.0),
            ("Rome and Paris", "Paris", 0.0),
            ("1989 or 1990", "1990", 0.0),
            ("salt or sugar", "salt and pepper", 0.0),
            ("London. Paris. Berlin.", "Paris", 0.0),
            ("London - Paris - Berlin", "Paris", 0.0),
            ("London? Paris?", "Paris", 0.0),
            ("1968, 1969", "1969", 0.0),
            ("Sunday, July 20, 1969", "1969", 0.4),
            ("100 km/h", "100", 2.0 / 3.0),
            ("Dr. King", "King", 2.0 / 3.0),
            ("Paris, France", "Paris", 2.0 / 3.0),
            ("about 1,000,000", "1,000,000", 2.0 / 3.0),
            ("red, green and pink", "red, green and blue", 0.75),
            ("Dead or Alive", "Dead or Alive", 1.0),
            ("AC/DC band", "AC/DC", 2.0 / 3.0),
        ] {
            assert_eq!(credit(answer, &[gold]), earned, "{answer}");
        }
    }
}
