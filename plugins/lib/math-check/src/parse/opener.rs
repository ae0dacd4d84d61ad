//! What may stand before a value: an opener, or an option's letter.

use super::Parser;
use super::unit::changes_claim;
use crate::expr::Expr;
use crate::is_among;
use crate::lex::Token::{self, Command, Letter, Mark, Number, Word};

const OPENERS: &str = "the final answer is approximately about exactly option choice";

/// What is left without "the answer is", a label such as "Total:", a leading `=`, or the bracket of `C)`.
pub fn without_opener(mut tokens: &[Token]) -> &[Token] {
    while let [Word(word), rest @ ..] = tokens
        && is_among(OPENERS, word)
        && !rest.is_empty()
    {
        tokens = rest.strip_prefix(&[Mark(':')]).unwrap_or(rest);
    }
    let label = tokens
        .iter()
        .take_while(|token| matches!(token, Word(word) if !changes_claim(word)))
        .count();
    if let [Mark(':'), rest @ ..] = &tokens[label..]
        && label > 0
        && !matches!(rest, [] | [Word(_), ..])
    {
        tokens = rest;
    }
    match tokens {
        [Mark('≈' | '='), rest @ ..] => rest,
        [Letter(_), Mark(')')] => &tokens[..1],
        _ => tokens,
    }
}

impl Parser<'_> {
    /// Whether the items are those of a problem's parts, as in `(a) 3, (b) 7`.
    pub(super) fn has_parts(&self) -> bool {
        matches!(self.rest, [Mark('('), Letter('a'), Mark(')'), ..])
            && self.rest.windows(4).any(|next| {
                matches!(next, [Mark(',' | ';' | '∧'), Mark('('), Letter('b'), Mark(')')])
            })
    }

    pub(super) fn skip_part(&mut self) {
        if let [Mark('('), Letter('a'..='h'), Mark(')'), rest @ ..] = self.rest
            && !matches!(rest, [] | [Mark(',' | ';' | '∧' | '∨'), ..])
        {
            self.rest = rest;
        }
    }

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
            [Number(_) | Command(_) | Word(_) | Letter(_) | Mark('-' | '(' | '[' | '$'), ..]
        );
        (('A'..='E').contains(letter) && has_value).then(|| {
            self.rest = rest;
            Expr::Symbol(letter.to_string())
        })
    }
}
