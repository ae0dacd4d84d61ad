//! The value of an expression at one point.

use dashu_ratio::RBig;

use crate::arithmetic::{Calculator, Complex, Real};
use crate::expr::{Expr, Op};
use crate::{Error, Result};

pub struct Evaluator<'a> {
    calc: &'a mut Calculator,
    /// The variables, sorted by name. An `i` that is not among them is the imaginary unit.
    point: &'a [(&'a str, Real)],
    /// Degree marks count inside a trigonometric function, and nowhere else.
    in_angle: bool,
    /// With this, `|u|` is `u`, or with `true` it is `-u`.
    pub abs_negates: Option<bool>,
    /// A function with real arguments has returned a complex value.
    pub left_reals: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(calc: &'a mut Calculator, point: &'a [(&'a str, Real)]) -> Self {
        Self { calc, point, in_angle: false, abs_negates: None, left_reals: false }
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Complex> {
        self.calc.charge(300)?;
        let (op, parts) = match expr {
            Expr::Number(number) | Expr::Decimal(number) => {
                return Ok(Complex::real(number.clone()));
            }
            Expr::Symbol(name) => return self.symbol(name),
            Expr::Word(_) => return Err(Error::Undefined),
            Expr::Node(Op::Power, parts) if parts[0].is_symbol("e") => {
                return self.value(&parts[1])?.exp(self.calc);
            }
            Expr::Node(op, parts) => (op, parts),
        };
        let outer = self.in_angle;
        self.in_angle |= matches!(op, Op::Function("sin" | "cos" | "tan" | "cot" | "sec" | "csc"));
        let values = parts.iter().map(|part| self.value(part)).collect::<Result<Vec<_>>>()?;
        self.in_angle = outer;
        let value = self.apply(op, &values)?;
        self.left_reals |= !value.im.is_zero() && values.iter().all(|value| value.im.is_zero());
        Ok(value)
    }

    fn symbol(&mut self, name: &str) -> Result<Complex> {
        match (name, self.point.binary_search_by_key(&name, |(name, _)| name)) {
            (_, Ok(at)) => Ok(Complex::real(self.point[at].1.clone())),
            ("pi", _) => self.calc.pi().map(Complex::real),
            ("e", _) => Complex::real(1).exp(self.calc),
            ("i", _) => Ok(Complex::real(1).times_i()),
            _ => Err(Error::Undefined),
        }
    }

    fn apply(&mut self, op: &Op, values: &[Complex]) -> Result<Complex> {
        let calc = &mut *self.calc;
        match (op, values) {
            (Op::Sum, _) => {
                values.iter().try_fold(Complex::real(0), |sum, term| sum.plus(term, calc))
            }
            (Op::Product, [first, rest @ ..]) => {
                rest.iter().try_fold(first.clone(), |all, factor| all.times(factor, calc))
            }
            (Op::Negate, [x]) => Ok(x.negated()),
            (Op::Invert, [x]) => Complex::real(1).over(x, calc),
            (Op::Ratio, [a, b]) => a.over(b, calc),
            (Op::Power, [base, exponent]) => base.power(exponent, calc),
            (Op::Percent, [x]) => x.over(&Complex::real(100), calc),
            (Op::Degrees, [x]) if self.in_angle => {
                x.times(&Complex::real(calc.pi()?), calc)?.over(&Complex::real(180), calc)
            }
            (Op::Degrees | Op::Unit(_), [x]) | (Op::Rounded, [x, _]) => Ok(x.clone()),
            (Op::Function("abs"), [x]) => Ok(match self.abs_negates {
                Some(true) => x.negated(),
                Some(false) => x.clone(),
                None => Complex::real(x.abs(calc)?),
            }),
            (Op::Function("log"), [x, base]) => x.ln(calc)?.over(&base.ln(calc)?, calc),
            (Op::Function("binom"), [n, k]) => {
                calc.binomial(n.as_real()?, k.as_real()?).map(Complex::real)
            }
            (Op::Function(name @ ("max" | "min" | "gcd" | "lcm")), [first, rest @ ..])
                if !rest.is_empty() =>
            {
                let fold = |a, b: &Complex| pair_function(calc, name, a, b.as_real()?);
                rest.iter().try_fold(first.as_real()?.clone(), fold).map(Complex::real)
            }
            (Op::Function(name), [x]) => calc.memoized(name, x, |calc| function(calc, name, x)),
            (Op::Apply(name), _) => unknown_function(calc, name, values),
            _ => Err(Error::Undefined),
        }
    }
}

fn pair_function(calc: &mut Calculator, name: &str, a: Real, b: &Real) -> Result<Real> {
    match name {
        "gcd" => calc.gcd(&a, b),
        "lcm" => {
            let (product, gcd) = (calc.multiply(&a, b)?, calc.gcd(&a, b)?);
            calc.divide(&product.abs(), &gcd)
        }
        _ => Ok(if calc.order(&a, b)?.is_lt() == (name == "max") { b.clone() } else { a }),
    }
}

fn function(calc: &mut Calculator, name: &str, x: &Complex) -> Result<Complex> {
    let one = Complex::real(1);
    let real = match name {
        "exp" => return x.exp(calc),
        "ln" => return x.ln(calc),
        "log" | "lg" => return x.ln(calc)?.over(&Complex::real(10).ln(calc)?, calc),
        "sin" | "cos" | "tan" | "cot" | "sec" | "csc" | "sinh" | "cosh" | "tanh" | "coth" => {
            let (sin, cos) =
                if name.ends_with('h') { sinh_cosh(calc, x)? } else { sin_cos(calc, x)? };
            let (above, below) = match &name[..3] {
                "sin" => (&sin, &one),
                "cos" => (&cos, &one),
                "tan" => (&sin, &cos),
                "cot" => (&cos, &sin),
                "sec" => (&one, &cos),
                _ => (&one, &sin),
            };
            return above.over(below, calc);
        }
        "arcsin" | "arccos" => {
            let half = Complex::real(RBig::from_parts(1.into(), 2u8.into()));
            let other = one.minus(&x.times(x, calc)?, calc)?.power(&half, calc)?;
            let (across, up) = if name == "arcsin" { (&other, x) } else { (x, &other) };
            calc.angle(across.as_real()?, up.as_real()?)?
        }
        "arctan" => calc.angle(&one.re, x.as_real()?)?,
        "arccot" => calc.angle(x.as_real()?, &one.re)?,
        "floor" => calc.floor(x.as_real()?)?.into(),
        "ceil" => (-calc.floor(&x.as_real()?.negated())?).into(),
        "!" | "!!" => calc.factorial(x.as_real()?, name.len())?,
        _ => return Err(Error::Undefined),
    };
    Ok(Complex::real(real))
}

fn sinh_cosh(calc: &mut Calculator, x: &Complex) -> Result<(Complex, Complex)> {
    let (rising, two) = (x.exp(calc)?, Complex::real(2));
    let falling = Complex::real(1).over(&rising, calc)?;
    Ok((
        rising.minus(&falling, calc)?.over(&two, calc)?,
        rising.plus(&falling, calc)?.over(&two, calc)?,
    ))
}

fn sin_cos(calc: &mut Calculator, x: &Complex) -> Result<(Complex, Complex)> {
    if x.im.is_zero() {
        return calc.sin_cos(&x.re).map(|(sin, cos)| (Complex::real(sin), Complex::real(cos)));
    }
    let (sinh, cosh) = sinh_cosh(calc, &x.times_i())?;
    Ok((sinh.times_i().negated(), cosh))
}

/// Stands in for a function that is only named: it differs for each name, and has no symmetry.
fn unknown_function(calc: &mut Calculator, name: &str, arguments: &[Complex]) -> Result<Complex> {
    let seed = name.bytes().fold(7, |hash, byte| (hash * 131 + u32::from(byte)) % 65_521);
    let mut value = Complex::real(RBig::from_parts((seed + 65_521).into(), 65_537u32.into()));
    for argument in arguments {
        let shifted = argument.plus(&value, calc)?;
        let bend = shifted.times(&shifted, calc)?.plus(&Complex::real(3), calc)?;
        value = value.times(&value, calc)?.plus(&shifted.over(&bend, calc)?, calc)?;
    }
    Ok(value)
}
