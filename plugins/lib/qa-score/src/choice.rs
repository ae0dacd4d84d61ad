//! Multiple choice.

use crate::overlap::{score, to_ascii_punctuation, words};

/// One option of a question.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// Such as `B`.
    pub label: String,
    /// Empty if the options only stand in the question.
    pub text: String,
}

const LEADS: [&str; 7] = ["it is ", "it's ", "the ", "correct ", "option ", "choice ", "is "];
const HEDGES: [&str; 14] = [
    "or",
    "and",
    "maybe",
    "perhaps",
    "possibly",
    "either",
    "not",
    "isn't",
    "wrong",
    "incorrect",
    "wait",
    "no",
    "actually",
    "but",
];

/// After "A", these make it a label and no article.
const MODALS: [&str; 7] = ["also", "might", "could", "would", "seems", "works", "fits"];

/// The index of the one option that an answer names, by its label, its text or both.
pub fn chosen(answer: &str, choices: &[Choice]) -> Option<usize> {
    let answer: String = answer.chars().map(to_ascii_punctuation).collect();
    let answer = answer.trim_matches(|c: char| c.is_whitespace() || "*`$\"".contains(c));
    let only = |fits: &dyn Fn(&Choice) -> bool| {
        let mut places = (0..choices.len()).filter(|&at| fits(&choices[at]));
        places.next().filter(|_| places.next().is_none())
    };
    let mut rest = answer;
    for lead in LEADS {
        rest = rest
            .split_at_checked(lead.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(lead))
            .map_or(rest, |(_, rest)| rest);
    }
    let rest = rest.trim_start_matches(['(', '[', '*']);
    let (label, after) =
        rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
    let labelled = only(&|choice| choice.label.eq_ignore_ascii_case(label));
    if labelled.is_some() && !after.contains(char::is_alphanumeric) {
        return labelled;
    }
    // Options such as `-1` and `1` differ only in their punctuation.
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let by_text = |text: &str| {
        let bare = |text: &str| -> String {
            text.trim()
                .trim_end_matches('.')
                .to_lowercase()
                .chars()
                .map(to_ascii_punctuation)
                .collect()
        };
        let (plain, is_loose) = (bare(text), !has_digit(text) && words(text).len() < 200);
        only(&|choice| !plain.is_empty() && bare(&choice.text) == plain)
            .or_else(|| only(&|choice| is_loose && score(text, &[&choice.text]).exact))
    };
    if let Some(place) = by_text(answer) {
        return Some(place);
    }
    let Some(place) = labelled else {
        return named_option(answer).and_then(|label| only(&|choice| choice.label == label));
    };
    let comment = after.trim_start_matches([')', ']', '.', ':', '*', ',', ' ']);
    if let Some(named) =
        by_text(comment).or_else(|| by_text(comment.trim_start_matches(['-', ' '])))
    {
        return (named == place).then_some(place);
    }
    // The "A" of "A dog" is not a label.
    let is_marked = after.starts_with([')', ']', '.', ':', '*', ','])
        || ["because", "since", "is correct"].iter().any(|word| comment.starts_with(word));
    let parts = parts(comment);
    let is_label = |part: &str| {
        let is_own = |choice: &Choice| {
            choice.label == part || part != "a" && choice.label.eq_ignore_ascii_case(part)
        };
        choices.iter().position(is_own).is_some_and(|at| at != place)
    };
    let only_denies = matches!(parts[..], ["not", other] if is_label(other));
    let opens_with_article = after.starts_with('.')
        && comment.starts_with("A ")
        && parts
            .get(1)
            .is_some_and(|next| next.len() > 3 && !is_hedge(next) && !MODALS.contains(next));
    let names_other = parts.iter().skip(opens_with_article.into()).any(|part| is_label(part));
    let is_hedged = parts.first().is_some_and(|first| is_hedge(first));
    (is_marked && (only_denies || !is_hedged && !names_other)).then_some(place)
}

fn parts(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '\'')
        .filter(|part| !part.is_empty())
        .collect()
}

fn is_hedge(word: &str) -> bool {
    HEDGES.contains(&word.to_lowercase().as_str())
}

/// The label of "So option B is correct", in a sentence with no other label and no doubt.
fn named_option(sentence: &str) -> Option<&str> {
    let parts = parts(sentence);
    let is_label = |part: &&str| part.len() == 1 && *part != "a" && *part != "I";
    let at = parts.iter().position(is_label)?;
    let is_option =
        |word: &&str| ["option", "choice"].iter().any(|it| it.eq_ignore_ascii_case(word));
    let is_clear = parts[at.saturating_sub(2)..at].iter().any(is_option)
        && parts.iter().any(|word| ["correct", "right", "best"].contains(word))
        && !parts[at + 1..].iter().any(is_label)
        && !parts.iter().any(|word| is_hedge(word))
        && !sentence.contains('?');
    is_clear.then_some(parts[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choices(texts: [&str; 4]) -> Vec<Choice> {
        ('A'..)
            .zip(texts)
            .map(|(label, text)| Choice { label: label.into(), text: text.into() })
            .collect()
    }

    #[test]
    fn an_option_is_named_by_its_label_or_its_text() {
        let choices = choices(["Greece", "France", "A dog", "Both A and B"]);
        for answer in [
            "B",
            "(b)",
            "**B.**",
            "Option B",
            "B) France",
            "B - France",
            "It is France.",
            "B, because it is west",
            "Therefore, option B is correct.",
            "So the best option is (B).",
            "B, not A.",
            "B. A country in the west.",
        ] {
            assert_eq!(chosen(answer, &choices), Some(1), "{answer:?}");
        }
        assert_eq!(
            (chosen("A dog", &choices), chosen("D. Both A and B", &choices)),
            (Some(2), Some(3))
        );
        for answer in [
            "",
            "E",
            "B or C",
            "B, C",
            "b, a or c",
            "A B C D",
            "BC",
            "B) Greece",
            "A cat",
            "not B",
            "B. Or Greece",
            "B. Isn’t it?",
            "Cuba",
            "B. Wait, no, Greece.",
            "B. A might be too.",
            "So option B is not correct.",
            "So option B or C is correct.",
        ] {
            assert_eq!(chosen(answer, &choices), None, "{answer:?}");
        }
    }

    #[test]
    fn numbers_keep_their_signs_and_points() {
        let choices = choices(["-1", "1", "1.5", "20"]);
        let found = ["-1", "1", "1.5", "15", "-20", "A. -1", "B. -1"]
            .map(|answer| chosen(answer, &choices));
        assert_eq!(found, [Some(0), Some(1), Some(2), None, None, Some(0), None]);
    }
}
