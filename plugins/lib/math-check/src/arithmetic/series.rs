//! The elementary functions, as series in fixed point.
//!
//! Libraries that round correctly try again at a higher precision for as long as it takes. Here the
//! work must be known before it is done, and the last bits do not matter.

use dashu_int::IBig;
use dashu_int::ops::{BitTest, SquareRoot};

use super::{Calculator, Real};
use crate::{Error, Result};

const MAX_SERIES_PRECISION: usize = 3000;
/// An argument is halved this often, which shortens its series.
const HALVINGS: usize = 12;

/// `x + x³/3 + x⁵/5 + …`, which is artanh, or with alternating signs arctan.
fn odd_series(x: &IBig, alternating: bool, bits: usize) -> IBig {
    let square = (x * x) >> bits;
    let factor = if alternating { -square } else { square };
    let (mut sum, mut power, mut divisor) = (IBig::ZERO, x.clone(), 1u32);
    while power.bit_len() > 1 {
        sum += &power / divisor;
        power = (power * &factor) >> bits;
        divisor += 2;
    }
    sum
}

/// The sums of every fourth term of the exponential series, from which exp, sin and cos follow.
fn exponential_series(x: &IBig, bits: usize) -> [IBig; 4] {
    let (mut sums, mut term, mut order) = ([IBig::ZERO; 4], IBig::ONE << bits, 0);
    while term.bit_len() > 1 {
        sums[order % 4] += &term;
        order += 1;
        term = ((term * x) >> bits) / order;
    }
    sums
}

impl Calculator {
    /// Charges the budget for one series, and returns its number of fraction bits.
    fn begin_series(&mut self, argument: &Real) -> Result<usize> {
        self.note(argument)?;
        if self.precision > MAX_SERIES_PRECISION {
            return Err(Error::TooLarge);
        }
        let words = self.precision / 64 + 2;
        self.charge((self.precision / 12 + 4 * HALVINGS) * (400 + 8 * words * words))?;
        Ok(self.precision + 64)
    }

    /// A result that is only rounding error, as that of `\sin \pi`, is zero.
    fn end_series(&mut self, result: IBig, bits: usize) -> Result<Real> {
        if result.bit_len() < bits / 2 {
            Ok(0.into())
        } else {
            self.unscaled(result, bits as isize)
        }
    }

    pub fn pi(&mut self) -> Result<Real> {
        let bits = self.precision + 64;
        if self.pi.1 < bits {
            self.charge((bits / 3) * (400 + 8 * (bits / 64).pow(2)).min(1 << 16))?;
            // Machin's formula.
            let arctan_of_inverse = |n: u8| odd_series(&((IBig::ONE << bits) / n), true, bits);
            self.pi = (arctan_of_inverse(5) * 16 - arctan_of_inverse(239) * 4, bits);
        }
        self.unscaled(&self.pi.0 >> (self.pi.1 - bits), bits as isize)
    }

    pub fn exp(&mut self, x: &Real) -> Result<Real> {
        if x.is_zero() {
            return Ok(1.into());
        } else if x.magnitude() > 11 {
            return Err(Error::TooLarge);
        }
        let bits = self.begin_series(x)?;
        let halvings = HALVINGS + x.magnitude().max(0) as usize;
        let small = x.abs().scaled((bits - halvings) as isize);
        let mut power: IBig = exponential_series(&small, bits).into_iter().sum();
        for _ in 0..halvings {
            power = (&power * &power) >> bits;
        }
        let power = self.unscaled(power, bits as isize)?;
        if x.is_negative() { self.divide(&1.into(), &power) } else { Ok(power) }
    }

    /// The logarithm of a positive number.
    pub fn ln(&mut self, x: &Real) -> Result<Real> {
        if x.is_zero() {
            return Err(Error::Undefined);
        } else if x.magnitude() < 0 {
            let inverse = self.divide(&1.into(), x)?;
            return Ok(self.ln(&inverse)?.negated());
        }
        let bits = self.begin_series(x)?;
        let halvings = HALVINGS / 2 + (x.magnitude() as usize).bit_len();
        let (one, mut root) = (IBig::ONE << bits, x.scaled(bits as isize));
        for _ in 0..halvings {
            root = (root << bits).sqrt().into();
        }
        let ratio = ((&root - &one) << bits) / (root + one);
        self.end_series(odd_series(&ratio, false, bits) << (halvings + 1), bits)
    }

    pub fn sin_cos(&mut self, x: &Real) -> Result<(Real, Real)> {
        if x.is_zero() {
            return Ok((0.into(), 1.into()));
        }
        let bits = self.begin_series(x)?;
        let angle = x.scaled(bits as isize) % self.pi()?.scaled(bits as isize + 1);
        let [a, b, c, d] = exponential_series(&(angle >> HALVINGS), bits);
        let (mut sin, mut cos) = (b - d, a - c);
        for _ in 0..HALVINGS {
            (sin, cos) = ((&sin * &cos) >> (bits - 1), (&cos * &cos - &sin * &sin) >> bits);
        }
        Ok((self.end_series(sin, bits)?, self.end_series(cos, bits)?))
    }

    /// The angle of the point `(x, y)`, above -π and up to π.
    pub fn angle(&mut self, x: &Real, y: &Real) -> Result<Real> {
        if y.is_zero() {
            return if x.is_negative() { self.pi() } else { Ok(0.into()) };
        }
        // The cotangent of half the angle, then of a quarter, and so on.
        let cotangent = self.divide(x, &y.abs())?;
        let bits = self.begin_series(&cotangent)?;
        let mut cotangent = cotangent.scaled(bits as isize);
        for _ in 0..HALVINGS / 2 {
            cotangent += (&cotangent * &cotangent + (IBig::ONE << (2 * bits))).sqrt();
        }
        let tangent = (IBig::ONE << (2 * bits)) / cotangent;
        let angle = self.end_series(odd_series(&tangent, true, bits) << (HALVINGS / 2), bits)?;
        Ok(if y.is_negative() { angle.negated() } else { angle })
    }
}
