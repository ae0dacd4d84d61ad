//! Reads a gold answer.

mod check;
mod clock;
mod copied;
mod interval;
mod opposites;
mod options;
mod quantifier;
mod sentence;

use std::fmt;

pub use check::Verdict;

use crate::expr::Expr;
use crate::find;
use crate::lex::{Notation, Token, tokens};
use crate::parse::parse;
use crate::{Error, MAX_ANSWER_BYTES};

/// A gold answer that has been read.
#[derive(Clone, Debug)]
pub struct Gold {
    text: String,
    tokens: Vec<Token>,
    /// Without one, only the same text is right.
    value: Option<Expr>,
    /// What followed the formula, and is not among its tokens.
    quantifier: Option<quantifier::Quantifier>,
    options: Option<options::Options>,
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
    /// It is a sentence, of which a reply could only repeat a fragment.
    Sentence,
    /// It is a word such as "proof", which stands where a set has no answer.
    Placeholder,
    /// It passes a limit of length or depth.
    TooLarge,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "is empty",
            Self::Unbalanced => "has braces that do not match",
            Self::NoAnswer => r"is a text without a final answer; put that in \boxed{}",
            Self::Sentence => r"is a sentence; give only its value, or put that in \boxed{}",
            Self::Placeholder => "marks a problem without a short answer; leave such rows out",
            Self::TooLarge => "is too long or too deeply nested",
        })
    }
}

impl std::error::Error for Unreadable {}

/// A gold answer of more words than this is no phrase to repeat.
const MAX_WORDS: usize = 12;

impl Gold {
    /// Reads a value, with or without `$…$`, or a whole solution.
    pub fn read(text: &str) -> Result<Self, Unreadable> {
        let text = text.trim();
        if !text.contains(|c: char| c.is_alphabetic() || c == '#') {
            return Self::of(text);
        }
        let answer = match (find::in_solution(text), find::has_box(text)) {
            (None, true) => return Err(Self::of(text).err().unwrap_or(Unreadable::Empty)),
            (None, false) => sentence::calculated(text),
            (_, false) if sentence::is_stated_as_sentence(text) => {
                return Err(Unreadable::Sentence);
            }
            (marked, _) => marked,
        };
        let text = answer.as_deref().unwrap_or(text);
        let is_word =
            |word: &&str| word.len() > 1 && word.bytes().all(|it| it.is_ascii_alphabetic());
        let words =
            text.split_whitespace().filter(is_word).filter(|it| !matches!(*it, "and" | "or"));
        // As in "$f(x) = ax$, where $a$ is any integer".
        let has_condition =
            !find::starts_as_prose(text) && (text.contains("where") || text.contains(" for "));
        if words.count() > MAX_WORDS && !has_condition {
            return Err(Unreadable::NoAnswer);
        }
        match Self::of(text)? {
            _ if sentence::is_placeholder(text) => Err(Unreadable::Placeholder),
            gold if gold.is_sentence() => Err(Unreadable::Sentence),
            gold => Ok(gold),
        }
    }

    fn is_sentence(&self) -> bool {
        let is_name = matches!(self.value.as_ref().map(Expr::without_unit), Some(Expr::Symbol(_)));
        self.quantifier.is_none() && sentence::is_sentence(&self.text, is_name)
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
        let written = tokens(text, Notation::Usual);
        let (tokens, quantifier) = quantifier::split(&written);
        let value = match parse(tokens) {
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
        Ok(Self {
            text: text.trim().into(),
            tokens: tokens.into(),
            value,
            quantifier,
            options: None,
        })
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
