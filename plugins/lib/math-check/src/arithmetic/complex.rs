//! Complex numbers, and the powers and logarithms that lead to them.

use dashu_int::IBig;
use dashu_int::ops::{BitTest, UnsignedAbs};

use super::{Machine, Real};
use crate::{Stop, Work};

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

    pub fn as_real(&self) -> Work<&Real> {
        if self.im.is_zero() { Ok(&self.re) } else { Err(Stop::Meaningless) }
    }

    pub fn negated(&self) -> Self {
        Self { re: self.re.negated(), im: self.im.negated() }
    }

    pub fn times_i(&self) -> Self {
        Self { re: self.im.negated(), im: self.re.clone() }
    }

    pub fn plus(&self, other: &Self, machine: &mut Machine) -> Work<Self> {
        Ok(Self { re: machine.add(&self.re, &other.re)?, im: machine.add(&self.im, &other.im)? })
    }

    pub fn minus(&self, other: &Self, machine: &mut Machine) -> Work<Self> {
        self.plus(&other.negated(), machine)
    }

    fn scaled(&self, factor: &Real, machine: &mut Machine) -> Work<Self> {
        Ok(Self {
            re: machine.multiply(&self.re, factor)?,
            im: machine.multiply(&self.im, factor)?,
        })
    }

    pub fn times(&self, other: &Self, machine: &mut Machine) -> Work<Self> {
        self.scaled(&other.re, machine)?.plus(&self.scaled(&other.im, machine)?.times_i(), machine)
    }

    pub fn over(&self, other: &Self, machine: &mut Machine) -> Work<Self> {
        if other.im.is_zero() {
            return Ok(Self {
                re: machine.divide(&self.re, &other.re)?,
                im: machine.divide(&self.im, &other.re)?,
            });
        }
        let conjugate = Self { re: other.re.clone(), im: other.im.negated() };
        self.times(&conjugate, machine)?.over(&Self::real(other.norm(machine)?), machine)
    }

    fn norm(&self, machine: &mut Machine) -> Work<Real> {
        let (re, im) =
            (machine.multiply(&self.re, &self.re)?, machine.multiply(&self.im, &self.im)?);
        machine.add(&re, &im)
    }

    pub fn abs(&self, machine: &mut Machine) -> Work<Real> {
        if self.im.is_zero() {
            return Ok(self.re.abs());
        }
        let norm = self.norm(machine)?;
        machine.root(&norm, 2)
    }

    pub fn exp(&self, machine: &mut Machine) -> Work<Self> {
        let ((sin, cos), size) = (machine.sin_cos(&self.im)?, machine.exp(&self.re)?);
        Self { re: cos, im: sin }.scaled(&size, machine)
    }

    pub fn ln(&self, machine: &mut Machine) -> Work<Self> {
        let size = self.abs(machine)?;
        Ok(Self { re: machine.ln(&size)?, im: machine.angle(&self.re, &self.im)? })
    }

    fn integer_power(&self, exponent: &IBig, machine: &mut Machine) -> Work<Self> {
        let (count, mut power) = (exponent.unsigned_abs(), Self::real(1));
        // Squaring up to the limit would cost much more than seeing that it is passed.
        let growth = self.re.bits().saturating_sub(1);
        if self.re.exact
            && self.im.is_zero()
            && growth > 0
            && count > (super::MAX_EXACT_BITS / growth).into()
        {
            return Err(Stop::TooLarge);
        }
        for bit in (0..count.bit_len()).rev() {
            machine.charge(200)?;
            power = power.times(&power, machine)?;
            if count.bit(bit) {
                power = power.times(self, machine)?;
            }
        }
        if *exponent < IBig::ZERO { Self::real(1).over(&power, machine) } else { Ok(power) }
    }

    /// The principal power, but an odd root of a negative number is negative.
    pub fn power(&self, exponent: &Self, machine: &mut Machine) -> Work<Self> {
        let rational = exponent.as_real().ok().filter(|real| real.exact).map(|real| &real.value);
        if let Some(rational) = rational.filter(|rational| rational.is_int()) {
            return self.integer_power(rational.numerator(), machine);
        } else if self.is_zero() {
            return if exponent.as_real()?.is_negative() {
                Err(Stop::Meaningless)
            } else {
                Ok(self.clone())
            };
        }
        let index = rational.and_then(|rational| usize::try_from(rational.denominator()).ok());
        if let (Some(rational), Some(index @ ..=MAX_ROOT), Ok(base)) =
            (rational, index, self.as_real())
        {
            let root = Self::real(machine.root(&base.abs(), index)?);
            match (base.is_negative(), index) {
                (false, _) => return root.integer_power(rational.numerator(), machine),
                (true, 2) => return root.times_i().integer_power(rational.numerator(), machine),
                (true, 3 | 5) => {
                    return root.negated().integer_power(rational.numerator(), machine);
                }
                _ => {}
            }
        }
        self.ln(machine)?.times(exponent, machine)?.exp(machine)
    }
}
