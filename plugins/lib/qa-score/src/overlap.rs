//! Exact match and F1, as SQuAD defines them.

use std::collections::BTreeMap;

const ARTICLES: [&str; 3] = ["a", "an", "the"];

/// What may stand before an answer, without its punctuation.
const OPENERS: &[&str] = &[
    "it is",
    "it was",
    "its",
    "they are",
    "they were",
    "that is",
    "that was",
    "this is",
    "he is",
    "he was",
    "she is",
    "she was",
    "answer is",
    "answer",
    "in",
    "on",
    "at",
    "by",
    "from",
    "to",
    "of",
    "for",
    "with",
    "during",
];
/// The most leading openers that are skipped.
const MAX_OPENERS: usize = 3;

/// Gold answers that say that there is none, without their punctuation.
const UNANSWERABLE: &[&str] = &[
    "unanswerable",
    "not answerable",
    "no answer",
    "noanswer",
    "cannotanswer",
    "cannot answer",
    "cannot be answered",
    "cannot be determined",
    "unknown",
    "none",
    "null",
    "not applicable",
    "not available",
    "not enough information",
];

/// How an answer compares with the nearest gold answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// They have the same words in the same order.
    pub exact: bool,
    /// The harmonic mean of the shares of their words that they have in common.
    pub f1: f64,
}

/// Maps typographic and full-width punctuation to ASCII.
pub(crate) fn to_ascii_punctuation(mark: char) -> char {
    match mark {
        '‘' | '’' | '‚' | 'ʼ' | '´' | '′' => '\'',
        '“' | '”' | '„' | '«' | '»' | '″' => '"',
        '‐'..='―' | '−' => '-',
        '…' | '。' => '.',
        '！'..='～' => char::from((mark as u32 - '！' as u32) as u8 + b'!'),
        _ => mark,
    }
}

/// The truth value of yes, no, true or false.
fn verdict(word: &str) -> Option<bool> {
    match word {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}

/// The words in lower case, without punctuation and articles.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut words = words_with_articles(text);
    words.retain(|word| !ARTICLES.contains(&word.as_str()));
    words
}

fn words_with_articles(text: &str) -> Vec<String> {
    let lower = text.to_lowercase();
    let marks = Vec::from_iter(
        [' '].into_iter().chain(lower.chars().map(to_ascii_punctuation)).chain([' ']),
    );
    // SQuAD's script drops these too, so that 3.5 equals 35 there.
    let is_kept = |around: &&[char]| match **around {
        [before, '-' | '.' | '/' | ':', '0'..='9'] if before.is_ascii_digit() => true,
        [' ', '-', '0'..='9'] => true,
        _ => !around[1].is_ascii_punctuation(),
    };
    let plain: String = marks.windows(3).filter(is_kept).map(|around| around[1]).collect();
    plain.split_whitespace().map(String::from).collect()
}

/// Whether the whole of a text says that the question has no answer.
pub fn is_unanswerable(text: &str) -> bool {
    // Without its slash, that would be sodium.
    text.trim().trim_end_matches('.').eq_ignore_ascii_case("n/a")
        || UNANSWERABLE.contains(&words_with_articles(text).join(" ").as_str())
}

/// The best over the gold answers. Openers such as "it is" are dropped where that helps.
pub fn score(answer: &str, golds: &[impl AsRef<str>]) -> Score {
    let given = words(answer);
    let mut readings = vec![&given[..]];
    while readings.len() <= MAX_OPENERS
        && let Some(rest) = without_opener(readings[readings.len() - 1])
    {
        readings.push(rest);
    }
    let mut best = Score::default();
    for gold in golds {
        let wanted = words(gold.as_ref());
        // Nothing is left of "A" or "The The", and that must not equal an empty answer.
        if wanted.is_empty() && is_same_text(answer, gold.as_ref()) {
            return Score { exact: true, f1: 1.0 };
        }
        // "Yes or no" would always earn a half.
        let truth = if let [only] = &wanted[..] { verdict(only) } else { None };
        let is_hedged =
            truth.is_some_and(|truth| given.iter().any(|word| verdict(word) == Some(!truth)));
        for reading in readings.iter().filter(|_| !wanted.is_empty() && !is_hedged) {
            best = Score {
                exact: best.exact || **reading == wanted,
                f1: best.f1.max(f1(reading, &wanted)),
            };
        }
    }
    best
}

fn is_same_text(answer: &str, gold: &str) -> bool {
    let wanted = words_with_articles(gold);
    if wanted.is_empty() {
        !gold.trim().is_empty() && answer.trim() == gold.trim()
    } else {
        words_with_articles(answer) == wanted
    }
}

fn without_opener(words: &[String]) -> Option<&[String]> {
    OPENERS.iter().find_map(|opener| {
        let (start, rest) = words.split_at_checked(opener.split(' ').count())?;
        start.iter().eq(opener.split(' ')).then_some(rest)
    })
}

fn f1(given: &[String], wanted: &[String]) -> f64 {
    let mut left = BTreeMap::new();
    for word in wanted {
        *left.entry(word).or_insert(0usize) += 1;
    }
    let mut shared = 0;
    for word in given {
        if let Some(count @ 1..) = left.get_mut(word) {
            *count -= 1;
            shared += 1;
        }
    }
    2.0 * f64::from(shared) / (given.len() + wanted.len()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_compared_as_multisets() {
        let table = [
            ("The U.S. Navy!", "us navy", true, 1.0),
            ("It is in France.", "France", true, 1.0),
            ("In the Heights", "In the Heights", true, 1.0),
            ("Greece", "France", false, 0.0),
            ("York New", "New York", false, 1.0),
            ("york york york", "New York", false, 0.4),
            ("Rome, Oslo, Paris or Bern", "Paris", false, 1.0 / 3.0),
            ("Yes, they were", "yes", false, 0.5),
            ("yes or no", "yes", false, 0.0),
            ("true or false", "true", false, 0.0),
            ("Yes, it is false", "yes", false, 0.0),
            ("“Hell’s Kitchen”", "Hell's Kitchen", true, 1.0),
            ("1914-18", "1914–18", true, 1.0),
            ("35", "3.5", false, 0.0),
            ("-5", "5", false, 0.0),
            ("1000.", "1,000", true, 1.0),
            ("It’s Paris", "Paris", true, 1.0),
            ("(a)", "A", true, 1.0),
            ("the", "A", false, 0.0),
            ("?", "!!!", false, 0.0),
            ("", "", false, 0.0),
        ];
        for (answer, gold, exact, f1) in table {
            assert_eq!(score(answer, &[gold]), Score { exact, f1 }, "{answer:?}");
        }
    }

    #[test]
    fn only_a_whole_text_marks_a_question_as_unanswerable() {
        assert!(["Unanswerable.", "N/A", "<No Answer>", "none"].into_iter().all(is_unanswerable));
        assert!(
            !["Tomb of the Unknown Soldier", "Na", "no", "The Unknown"]
                .into_iter()
                .any(is_unanswerable)
        );
    }
}
