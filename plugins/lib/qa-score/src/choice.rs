//! Multiple choice.

use crate::overlap::{score, typed, words};

/// One option of a question.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// Such as `B`.
    pub label: String,
    /// Empty if the options only stand in the question.
    pub text: String,
}

const LEADS: [&str; 7] = ["it is ", "it's ", "the ", "correct ", "option ", "choice ", "is "];
const HEDGES: [&str; 10] =
    ["or", "and", "maybe", "perhaps", "possibly", "either", "not", "isn't", "wrong", "incorrect"];

/// The place of the one option that an answer names, by its label, its text or both.
pub fn chosen(answer: &str, choices: &[Choice]) -> Option<usize> {
    let answer: String = answer.chars().map(typed).collect();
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
            text.trim().trim_end_matches('.').to_lowercase().chars().map(typed).collect()
        };
        let (plain, is_loose) = (bare(text), !has_digit(text) && words(text).len() < 200);
        only(&|choice| !plain.is_empty() && bare(&choice.text) == plain)
            .or_else(|| only(&|choice| is_loose && score(text, &[&choice.text]).exact))
    };
    if let Some(place) = by_text(answer) {
        return Some(place);
    }
    let place = labelled?;
    let comment = after.trim_start_matches([')', ']', '.', ':', '*', ',', ' ']);
    if let Some(named) =
        by_text(comment).or_else(|| by_text(comment.trim_start_matches(['-', ' '])))
    {
        return (named == place).then_some(place);
    }
    // The "A" of "A dog" is no label.
    let is_marked = after.starts_with([')', ']', '.', ':', '*', ','])
        || ["because", "since", "is correct"].iter().any(|word| comment.starts_with(word));
    let parts = || {
        comment.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|part| !part.is_empty())
    };
    let is_other = |part: &str| {
        choices.iter().enumerate().any(|(at, choice)| {
            at != place
                && (choice.label == part || part != "a" && choice.label.eq_ignore_ascii_case(part))
        })
    };
    let is_hedged =
        parts().next().is_some_and(|first| HEDGES.contains(&first.to_lowercase().as_str()));
    (is_marked && !is_hedged && !parts().any(is_other)).then_some(place)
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
