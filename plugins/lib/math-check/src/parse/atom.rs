//! Symbols, words, functions and the other commands.

use super::{Parser, literal};
use crate::expr::{Expr, Op};
use crate::lex::Token::{self, Begin, Command, Letter, Mark, Number, Word};
use crate::lex::{FUNCTIONS, GREEK};
use crate::{Error, Result};

const ACCENTS: &[&str] = &["overline", "vec", "hat", "tilde", "dot", "ddot", "mathcal", "mathbb"];

const MAX_EVENT_TOKENS: usize = 48;

/// An answer of nothing but letters is a word, so that `dog` is not `god`.
pub fn lone_words(tokens: &[Token]) -> Option<Expr> {
    let mut text = String::new();
    for token in tokens {
        match token {
            Letter(letter) => text.push(*letter),
            Word(word) => text.push_str(word),
            _ => return None,
        }
    }
    match text.to_ascii_lowercase().as_str() {
        "allrealnumbers" | "allreals" => Some(real_line()),
        "nosolutions" => Some(Expr::Word("nosolution".into())),
        _ => (text.len() > 2 || matches!(tokens, [Word(_)])).then_some(Expr::Word(text)),
    }
}

fn real_line() -> Expr {
    Op::Tuple.of([Op::Negate.of([Expr::symbol("infty")]), Expr::symbol("infty")])
}

fn is_symbol(command: &str) -> bool {
    matches!(command, "infty" | "hbar" | "ell")
        || GREEK.iter().any(|name| name.eq_ignore_ascii_case(command))
}

