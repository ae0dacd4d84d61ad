//! The words around a value: an opener or an option's letter before it, and a unit after it.

use super::Parser;
use crate::expr::{Expr, Op};
use crate::lex::Token::{self, Command, Letter, Mark, Number, Word};
use crate::lex::{multiplier, unit};
use crate::{Stop, Work};

const OPENERS: &[&str] =
    &["the", "final", "answer", "is", "approximately", "about", "exactly", "option", "choice"];

/// After a value, these change what is claimed, so they are no unit.
const QUALIFIERS: &[&str] = &[
    "not",
    "no",
    "nor",
    "never",
    "wrong",
    "incorrect",
    "maybe",
    "perhaps",
    "possibly",
    "least",
    "most",
    "than",
    "below",
    "divided",
    "plus",
    "minus",
    "factorial",
    "if",
    "unless",
    "except",
    "half",
    "halves",
    "third",
    "thirds",
    "fourths",
    "fifths",
    "tenths",
    "hundredths",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "twenty",
    "thirty",
    "forty",
    "fifty",
    "sixty",
    "seventy",
    "eighty",
    "ninety",
    "dozen",
    "negative",
    "千",
    "百",
];

fn is_among(words: &[&str], word: &str) -> bool {
    words.iter().any(|own| own.eq_ignore_ascii_case(word))
}

/// What is left without "the answer is", a leading `=`, or the bracket of `C)`.
pub fn without_opener(mut tokens: &[Token]) -> &[Token] {
    while let [Word(word), rest @ ..] = tokens
        && is_among(OPENERS, word)
        && !rest.is_empty()
    {
        tokens = rest.strip_prefix(&[Mark(':')]).unwrap_or(rest);
    }
    match tokens {
        [Mark('≈' | '='), rest @ ..] => rest,
        [Letter(_), Mark(')')] => &tokens[..1],
        _ => tokens,
    }
}

impl Parser<'_> {
    /// The letter of `(C) 12` or `C. 12`.
    pub(super) fn option_letter(&mut self) -> Option<Expr> {
        let (letter, rest) = match self.rest {
            [Mark('('), Letter(letter), Mark(')'), rest @ ..]
            | [Letter(letter), Mark('.' | ')'), rest @ ..] => (letter, rest),
            [Letter(letter), Mark(':'), rest @ ..] if !matches!(rest, [Letter(_), ..]) => {
                (letter, rest)
            }
            _ => return None,
        };
        let has_value = matches!(
            rest,
            [Number(_) | Command(_) | Word(_) | Letter(_) | Mark('-' | '(' | '['), ..]
        );
        (('A'..='E').contains(letter) && has_value).then(|| {
            self.rest = rest;
            Expr::Symbol(letter.to_string())
        })
    }

    pub(super) fn multiplier(&mut self) -> Option<Expr> {
        let [Word(word), rest @ ..] = self.rest else { return None };
        let power = multiplier(word)?;
        self.rest = rest;
        Some(Op::Power.of([Expr::integer(10), Expr::integer(power)]))
    }

    /// Reads what follows a value. Of a unit, only the first word that is a known one is kept.
    pub(super) fn with_unit(&mut self, value: Expr) -> Work<Expr> {
        if matches!(self.rest, [Command(name), ..] if name == "pmod") {
            self.next()?;
            return Ok(Op::Unit(format!("mod {}", self.script()?)).of([value]));
        }
        let bracketed = matches!(self.rest, [Mark('('), Word(_), ..]) && self.eat("(");
        if !matches!(self.rest, [Word(_), ..]) {
            return Ok(value);
        }
        // `A \text{ also } B` and `\text{not } x` have no value for a unit to follow.
        if value.is_name() && !matches!(value, Expr::Symbol(_)) {
            return Err(Stop::Meaningless);
        }
        if matches!(self.rest, [Word(word), ..] if is_among(&["squared", "cubed"], word)) {
            return Err(Stop::Meaningless);
        }
        let mut known = None;
        loop {
            match self.rest {
                [Word(word), ..] if is_among(QUALIFIERS, word) => return Err(Stop::Meaningless),
                [Word(word), ..] => known = known.or(unit(word)),
                [Mark('/' | '*' | '-'), Word(_), ..] | [Mark('.'), ..] => {}
                [Mark('/'), Letter(_), ..] | [Letter('a'), Word(_), ..] => drop(self.next()?),
                [Mark('^'), ..] => {
                    self.next()?;
                    self.signed(Self::argument)?;
                    continue;
                }
                _ => break,
            }
            self.next()?;
        }
        if bracketed {
            self.expect(")")?;
        }
        Ok(match known {
            Some(name) => Op::Unit(name.into()).of([value]),
            None => value,
        })
    }
}
