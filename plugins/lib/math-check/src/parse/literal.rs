//! Numbers as they are written: decimals, mixed numbers, and digits in another base.

use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

use super::Parser;
use crate::expr::{Expr, Op};
use crate::lex::Token::{self, Command, Mark, Number};
use crate::{Error, Result, is_among};

const MAX_EXPONENT: u32 = 1000;

pub fn number(written: &str) -> Result<Expr> {
    let (digits, exponent) = written.split_once('e').unwrap_or((written, "0"));
    let exponent: i32 = exponent.parse().map_err(|_| Error::TooLarge)?;
    if exponent.unsigned_abs() > MAX_EXPONENT {
        return Err(Error::TooLarge);
    }
    let (digits, period) = digits.split_once('(').unwrap_or((digits, ""));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let integer = |digits: &str| digits.parse::<IBig>().map_err(|_| Error::Undefined);
    let ten_to = |power: usize| UBig::from(10u8).pow(power);
    let mut value = RBig::from(integer(&format!("{whole}{fraction}"))?);
    if let Some(period) = period.strip_suffix(')') {
        value += RBig::from_parts(integer(period)?, ten_to(period.len()) - 1u8);
    }
    let shift = exponent - fraction.len() as i32;
    if shift != 0 {
        let scale = RBig::from(ten_to(shift.unsigned_abs() as usize));
        value = if shift < 0 { value / scale } else { value * scale };
    }
    Ok(if !fraction.is_empty() && period.is_empty() {
        Expr::Decimal(value)
    } else {
        Expr::Number(value)
    })
}

impl Parser<'_> {
    /// A number that has just been read, with what belongs to it.
    pub(super) fn literal(&mut self, written: &str) -> Result<Expr> {
        let value = number(written)?;
        let Expr::Number(whole) = &value else { return Ok(value) };
        if self.eat("_") {
            let base = self.script()?.replace(['(', ')'], "");
            return Ok(if is_among("10 ten", &base) { value } else { Op::Base(base).of([value]) });
        }
        let (above, below, rest) = match self.rest {
            [
                Command(name),
                Mark('{'),
                Number(above),
                Mark('}'),
                Mark('{'),
                Number(below),
                Mark('}'),
                rest @ ..,
            ] if name == "frac" => (above, below, rest),
            [Number(above), Mark('/'), Number(below), rest @ ..] => (above, below, rest),
            _ => return Ok(value),
        };
        match (number(above)?, number(below)?) {
            (Expr::Number(above), Expr::Number(below))
                if above < below && rest.first() != Some(&Token::Mark('^')) =>
            {
                self.rest = rest;
                Ok(Expr::Number(whole + above / below))
            }
            _ => Ok(value),
        }
    }
}
