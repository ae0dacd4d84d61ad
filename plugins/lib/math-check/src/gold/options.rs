//! Options that stand in the problem, so that a letter and its value are the same answer.

use std::ops::Range;

use roundpen_reply::last_bytes;

use super::Gold;
use crate::expr::Expr;
use crate::find::Answer;
use crate::lex::{Notation, Token, tokens};

const MAX_PROBLEM_BYTES: usize = 4096;
const LETTERS: &str = "ABCDEFGHIJ";

/// The options' values, and the index of the right one.
#[derive(Clone, Debug)]
pub struct Options {
    values: Vec<Gold>,
    right: usize,
}

/// Where `(B)`, `B)`, `B.` or `B:` stands around the letter at `at`, and the mark that ends it.
fn marker(text: &str, at: usize) -> Option<(Range<usize>, char)> {
    let (before, after) = (&text[..at], &text[at + 1..]);
    let after = after.trim_start_matches(['}', '$', '*']);
    let after = after.strip_prefix(r"\)").unwrap_or(after);
    let close = after.chars().next().filter(|it| ")）].．:：、".contains(*it))?;
    let end = text.len() - after.len() + close.len_utf8();
    let is_command = |text: &str| text.trim_end_matches(char::is_alphabetic).ends_with('\\');
    let unstyled = before.strip_suffix('{').map(|it| it.trim_end_matches(char::is_alphabetic));
    let unstyled = unstyled.and_then(|it| it.strip_suffix('\\')).unwrap_or(before);
    let (outside, is_bracketed) = match unstyled.strip_suffix(['(', '（', '[']) {
        Some(outside) => (outside.strip_suffix('\\').unwrap_or(outside), true),
        None => (before, false),
    };
    // As in `P(A)`, `x_A.` and `2A.`.
    let is_attached = outside.ends_with(|c: char| {
        c.is_ascii_alphabetic() || "_^\\".contains(c) || (c.is_ascii_digit() && !is_bracketed)
    });
    (!is_attached || is_bracketed && is_command(outside)).then_some((outside.len()..end, close))
}

/// The text between two markers, without what belongs to them.
fn value(between: &str) -> String {
    let (mut value, mut open) = (String::new(), Vec::new());
    for next in between.chars() {
        match next {
            '$' if !value.ends_with('\\') => continue,
            '{' => open.push(value.len()),
            '}' if open.pop().is_none() => continue,
            _ => {}
        }
        value.push(next);
    }
    if let Some(&brace) = open.first() {
        value.truncate(value[..brace].trim_end_matches(char::is_alphabetic).len());
    }
    let value = value.trim_end_matches(['\\', '*', ' ', '\n', '\r', '\t', '-', '&']);
    value.trim_start_matches(['*', ':', ' ']).into()
}

/// The last option ends with its line, or where an instruction starts.
fn last_value(rest: &str) -> &str {
    let line = rest.trim_start().lines().next().unwrap_or_default();
    let starts_sentence = |&(at, _): &(usize, &str)| {
        let (before, after) = line.split_at(at);
        let mut letters = after[1..].chars();
        before.contains(char::is_alphanumeric)
            && letters.next().is_some_and(char::is_uppercase)
            && letters.next().is_some_and(char::is_lowercase)
            && after.split_whitespace().nth(3).is_some()
    };
    line.match_indices(' ').find(starts_sentence).map_or(line, |(at, _)| &line[..at])
}

/// The values after the last run of markers in the order of `letters`.
fn values(problem: &str, letters: &str) -> Option<Vec<String>> {
    let markers =
        |letter: char| problem.match_indices(letter).filter_map(|(at, _)| marker(problem, at));
    let firsts = Vec::from_iter(markers(letters.chars().next()?));
    firsts.into_iter().rev().take(8).find_map(|(first, close)| {
        let mut places = vec![first];
        for letter in letters.chars().skip(1) {
            let end = places.last()?.end;
            let Some((place, _)) = markers(letter).find(|it| it.0.start >= end && it.1 == close)
            else {
                break;
            };
            places.push(place);
        }
        let inner = places.windows(2).map(|pair| &problem[pair[0].end..pair[1].start]);
        let all = inner.chain([last_value(&problem[places.last()?.end..])]);
        (places.len() >= 3 || (places.len() == 2 && close == ')')).then(|| all.map(value).collect())
    })
}

fn is_empty(text: &str) -> bool {
    tokens(text, Notation::Usual).iter().all(|it| matches!(it, Token::Mark('{' | '}')))
}

