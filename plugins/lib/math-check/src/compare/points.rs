//! The points at which two expressions are compared.

use dashu_ratio::RBig;

use crate::arithmetic::Real;
use crate::expr::{Expr, Op};

pub type Point<'a> = Vec<(&'a str, Real)>;

/// Enough for functions that are equal everywhere once they are equal somewhere.
pub const SMOOTH_POINTS: usize = 3;
/// Roots, logarithms and absolute values need points of every sign and magnitude.
const BRANCHING_POINTS: usize = 17;
/// Covers every residue for moduli up to this.
const INTEGER_POINTS: usize = 30;
const LARGE_INTEGERS: [u64; 4] = [101, 360, 1009, 1_000_000_000_037];

fn has_variable(expr: &Expr) -> bool {
    !Expr::variables(&[expr]).is_empty()
}

fn needs_integers(node: &Expr) -> bool {
    match node {
        Expr::Node(Op::Function("!" | "!!" | "binom" | "gcd" | "lcm"), _) => has_variable(node),
        Expr::Node(Op::Power, parts) => {
            parts[0].is(&Op::Negate) && !has_variable(&parts[0]) && has_variable(&parts[1])
        }
        _ => false,
    }
}

fn branches(node: &Expr) -> bool {
    match node {
        Expr::Node(Op::Function("sin" | "cos" | "tan" | "cot" | "sec" | "csc" | "exp"), _) => false,
        Expr::Node(Op::Function(_), _) => has_variable(node),
        // A power with a variable exponent is only meant for a positive base.
        Expr::Node(Op::Power, parts) => {
            !matches!(parts[1], Expr::Number(_))
                && has_variable(&parts[0])
                && !has_variable(&parts[1])
        }
        _ => false,
    }
}

/// SplitMix64, written out so that no library upgrade can change the points.
fn mix(seed: usize) -> usize {
    let value = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 40) as usize
}

/// A generic value for the variable at index `place`, at point number `round`.
pub fn generic(round: usize, place: usize) -> RBig {
    let random = mix(round * 4096 + place);
    let (least, width) = match round {
        0 | 3 | 14.. => (100, 850),
        12 | 13 => (1_000_000, 9_000_000),
        10 | 11 => (5000, 30_000),
        _ if (round + place).is_multiple_of(3) => (100, 850),
        _ => (1100, 2900),
    };
    let negative = match round {
        ..SMOOTH_POINTS | 10 | 12 | 14 | 16 => false,
        3 | 4 | 11 | 13 | 15 => true,
        // Any two of the first variables have opposite signs somewhere, each way round.
        _ => (place >> ((round - 5) / 2)) % 2 != round % 2,
    };
    let size = RBig::from_parts(
        (least + random % width).into(),
        [1009u16, 1013, 1019, 1021][(round + place) % 4].into(),
    );
    let far = RBig::from(10u64.pow(12));
    let size = match round {
        14 | 15 => size * far,
        16 => size / far,
        _ => size,
    };
    if negative { -size } else { size }
}

pub struct Points<'a> {
    names: Vec<&'a str>,
    all_integers: bool,
    /// There is a floor or a ceiling. Then `x`, `y`, `z` and `t` are reals, and other variables
    /// integers.
    rounds: bool,
    pub count: usize,
}

impl<'a> Points<'a> {
    pub fn new(exprs: &[&Expr], names: Vec<&'a str>) -> Self {
        let any = |wanted: fn(&Expr) -> bool| {
            !names.is_empty() && exprs.iter().any(|expr| expr.count(wanted) > 0)
        };
        let all_integers = any(needs_integers);
        let rounds = any(|node| matches!(node.op(), Some(Op::Function("floor" | "ceil"))));
        let count = match (all_integers || rounds, any(branches)) {
            _ if names.is_empty() => 1,
            (true, _) => INTEGER_POINTS + LARGE_INTEGERS.len(),
            (_, true) => BRANCHING_POINTS,
            _ => SMOOTH_POINTS,
        };
        Self { names, all_integers, rounds, count }
    }

    pub fn get(&self, round: usize) -> Point<'a> {
        let value = |place: usize, name: &str| {
            // Rounding jumps at the integers, so real variables get some integer points too.
            let counts = !matches!(name, "x" | "y" | "z" | "t") || round >= INTEGER_POINTS;
            if !(self.all_integers || self.rounds && counts) {
                return generic(round % BRANCHING_POINTS, place);
            }
            match round.checked_sub(INTEGER_POINTS) {
                Some(at) => LARGE_INTEGERS[(at + place) % LARGE_INTEGERS.len()] + place as u64,
                None if place == 0 => round as u64 + 2,
                None => (mix(round * 4096 + place) % INTEGER_POINTS + 2) as u64,
            }
            .into()
        };
        self.names
            .iter()
            .enumerate()
            .map(|(place, name)| (*name, value(place, name).into()))
            .collect()
    }
}
