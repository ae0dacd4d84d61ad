//! Arithmetic with a work budget. Rationals are exact, and other numbers have hundreds of bits.
//!
//! The precision is at least four times the bit length of any operand of an inexact operation. So a
//! small term is never lost beside a large one, and a sum that cancels to half the precision is
//! zero.

mod complex;
mod integer;
mod series;

use std::cmp::Ordering;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

pub use complex::Complex;

use crate::{Error, Result};

/// The work of one comparison. A unit is about eight instructions in the sandbox.
const BUDGET: usize = 24_000_000;
const MAX_EXACT_BITS: usize = 1 << 17;
const MAX_CALLS: usize = 128;
const LEAST_PRECISION: usize = 320;
const MAX_PRECISION: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq)]
pub struct Real {
    pub value: RBig,
    pub exact: bool,
}

impl<T: Into<RBig>> From<T> for Real {
    fn from(value: T) -> Self {
        Self { value: value.into(), exact: true }
    }
}

impl Real {
    pub fn is_zero(&self) -> bool {
        self.value.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        *self.value.numerator() < IBig::ZERO
    }

    pub fn negated(&self) -> Self {
        Self { value: -&self.value, exact: self.exact }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.negated() } else { self.clone() }
    }

    fn bits(&self) -> usize {
        self.value.numerator().bit_len().max(self.value.denominator().bit_len())
    }

    /// The binary logarithm, to within one.
    fn magnitude(&self) -> isize {
        self.value.numerator().bit_len() as isize - self.value.denominator().bit_len() as isize
    }

    /// The value times `2^shift`, without its fraction.
    fn scaled(&self, shift: isize) -> IBig {
        let (numerator, denominator) = (self.value.numerator(), self.value.denominator());
        if shift >= 0 {
            (numerator << shift as usize) / denominator
        } else {
            numerator / (denominator << shift.unsigned_abs())
        }
    }
}

pub struct Calculator {
    fuel: usize,
    precision: usize,
    /// The largest size in bits that inexact arithmetic has met.
    span: usize,
    /// π, and the number of its fraction bits.
    pi: (IBig, usize),
    calls: Vec<CachedCall>,
}

/// A cached result. The gold answer and the reply usually share their terms.
struct CachedCall {
    name: &'static str,
    argument: Complex,
    precision: usize,
    result: Complex,
    span: usize,
}

impl Calculator {
    pub fn new() -> Self {
        Self {
            fuel: BUDGET,
            precision: LEAST_PRECISION,
            span: 0,
            pi: (IBig::ZERO, 0),
            calls: Vec::new(),
        }
    }

    pub fn charge(&mut self, work: usize) -> Result<()> {
        self.fuel = self.fuel.saturating_sub(work);
        if self.fuel == 0 { Err(Error::OutOfBudget) } else { Ok(()) }
    }

    /// Runs a calculation, and again with more precision if its numbers call for that.
    pub fn with_enough_precision<T>(
        &mut self,
        mut calculate: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        // The next point of a formula mostly needs as much as the last.
        if self.precision > 2 * LEAST_PRECISION {
            self.precision = LEAST_PRECISION;
        }
        loop {
            self.span = 0;
            let result = calculate(self);
            let needed = 160 + 4 * self.span;
            if needed <= self.precision
                || matches!(result, Err(Error::OutOfBudget | Error::TooLarge))
            {
                return result;
            } else if needed > MAX_PRECISION {
                return Err(Error::TooLarge);
            }
            self.precision = (needed + 32).next_multiple_of(64);
        }
    }

    /// Calculates a function of one argument, unless that was done before.
    pub fn memoized(
        &mut self,
        name: &'static str,
        argument: &Complex,
        calculate: impl FnOnce(&mut Self) -> Result<Complex>,
    ) -> Result<Complex> {
        self.charge(20 * self.calls.len())?;
        let precision = self.precision;
        if let Some(call) = self
            .calls
            .iter()
            .find(|call| (call.precision, call.name, &call.argument) == (precision, name, argument))
        {
            self.span = self.span.max(call.span);
            return Ok(call.result.clone());
        }
        let outer = std::mem::take(&mut self.span);
        let result = calculate(self);
        let span = self.span;
        self.span = span.max(outer);
        if let (Ok(result), ..MAX_CALLS) = (&result, self.calls.len()) {
            self.calls.push(CachedCall {
                name,
                argument: argument.clone(),
                precision,
                result: result.clone(),
                span,
            });
        }
        result
    }