/// The index of the letter in `C`, `\textbf{(C)}\ 42` or `42 (C)`, and the value beside it.
fn lettered(text: &str) -> Option<(usize, String)> {
    let index = |letter: char| LETTERS.find(letter.to_ascii_uppercase());
    let is_in_command =
        |at: usize| text[..at].trim_end_matches(char::is_alphabetic).ends_with('\\');
    let mut letters =
        text.char_indices().filter(|&(at, it)| it.is_ascii_alphabetic() && !is_in_command(at));
    let (first, last) = (letters.next()?, letters.next_back());
    let (before, after) = (&text[..first.0], &text[first.0 + 1..]);
    let is_bare = last.is_none() && !text.contains(|c: char| c.is_ascii_digit());
    if is_bare && matches!(Gold::of(text).ok()?.value, Some(Expr::Symbol(name)) if name.len() == 1)
    {
        return (first.1.is_uppercase() || before.contains('(') || after.contains(')'))
            .then_some((index(first.1)?, String::new()));
    }
    [Some(first), last].into_iter().flatten().find_map(|(at, letter)| {
        let (place, _) = marker(text, at).filter(|_| letter.is_uppercase())?;
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let beside = match (is_empty(before), is_empty(after)) {
            (true, _) => after,
            (_, true) if text[place].starts_with('(') => before,
            _ => return None,
        };
        Some((index(letter)?, value(beside)))
    })
}

impl Gold {
    /// Lets an option's letter stand for its value and the other way round, if `problem` lists options
    /// of which this is one.
    pub fn with_options_of(mut self, problem: &str) -> Self {
        self.options = self.options_in(last_bytes(problem, MAX_PROBLEM_BYTES));
        self
    }

    fn options_in(&self, problem: &str) -> Option<Options> {
        // A problem's parts have small letters too, so those count only if the gold answer is a letter.
        let bare = self.text.trim_matches(['$', '(', ')']);
        let is_letter = bare.len() == 1 && LETTERS.contains(&bare.to_uppercase());
        let small = || is_letter.then(|| values(problem, &LETTERS.to_lowercase()))?;
        let texts = values(problem, LETTERS).or_else(small)?;
        let values: Vec<_> =
            texts.iter().map(|text| Self::of_option(text)).collect::<Option<_>>()?;
        // Where the options are points such as B, a letter is ambiguous.
        let is_other_letter = |(at, text): (usize, &String)| {
            lettered(text)
                .is_some_and(|(own, rest)| own != at && own < texts.len() && rest.trim().is_empty())
        };
        if texts.iter().enumerate().any(is_other_letter) {
            return None;
        }
        let own = Answer::new(&self.text);
        let by_value = || {
            let mut equal =
                (0..values.len()).filter(|&at| values[at].has_value_of(&own) == Ok(true));
            equal.next().filter(|_| equal.next().is_none())
        };
        let by_letter =
            |text: &str| lettered(text).map(|(at, _)| at).filter(|&at| at < values.len());
        let right =
            by_letter(&self.text).or_else(by_value).or_else(|| by_letter(&bare.to_uppercase()))?;
        Some(Options { values, right })
    }

    /// An option that is a sentence is compared as text.
    fn of_option(text: &str) -> Option<Self> {
        let mut option = Self::of(text).ok()?;
        if option.is_sentence() {
            option.value = None;
        }
        Some(option)
    }
}

impl Options {
    /// Whether an answer names the right option and no other. `None` if the options do not tell.
    pub fn judge(&self, answer: &Answer) -> Option<bool> {
        let is = |at: usize, answer: &Answer| self.values[at].has_value_of(answer) == Ok(true);
        let is_other =
            |answer: &Answer| (0..self.values.len()).any(|at| at != self.right && is(at, answer));
        let text = ["Option ", "option ", "Choice "]
            .iter()
            .fold(answer.text().to_owned(), |text, it| text.replace(it, ""));
        // Two boxes, of which one has the value and one its letter.
        let is_letter = |text: &str| {
            lettered(text).is_some_and(|(at, rest)| at == self.right && is_empty(&rest))
        };
        let restates = |letter, value| is_letter(letter) && is(self.right, &Answer::new(value));
        if text.split_once(", ").is_some_and(|(a, b)| restates(a, b) || restates(b, a)) {
            return Some(true);
        }
        match lettered(&text).filter(|(at, _)| *at < self.values.len()) {
            Some((at, _)) if at != self.right => Some(false),
            Some((_, beside)) if is_empty(&beside) => Some(true),
            Some((_, beside)) => {
                let beside = Answer::new(&beside);
                if is(self.right, &beside) {
                    Some(true)
                } else {
                    is_other(&beside).then_some(false)
                }
            }
            None => (is(self.right, answer) && !is_other(answer)).then_some(true),
        }
    }
}
