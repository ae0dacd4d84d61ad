//! The value of an expression at one point.

use dashu_ratio::RBig;

use crate::arithmetic::{Complex, Machine, Real};
use crate::expr::{Expr, Op};
use crate::{Stop, Work};

pub struct Evaluator<'a> {
    machine: &'a mut Machine,
    /// The variables, sorted by name. An `i` that is not among them is the imaginary unit.
    point: &'a [(&'a str, Real)],
    /// Degree marks count inside a trigonometric function, and nowhere else.
    in_angle: bool,
    /// With this, `|u|` is `u`, or with `true` it is `-u`.
    pub abs_negates: Option<bool>,
    /// A function of real numbers has given one that is not.
    pub left_reals: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(machine: &'a mut Machine, point: &'a [(&'a str, Real)]) -> Self {
        Self { machine, point, in_angle: false, abs_negates: None, left_reals: false }
    }

    pub fn value(&mut self, expr: &Expr) -> Work<Complex> {
        self.machine.charge(300)?;
        let (op, parts) = match expr {
            Expr::Number(number) | Expr::Decimal(number) => {
                return Ok(Complex::real(number.clone()));
            }
            Expr::Symbol(name) => return self.symbol(name),
            Expr::Word(_) => return Err(Stop::Meaningless),
            Expr::Node(Op::Power, parts) if parts[0].is_symbol("e") => {
                return self.value(&parts[1])?.exp(self.machine);
            }
            Expr::Node(op, parts) => (op, parts),
        };
        let outer = self.in_angle;
        self.in_angle |= matches!(op, Op::Function("sin" | "cos" | "tan" | "cot" | "sec" | "csc"));
        let values = parts.iter().map(|part| self.value(part)).collect::<Work<Vec<_>>>()?;
        self.in_angle = outer;
        let value = self.apply(op, &values)?;
        self.left_reals |= !value.im.is_zero() && values.iter().all(|value| value.im.is_zero());
        Ok(value)
    }

    fn symbol(&mut self, name: &str) -> Work<Complex> {
        match (name, self.point.binary_search_by_key(&name, |(name, _)| name)) {
            (_, Ok(at)) => Ok(Complex::real(self.point[at].1.clone())),
            ("pi", _) => self.machine.pi().map(Complex::real),
            ("e", _) => Complex::real(1).exp(self.machine),
            ("i", _) => Ok(Complex::real(1).times_i()),
            _ => Err(Stop::Meaningless),
        }
    }

    fn apply(&mut self, op: &Op, values: &[Complex]) -> Work<Complex> {
        let machine = &mut *self.machine;
        match (op, values) {
            (Op::Sum, _) => {
                values.iter().try_fold(Complex::real(0), |sum, term| sum.plus(term, machine))
            }
            (Op::Product, [first, rest @ ..]) => {
                rest.iter().try_fold(first.clone(), |all, factor| all.times(factor, machine))
            }
            (Op::Negate, [x]) => Ok(x.negated()),
            (Op::Invert, [x]) => Complex::real(1).over(x, machine),
            (Op::Ratio, [a, b]) => a.over(b, machine),
            (Op::Power, [base, exponent]) => base.power(exponent, machine),
            (Op::Percent, [x]) => x.over(&Complex::real(100), machine),
            (Op::Degrees, [x]) if self.in_angle => {
                x.times(&Complex::real(machine.pi()?), machine)?.over(&Complex::real(180), machine)
            }
            (Op::Degrees | Op::Unit(_), [x]) | (Op::Rounded, [x, _]) => Ok(x.clone()),
            (Op::Function("abs"), [x]) => Ok(match self.abs_negates {
                Some(true) => x.negated(),
                Some(false) => x.clone(),
                None => Complex::real(x.abs(machine)?),
            }),
            (Op::Function("log"), [x, base]) => x.ln(machine)?.over(&base.ln(machine)?, machine),
            (Op::Function("binom"), [n, k]) => {
                machine.binomial(n.as_real()?, k.as_real()?).map(Complex::real)
            }
            (Op::Function(name @ ("max" | "min" | "gcd" | "lcm")), [first, rest @ ..])
                if !rest.is_empty() =>
            {
                let fold = |a, b: &Complex| pair_function(machine, name, a, b.as_real()?);
                rest.iter().try_fold(first.as_real()?.clone(), fold).map(Complex::real)
            }
            (Op::Function(name), [x]) => {
                machine.once(name, x, |machine| function(machine, name, x))
            }
            (Op::Apply(name), _) => unknown_function(machine, name, values),
            _ => Err(Stop::Meaningless),
        }
    }
}

fn pair_function(machine: &mut Machine, name: &str, a: Real, b: &Real) -> Work<Real> {
    match name {
        "gcd" => machine.gcd(&a, b),
        "lcm" => {
            let (product, gcd) = (machine.multiply(&a, b)?, machine.gcd(&a, b)?);
            machine.divide(&product.abs(), &gcd)
        }
        _ => Ok(if machine.order(&a, b)?.is_lt() == (name == "max") { b.clone() } else { a }),
    }
}

fn function(machine: &mut Machine, name: &str, x: &Complex) -> Work<Complex> {
    let one = Complex::real(1);
    let real = match name {
        "exp" => return x.exp(machine),
        "ln" => return x.ln(machine),
        "log" | "lg" => return x.ln(machine)?.over(&Complex::real(10).ln(machine)?, machine),
        "sin" | "cos" | "tan" | "cot" | "sec" | "csc" | "sinh" | "cosh" | "tanh" | "coth" => {
            let (sin, cos) =
                if name.ends_with('h') { sinh_cosh(machine, x)? } else { sin_cos(machine, x)? };
            let (above, below) = match &name[..3] {
                "sin" => (&sin, &one),
                "cos" => (&cos, &one),
                "tan" => (&sin, &cos),
                "cot" => (&cos, &sin),
                "sec" => (&one, &cos),
                _ => (&one, &sin),
            };
            return above.over(below, machine);
        }
        "arcsin" | "arccos" => {
            let half = Complex::real(RBig::from_parts(1.into(), 2u8.into()));
            let other = one.minus(&x.times(x, machine)?, machine)?.power(&half, machine)?;
            let (across, up) = if name == "arcsin" { (&other, x) } else { (x, &other) };
            machine.angle(across.as_real()?, up.as_real()?)?
        }
        "arctan" => machine.angle(&one.re, x.as_real()?)?,
        "arccot" => machine.angle(x.as_real()?, &one.re)?,
        "floor" => machine.floor(x.as_real()?)?.into(),
        "ceil" => (-machine.floor(&x.as_real()?.negated())?).into(),
        "!" | "!!" => machine.factorial(x.as_real()?, name.len())?,
        _ => return Err(Stop::Meaningless),
    };
    Ok(Complex::real(real))
}

fn sinh_cosh(machine: &mut Machine, x: &Complex) -> Work<(Complex, Complex)> {
    let (rising, two) = (x.exp(machine)?, Complex::real(2));
    let falling = Complex::real(1).over(&rising, machine)?;
    Ok((
        rising.minus(&falling, machine)?.over(&two, machine)?,
        rising.plus(&falling, machine)?.over(&two, machine)?,
    ))
}

fn sin_cos(machine: &mut Machine, x: &Complex) -> Work<(Complex, Complex)> {
    if x.im.is_zero() {
        return machine.sin_cos(&x.re).map(|(sin, cos)| (Complex::real(sin), Complex::real(cos)));
    }
    let (sinh, cosh) = sinh_cosh(machine, &x.times_i())?;
    Ok((sinh.times_i().negated(), cosh))
}

/// Stands in for a function that is only named: it differs for each name, and has no symmetry.
fn unknown_function(machine: &mut Machine, name: &str, arguments: &[Complex]) -> Work<Complex> {
    let seed = name.bytes().fold(7, |hash, byte| (hash * 131 + u32::from(byte)) % 65_521);
    let mut value = Complex::real(RBig::from_parts((seed + 65_521).into(), 65_537u32.into()));
    for argument in arguments {
        let shifted = argument.plus(&value, machine)?;
        let bend = shifted.times(&shifted, machine)?.plus(&Complex::real(3), machine)?;
        value = value.times(&value, machine)?.plus(&shifted.over(&bend, machine)?, machine)?;
    }
    Ok(value)
}