    /// Records the size of an operand or result of inexact arithmetic, which sets the precision.
    fn note(&mut self, number: &Real) -> Result<()> {
        self.span = self.span.max(if number.exact {
            number.bits()
        } else {
            number.magnitude().unsigned_abs()
        });
        if self.span > MAX_PRECISION / 4 { Err(Error::TooLarge) } else { Ok(()) }
    }

    /// The inexact number `mantissa / 2^shift`.
    fn unscaled(&mut self, mantissa: IBig, shift: isize) -> Result<Real> {
        let value = if shift >= 0 {
            RBig::from_parts(mantissa, UBig::ONE << shift as usize)
        } else {
            (mantissa << shift.unsigned_abs()).into()
        };
        let number = Real { exact: value.is_zero(), value };
        self.note(&number)?;
        Ok(number)
    }

    fn combine(&mut self, a: &Real, b: &Real, operation: fn(&RBig, &RBig) -> RBig) -> Result<Real> {
        let (left, right) = (a.bits() / 64 + 1, b.bits() / 64 + 1);
        // Reducing a fraction takes far longer than multiplying.
        let work = if a.value.is_int() && b.value.is_int() {
            6 * left * right
        } else {
            40 * left * right + 500 * (left + right)
        };
        self.charge(300 + work)?;
        let result = Real::from(operation(&a.value, &b.value));
        if a.exact && b.exact {
            return if result.bits() > MAX_EXACT_BITS { Err(Error::TooLarge) } else { Ok(result) };
        }
        self.note(a)?;
        self.note(b)?;
        Ok(Real { exact: false, ..result })
    }

    fn rounded(&mut self, number: Real) -> Result<Real> {
        if number.exact {
            return Ok(number);
        }
        let shift = self.precision as isize - number.magnitude();
        self.unscaled(number.scaled(shift), shift)
    }

    pub fn add(&mut self, a: &Real, b: &Real) -> Result<Real> {
        if a.is_zero() || b.is_zero() {
            return Ok(if a.is_zero() { b } else { a }.clone());
        }
        let sum = self.combine(a, b, |a, b| a + b)?;
        let cancels =
            sum.is_zero() || a.magnitude() - sum.magnitude() > self.precision as isize / 2;
        if cancels && !sum.exact { Ok(0.into()) } else { self.rounded(sum) }
    }

    pub fn subtract(&mut self, a: &Real, b: &Real) -> Result<Real> {
        self.add(a, &b.negated())
    }

    pub fn multiply(&mut self, a: &Real, b: &Real) -> Result<Real> {
        if a.is_zero() || b.is_zero() {
            return Ok(0.into());
        }
        let product = self.combine(a, b, |a, b| a * b)?;
        self.rounded(product)
    }

    pub fn divide(&mut self, a: &Real, b: &Real) -> Result<Real> {
        if b.is_zero() {
            return Err(Error::Undefined);
        }
        let (above, below) = b.value.clone().into_parts();
        let inverse = RBig::from_parts_signed(below.into(), above);
        self.charge(30 * (b.bits() / 64 + 1).pow(2))?;
        self.multiply(a, &Real { value: inverse, exact: b.exact })
    }

    pub fn order(&mut self, a: &Real, b: &Real) -> Result<Ordering> {
        Ok(self.subtract(a, b)?.value.numerator().cmp(&IBig::ZERO))
    }

    /// The root of a number that is not negative, for a small `index`. It is exact if it can be.
    fn root(&mut self, number: &Real, index: usize) -> Result<Real> {
        let (above, below) = (number.value.numerator().unsigned_abs(), number.value.denominator());
        // Only square roots have a fast algorithm.
        let work = |bits: usize| (bits / 64 + 8).pow(2) * if index == 2 { 30 } else { 150 * index };
        if number.exact {
            self.charge(work(number.bits()))?;
            let (root_above, root_below) = (above.nth_root(index), below.nth_root(index));
            if root_above.pow(index) == above && root_below.pow(index) == *below {
                return Ok(RBig::from_parts(root_above.into(), root_below).into());
            }
        }
        self.note(number)?;
        self.charge(work(self.precision * index))?;
        let shift = self.precision as isize - number.magnitude() / index as isize;
        self.unscaled(number.scaled(shift * index as isize).nth_root(index), shift)
    }
}