impl Parser<'_> {
    pub(super) fn atom(&mut self) -> Result<Expr> {
        match self.next()? {
            Number(written) => self.literal(written),
            Letter(letter) => self.symbol(letter.to_string()),
            Word(first) => {
                let mut words = first.clone();
                while let [Word(word), rest @ ..] = self.rest {
                    (words, self.rest) = (words + word, rest);
                }
                Ok(Expr::Word(words))
            }
            Mark('∅') => Ok(Op::Set.of([])),
            Mark(open) => self.bracket(*open),
            Begin(environment) => self.environment(environment),
            Command(name) => self.command(name),
            Token::End => Err(Error::Undefined),
        }
    }

    /// What a command or a script takes: a group, or one token.
    pub(super) fn argument(&mut self) -> Result<Expr> {
        let value = match self.rest {
            [Number(written), ..] => literal::number(written)?,
            [Letter(letter), ..] => Expr::Symbol(letter.to_string()),
            _ => return self.nested(Self::atom),
        };
        self.next()?;
        Ok(value)
    }

    /// The next group or token as part of a name.
    pub(super) fn script(&mut self) -> Result<String> {
        let (mut name, mut depth) = (String::new(), 0);
        loop {
            match self.next()? {
                Mark('{') => depth += 1,
                Mark('}') if depth > 0 => depth -= 1,
                Number(text) | Word(text) | Command(text) => name.push_str(text),
                Letter(own) | Mark(own) => name.push(*own),
                Begin(_) | Token::End => return Err(Error::Undefined),
            }
            if depth == 0 {
                return Ok(name);
            }
        }
    }

    fn symbol(&mut self, mut name: String) -> Result<Expr> {
        loop {
            if self.eat("_") {
                name = format!("{name}_{}", self.script()?);
            } else if self.eat("′") || self.eat("^′") || self.eat("^{′}") {
                name.push('′');
            } else if self.eat("^{′′}") {
                name.push_str("′′");
            } else {
                break;
            }
        }
        if let Some(event) = self.event(&name) {
            return Ok(Expr::Symbol(format!("{}({event})", name.trim_start_matches("mathbb "))));
        }
        // `a(b + c)` is a product. `I(0)` and `g(x, y)` would mean nothing as one.
        let is_call = match self.rest {
            [Mark('('), Number(_), Mark(')'), ..] | [Mark('('), _, Mark(','), ..] => {
                !matches!(name.as_str(), "pi" | "e" | "i")
            }
            [Mark('('), ..] => name == "f" || name.ends_with('′'),
            _ => false,
        };
        Ok(if is_call {
            Expr::Node(Op::Apply(name), self.arguments()?)
        } else {
            Expr::Symbol(name)
        })
    }

    /// The text in the brackets of `P(X = 2)` or `E[X]`, which name one number.
    fn event(&mut self, name: &str) -> Option<String> {
        let open = self.mark().filter(|open| "([⦃".contains(*open))?;
        if !matches!(name.trim_start_matches("mathbb "), "P" | "p" | "E" | "Var" | "Cov") {
            return None;
        }
        let (mut text, mut depth) = (String::new(), 1);
        let mut is_event = name.len() > 1 || (name == "E" && open == '[');
        for (at, token) in self.rest.iter().enumerate().skip(1).take(MAX_EVENT_TOKENS) {
            match token {
                Mark('(' | '[' | '⦃') => depth += 1,
                Mark(')' | ']' | '⦄') => depth -= 1,
                Mark(mark) => is_event |= "=≠<>≤≥∈∩∪∧∨|".contains(*mark),
                _ => is_event |= matches!(token, Word(_)),
            }
            match token {
                _ if depth == 0 && is_event => {
                    self.rest = &self.rest[at + 1..];
                    return Some(text);
                }
                _ if depth == 0 => break,
                Number(own) | Word(own) | Command(own) => text.push_str(own),
                Letter(own) | Mark(own) => text.push(*own),
                Begin(_) | Token::End => break,
            }
        }
        None
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        Ok(match self.nested(Self::atom)? {
            Expr::Node(Op::Tuple | Op::Set, arguments) => arguments,
            argument => vec![argument],
        })
    }

    fn command(&mut self, name: &str) -> Result<Expr> {
        match name {
            "frac" => {
                let factors = vec![self.argument()?, Op::Invert.of([self.argument()?])];
                self.matrix_product(factors)
            }
            "binom" => Ok(Op::Function("binom").of([self.argument()?, self.argument()?])),
            "sqrt" => {
                let index = if self.mark() == Some('[') {
                    self.nested(Self::atom)?
                } else {
                    Expr::integer(2)
                };
                Ok(Op::Power.of([self.argument()?, Op::Invert.of([index])]))
            }
            "Pr" => self.symbol("P".into()),
            "Var" | "Cov" => self.symbol(name.into()),
            "angle" | "triangle" => {
                let mut name = format!("{name} {}", self.script()?);
                while let [Letter(letter), rest @ ..] = self.rest {
                    name.push(*letter);
                    self.rest = rest;
                }
                Ok(Expr::Symbol(name))
            }
            _ if ACCENTS.contains(&name) => match format!("{name} {}", self.script()?) {
                name if name == "mathbb R" => Ok(real_line()),
                name => self.symbol(name),
            },
            _ if is_symbol(name) => self.symbol(name.into()),
            _ => self.function(FUNCTIONS.iter().find(|own| **own == name).ok_or(Error::Undefined)?),
        }
    }

    fn function(&mut self, mut name: &'static str) -> Result<Expr> {
        let (mut base, mut power) = (None, None);
        for _ in 0..2 {
            if name == "log" && base.is_none() && self.eat("_") {
                // As in `\log_23`.
                if let [Number(digits), rest @ ..] = self.rest
                    && digits.len() > 1
                    && rest
                        .first()
                        .is_none_or(|next| matches!(next, Mark('+' | '-' | ',' | ')' | '}' | '/')))
                {
                    self.rest = rest;
                    return Ok(Op::Function("log")
                        .of([literal::number(&digits[1..])?, literal::number(&digits[..1])?]));
                }
                base = Some(self.argument()?);
            } else if power.is_none() && self.eat("^") {
                power = Some(self.signed(Self::argument)?);
            }
        }
        if power == Some(Op::Negate.of([Expr::integer(1)])) {
            name = FUNCTIONS
                .iter()
                .find(|own| own.strip_prefix("arc") == Some(name))
                .ok_or(Error::Undefined)?;
            power = None;
        }
        let mut arguments = match self.mark() {
            Some('(' | '{' | '[' | '⦃') => self.arguments()?,
            _ => vec![self.signed(Self::juxtaposed)?],
        };
        arguments.extend(base);
        let value = Expr::Node(Op::Function(name), arguments);
        Ok(match power {
            Some(power) => Op::Power.of([value, power]),
            None => value,
        })
    }
}
