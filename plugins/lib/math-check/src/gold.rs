//! Reads a gold answer.

mod check;
mod copied;
mod opposites;

use std::fmt;

pub use check::Verdict;

use crate::expr::Expr;
use crate::find;
use crate::lex::{Notation, Token, tokens};
use crate::parse::parse;
use crate::{Error, MAX_ANSWER_BYTES, Reply};

/// A gold answer that has been read.
#[derive(Clone, Debug)]
pub struct Gold {
    text: String,
    tokens: Vec<Token>,
    /// Without one, only the same text is right.
    value: Option<Expr>,
}

/// Why no answer could be checked against a gold answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Unreadable {
    /// There is nothing in it.
    Empty,
    /// Its braces do not match.
    Unbalanced,
    /// It is a text that gives no answer.
    NoAnswer,
    /// It passes a limit of length or depth.
    TooLarge,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "is empty",
            Self::Unbalanced => "has braces that do not match",
            Self::NoAnswer => r"is a text without a final answer; put that in \boxed{}",
            Self::TooLarge => "is too long or too deeply nested",
        })
    }
}

impl std::error::Error for Unreadable {}

/// A gold answer of more words than this is a solution, and no phrase to repeat.
const MAX_WORDS: usize = 12;
/// "All multiples of 3" is not a solution that ends in 3.
const DESCRIBING: [&str; 8] =
    ["all", "any", "every", "each", "no", "only", "exactly", "infinitely"];

impl Gold {
    /// Reads a value, with or without `$…$`, or a whole solution.
    pub fn read(text: &str) -> Result<Self, Unreadable> {
        let text = text.trim();
        if !text.contains(|c: char| c.is_alphabetic() || c == '#') {
            return Self::of(text);
        }
        match find::in_solution(text) {
            Some(answer) => return Self::of(&answer),
            None if find::has_box(text) => {
                return Err(Self::of(text).err().unwrap_or(Unreadable::Empty));
            }
            None => {}
        }
        let whole = Self::of(text);
        let is_value = whole.as_ref().is_ok_and(Self::is_value);
        let words = text
            .split_whitespace()
            .filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let words = words.filter(|word| !matches!(*word, "and" | "or")).count();
        let is_sentence = !is_value && words >= 2 && text.ends_with('.');
        let describes = text
            .split(' ')
            .next()
            .is_some_and(|first| DESCRIBING.iter().any(|word| word.eq_ignore_ascii_case(first)));
        let is_solution = if find::starts_as_prose(text) {
            !describes && (words > MAX_WORDS || is_sentence)
        } else {
            // As in "$f(x) = ax$, where $a$ is any integer".
            words > MAX_WORDS && !text.contains("where") && !text.contains(" for ")
        };
        if !is_solution {
            return whole;
        }
        match find::last_expression(&Reply::new(text), text) {
            Some(last) => Self::of(&last.text),
            None if words > MAX_WORDS => Err(Unreadable::NoAnswer),
            None => whole,
        }
    }

    /// The answer that has all these parts, in any order.
    pub fn all_of(mut parts: Vec<Self>) -> Result<Self, Unreadable> {
        parts.dedup_by(|a, b| a.tokens == b.tokens);
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        Self::of(
            &parts
                .iter()
                .map(|part| part.text.trim_end_matches('.'))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    fn of(text: &str) -> Result<Self, Unreadable> {
        if text.len() > MAX_ANSWER_BYTES {
            return Err(Unreadable::TooLarge);
        }
        let tokens = tokens(text, Notation::Usual);
        let value = match parse(&tokens) {
            Ok(value) => Some(value),
            Err(Error::Undefined) if !find::is_balanced(text) => {
                return Err(Unreadable::Unbalanced);
            }
            Err(Error::Undefined)
                if tokens.iter().all(
                    |token| matches!(token, Token::Mark(mark) if !"<>=≤≥".contains(*mark)),
                ) =>
            {
                return Err(Unreadable::Empty);
            }
            Err(Error::Undefined) => None,
            Err(_) => return Err(Unreadable::TooLarge),
        };
        Ok(Self { text: text.trim().into(), tokens, value })
    }

    /// The answer itself, without its solution.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it was understood as a value. If not, only the same text is right.
    pub fn is_value(&self) -> bool {
        self.value.is_some()
    }
}
