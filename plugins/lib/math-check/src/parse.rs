//! From tokens to a tree: the parser, and relations and their sides.

mod atom;
mod bracket;
mod list;
mod literal;
mod matrix;
mod opener;
mod operator;
mod shape;
mod unit;

pub use unit::leading_unit;

use crate::expr::{Expr, Op, Sign};
use crate::lex::Token;
use crate::{Error, Result};

/// How deep brackets, arguments and signs may nest.
const MAX_DEPTH: usize = 64;
/// How many nodes `\pm` and matrix products may copy.
const MAX_COPIED: usize = 20_000;

struct Parser<'a> {
    rest: &'a [Token],
    depth: usize,
    /// A bar ends the innermost bracket, and so cannot open another.
    in_bars: bool,
    copied: usize,
    /// The sign of a currency in the value that is being read.
    currency: Option<char>,
}

pub fn parse(tokens: &[Token]) -> Result<Expr> {
    let tokens = opener::without_opener(tokens);
    if let Some(word) = atom::lone_words(tokens) {
        return Ok(word);
    }
    let whole = |tokens| {
        let mut parser = Parser::new(tokens);
        let expr = parser.answer()?;
        if parser.rest.is_empty() { Ok(expr) } else { Err(Error::Undefined) }
    };
    whole(tokens).or_else(|stop| {
        // Working that cannot be read may still end in a value, as `\sum_k a_k = 5` does.
        let is_connective = |token: &Token| {
            matches!(token, Token::Mark(',' | ';' | '∧' | '∨' | '<' | '>' | '≤' | '≥' | '≠' | '⏎'))
        };
        let last = tokens.iter().rposition(|token| *token == Token::Mark('='));
        let is_prose = |at| tokens[..at].iter().any(|token| matches!(token, Token::Word(_)));
        match last {
            Some(at)
                if stop == Error::Undefined
                    && !tokens.iter().any(is_connective)
                    && !is_prose(at) =>
            {
                whole(&tokens[at + 1..])
            }
            _ => Err(stop),
        }
    })
}

impl<'a> Parser<'a> {
    fn new(rest: &'a [Token]) -> Self {
        Self { rest, depth: 0, in_bars: false, copied: 0, currency: None }
    }

    fn next(&mut self) -> Result<&'a Token> {
        self.rest.split_off_first().ok_or(Error::Undefined)
    }

    fn mark(&self) -> Option<char> {
        if let [Token::Mark(mark), ..] = self.rest { Some(*mark) } else { None }
    }

    fn eat(&mut self, marks: &str) -> bool {
        let count = marks.chars().count();
        let found = self.rest.get(..count).is_some_and(|next| {
            next.iter().zip(marks.chars()).all(|(token, mark)| *token == Token::Mark(mark))
        });
        if found {
            self.rest = &self.rest[count..];
        }
        found
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(Error::Undefined) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooLarge);
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.copied += expr.size();
        if self.copied > MAX_COPIED { Err(Error::TooLarge) } else { Ok(expr.clone()) }
    }

    fn relation(&mut self) -> Result<Expr> {
        let (mut signs, mut sides) = (Vec::new(), vec![self.side()?]);
        loop {
            signs.push(match self.mark() {
                Some('=') => Sign::Equal,
                Some('≈') => Sign::About,
                Some('≠') => Sign::Unequal,
                Some('<') => Sign::Less,
                Some('≤') => Sign::AtMost,
                Some('>') => Sign::Greater,
                Some('≥') => Sign::AtLeast,
                Some('∈') => Sign::In,
                _ => return Ok(shape::relation(signs, sides)),
            });
            self.next()?;
            sides.push(self.side()?);
        }
    }

    fn side(&mut self) -> Result<Expr> {
        let mut sets = vec![self.ratio()?];
        let mut connective = None;
        loop {
            let op = match self.rest {
                [Token::Mark('∪'), ..] => Op::Union,
                [Token::Letter('U'), ..] => Op::Union,
                [Token::Mark('∩'), ..] => Op::Intersection,
                [Token::Mark('∖'), ..] => Op::Without,
                _ => return Ok(connective.unwrap_or(Op::Union).joining(sets)),
            };
            if connective.replace(op.clone()).is_some_and(|earlier| earlier != op) {
                return Err(Error::Undefined);
            }
            self.next()?;
            sets.push(self.ratio()?);
        }
    }

    fn ratio(&mut self) -> Result<Expr> {
        let outer = self.currency.take();
        let mut terms = vec![self.sum()?];
        // `2:01` and `0:30` are times of day, and have no quotient.
        let mut is_time = terms[0] == Expr::integer(0);
        while self.eat(":") {
            is_time |= matches!(self.rest, [Token::Number(digits), ..] if digits.len() == 2 && digits.starts_with('0'));
            terms.push(self.sum()?);
        }
        let currency = std::mem::replace(&mut self.currency, outer);
        self.with_unit(if is_time { Op::Time } else { Op::Ratio }.joining(terms), currency)
    }
}
