//! Complex numbers, and the powers and logarithms that lead to them.

use dashu_int::IBig;
use dashu_int::ops::{BitTest, UnsignedAbs};

use super::{Calculator, Real};
use crate::{Error, Result};

/// Higher roots go through the logarithm.
const MAX_ROOT: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Complex {
    pub re: Real,
    pub im: Real,
}

impl Complex {
    pub fn real(re: impl Into<Real>) -> Self {
        Self { re: re.into(), im: 0.into() }
    }

    pub fn is_zero(&self) -> bool {
        self.re.is_zero() && self.im.is_zero()
    }

    pub fn as_real(&self) -> Result<&Real> {
        if self.im.is_zero() { Ok(&self.re) } else { Err(Error::Undefined) }
    }

    pub fn negated(&self) -> Self {
        Self { re: self.re.negated(), im: self.im.negated() }
    }

    pub fn times_i(&self) -> Self {
        Self { re: self.im.negated(), im: self.re.clone() }
    }

    pub fn plus(&self, other: &Self, calc: &mut Calculator) -> Result<Self> {
        Ok(Self { re: calc.add(&self.re, &other.re)?, im: calc.add(&self.im, &other.im)? })
    }

    pub fn minus(&self, other: &Self, calc: &mut Calculator) -> Result<Self> {
        self.plus(&other.negated(), calc)
    }

    fn scaled(&self, factor: &Real, calc: &mut Calculator) -> Result<Self> {
        Ok(Self { re: calc.multiply(&self.re, factor)?, im: calc.multiply(&self.im, factor)? })
    }

    pub fn times(&self, other: &Self, calc: &mut Calculator) -> Result<Self> {
        self.scaled(&other.re, calc)?.plus(&self.scaled(&other.im, calc)?.times_i(), calc)
    }

    pub fn over(&self, other: &Self, calc: &mut Calculator) -> Result<Self> {
        if other.im.is_zero() {
            return Ok(Self {
                re: calc.divide(&self.re, &other.re)?,
                im: calc.divide(&self.im, &other.re)?,
            });
        }
        let conjugate = Self { re: other.re.clone(), im: other.im.negated() };
        self.times(&conjugate, calc)?.over(&Self::real(other.norm(calc)?), calc)
    }

    fn norm(&self, calc: &mut Calculator) -> Result<Real> {
        let (re, im) = (calc.multiply(&self.re, &self.re)?, calc.multiply(&self.im, &self.im)?);
        calc.add(&re, &im)
    }

    pub fn abs(&self, calc: &mut Calculator) -> Result<Real> {
        if self.im.is_zero() {
            return Ok(self.re.abs());
        }
        let norm = self.norm(calc)?;
        calc.root(&norm, 2)
    }

    pub fn exp(&self, calc: &mut Calculator) -> Result<Self> {
        let ((sin, cos), size) = (calc.sin_cos(&self.im)?, calc.exp(&self.re)?);
        Self { re: cos, im: sin }.scaled(&size, calc)
    }

    pub fn ln(&self, calc: &mut Calculator) -> Result<Self> {
        let size = self.abs(calc)?;
        Ok(Self { re: calc.ln(&size)?, im: calc.angle(&self.re, &self.im)? })
    }

    fn integer_power(&self, exponent: &IBig, calc: &mut Calculator) -> Result<Self> {
        let (count, mut power) = (exponent.unsigned_abs(), Self::real(1));
        // Checking the size first is much cheaper than squaring until it overflows.
        let growth = self.re.bits().saturating_sub(1);
        if self.re.exact
            && self.im.is_zero()
            && growth > 0
            && count > (super::MAX_EXACT_BITS / growth).into()
        {
            return Err(Error::TooLarge);
        }
        for bit in (0..count.bit_len()).rev() {
            calc.charge(200)?;
            power = power.times(&power, calc)?;
            if count.bit(bit) {
                power = power.times(self, calc)?;
            }
        }
        if *exponent < IBig::ZERO { Self::real(1).over(&power, calc) } else { Ok(power) }
    }

    /// The principal power, but an odd root of a negative number is negative.
    pub fn power(&self, exponent: &Self, calc: &mut Calculator) -> Result<Self> {
        let rational = exponent.as_real().ok().filter(|real| real.exact).map(|real| &real.value);
        if let Some(rational) = rational.filter(|rational| rational.is_int()) {
            return self.integer_power(rational.numerator(), calc);
        } else if self.is_zero() {
            return if exponent.as_real()?.is_negative() {
                Err(Error::Undefined)
            } else {
                Ok(self.clone())
            };
        }
        let index = rational.and_then(|rational| usize::try_from(rational.denominator()).ok());
        if let (Some(rational), Some(index @ ..=MAX_ROOT), Ok(base)) =
            (rational, index, self.as_real())
        {
            let root = Self::real(calc.root(&base.abs(), index)?);
            match (base.is_negative(), index) {
                (false, _) => return root.integer_power(rational.numerator(), calc),
                (true, 2) => return root.times_i().integer_power(rational.numerator(), calc),
                (true, 3 | 5) => {
                    return root.negated().integer_power(rational.numerator(), calc);
                }
                _ => {}
            }
        }
        self.ln(calc)?.times(exponent, calc)?.exp(calc)
    }
}
