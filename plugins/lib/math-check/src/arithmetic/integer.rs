//! Rounding to integers, and the functions of integers.

use dashu_int::ops::{BitTest, Gcd, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Calculator, MAX_EXACT_BITS, Real};
use crate::{Error, Result};

impl Calculator {
    pub fn floor(&mut self, number: &Real) -> Result<IBig> {
        self.charge(10 * (number.bits() / 64 + 4).pow(2))?;
        let nearest = number.value.round();
        Ok(if self.order(number, &nearest.clone().into())?.is_lt() { nearest - 1 } else { nearest })
    }

    pub fn integer(&mut self, number: &Real) -> Result<IBig> {
        let floor = self.floor(number)?;
        if self.order(number, &floor.clone().into())?.is_eq() {
            Ok(floor)
        } else {
            Err(Error::Undefined)
        }
    }

    /// `first (first - step) (first - 2 step) …`, of `count` factors.
    fn falling(&mut self, first: &IBig, step: usize, count: usize) -> Result<IBig> {
        let bits = count.saturating_mul(first.bit_len().max(count.bit_len()));
        if bits > MAX_EXACT_BITS {
            return Err(Error::TooLarge);
        }
        self.charge(count * (100 + 3 * (bits / 64) * (first.bit_len() / 64 + 1)))?;
        Ok((0..count).map(|at| first - at * step).product())
    }

    /// With a `step` of 2, the double factorial.
    pub fn factorial(&mut self, number: &Real, step: usize) -> Result<Real> {
        let number = self.integer(number)?;
        Ok(self.falling(&number, step, count(&number)?.div_ceil(step))?.into())
    }

    pub fn binomial(&mut self, above: &Real, below: &Real) -> Result<Real> {
        let (above, mut below) = (self.integer(above)?, self.integer(below)?);
        if above >= IBig::ZERO {
            below = (&above - &below).min(below);
        }
        if below < IBig::ZERO {
            return Ok(0.into());
        }
        let (all, orders) =
            (self.falling(&above, 1, count(&below)?)?, self.falling(&below, 1, count(&below)?)?);
        self.charge(6 * (all.bit_len() / 64).pow(2))?;
        Ok((all / orders).into())
    }

    pub fn gcd(&mut self, a: &Real, b: &Real) -> Result<Real> {
        self.charge(40 * (a.bits().max(b.bits()) / 64 + 8).pow(2))?;
        let (a, b) = (self.integer(a)?.unsigned_abs(), self.integer(b)?.unsigned_abs());
        Ok(if a == UBig::ZERO { b } else { a.gcd(b) }.into())
    }
}

fn count(number: &IBig) -> Result<usize> {
    let count = u32::try_from(number)
        .map_err(|_| if *number < IBig::ZERO { Error::Undefined } else { Error::TooLarge })?;
    Ok(count as usize)
}
