//! Sums, products, powers, and the marks after a value.

use super::{Parser, matrix};
use crate::Result;
use crate::expr::{Expr, Op};
use crate::lex::{CURRENCIES, FUNCTIONS, Token};

impl Parser<'_> {
    pub(super) fn sum(&mut self) -> Result<Expr> {
        let mut terms = vec![self.signed(Self::product)?];
        while matches!(self.mark(), Some('+' | '-' | '±' | '∓')) {
            terms.push(self.signed(Self::product)?);
        }
        if let [set, Expr::Node(Op::Negate, removed)] = &terms[..]
            && removed[0].is(&Op::Set)
        {
            return Ok(Op::Without.of([set.clone(), removed[0].clone()]));
        }
        matrix::sum(terms)
    }

    pub(super) fn signed(&mut self, operand: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let Some(sign @ ('+' | '-' | '±' | '∓')) = self.mark() else { return operand(self) };
        self.next()?;
        let value = self.nested(|parser| parser.signed(operand))?;
        Ok(match sign {
            '+' => value,
            '-' => matrix::negated(value),
            _ => Op::PlusMinus(sign == '∓').of([value]),
        })
    }

    fn product(&mut self) -> Result<Expr> {
        let mut factors = vec![self.postfix()?];
        loop {
            let after_integer = matches!(factors.last(), Some(Expr::Number(_)));
            factors.push(if self.eat("*") {
                self.signed(Self::postfix)?
            } else if (!self.rate_follows() && self.eat("/")) || self.eat("÷") {
                // `1/2x` is half of x, but `a/2b` is a over 2b.
                let is_fraction = after_integer && matches!(self.rest, [Token::Number(_), ..]);
                Op::Invert.of([self.signed(if is_fraction {
                    Self::postfix
                } else {
                    Self::juxtaposed
                })?])
            } else if self.factor_follows(&factors) {
                self.postfix()?
            } else {
                return self.matrix_product(factors);
            });
        }
    }

    /// Factors with no sign between them, up to the next function: a denominator, or a bare argument.
    pub(super) fn juxtaposed(&mut self) -> Result<Expr> {
        let mut factors = vec![self.postfix()?];
        while self.factor_follows(&factors) {
            match self.rest {
                [Token::Command(name), ..] if FUNCTIONS.contains(&name.as_str()) => break,
                [Token::Letter('i'), ..] => break,
                _ => factors.push(self.postfix()?),
            }
        }
        Ok(Op::Product.joining(factors))
    }

    fn factor_follows(&self, before: &[Expr]) -> bool {
        match self.rest {
            // `2 3` and `x 2` are lists or slips, where `\sqrt{2} 3` and `n 2^n` are products.
            [Token::Number(_), Token::Mark('^'), ..]
                if matches!(before.last(), Some(Expr::Symbol(_))) =>
            {
                true
            }
            [Token::Number(_), ..] => matches!(
                before.last().and_then(Expr::op),
                Some(Op::Power | Op::Function(_) | Op::Sum)
            ),
            [Token::Letter('U'), Token::Mark('(' | '[' | '⦃'), ..] => !matches!(
                before.last().and_then(Expr::op),
                Some(Op::Tuple | Op::Interval(..) | Op::Set)
            ),
            [Token::Letter(_) | Token::Begin(_), ..] => true,
            [Token::Command(name), ..] => !matches!(name.as_str(), "pmod" | "choose" | "over"),
            [Token::Mark('|'), ..] => !self.in_bars,
            [Token::Mark('('), Token::Word(_), ..] => false,
            [Token::Mark(mark), ..] => "([{⌊⌈".contains(*mark),
            _ => false,
        }
    }

    fn eat_currency(&mut self) -> bool {
        let sign = self.mark().filter(|mark| CURRENCIES.contains(*mark));
        self.currency = sign.or(self.currency);
        sign.is_some() && self.next().is_ok()
    }

    fn postfix(&mut self) -> Result<Expr> {
        if self.eat_currency() {
            return self.nested(|parser| parser.signed(Self::postfix));
        }
        let mut value = self.nested(Self::atom)?;
        self.eat_currency();
        for _ in 0..4 {
            value = if self.eat("°")
                || self.eat("^°")
                || self.eat("^{°}")
                || self.eat("{}^°")
                || self.eat("{}^{°}")
            {
                Op::Degrees.of([value])
            } else if self.eat("^") {
                matrix::power(value, self.exponent()?)
            } else if self.eat("!!") {
                Op::Function("!!").of([value])
            } else if self.eat("!") {
                Op::Function("!").of([value])
            } else if self.eat("%") {
                Op::Percent.of([value])
            } else if let Some(scale) = self.multiplier() {
                Op::Product.of([value, scale])
            } else {
                break;
            };
        }
        Ok(value)
    }

    fn exponent(&mut self) -> Result<Expr> {
        let exponent = self.signed(Self::argument)?;
        if self.eat("^") {
            Ok(Op::Power.of([exponent, self.nested(Self::exponent)?]))
        } else {
            Ok(exponent)
        }
    }
}
