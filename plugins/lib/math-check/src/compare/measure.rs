//! Values with a unit, a base or a modulus. One side may leave that out, but the two must not differ.

use super::{Comparer, is_collection};
use crate::Result;
use crate::expr::{Expr, Op};

pub fn is_marked(expr: &Expr) -> bool {
    matches!(expr.op(), Some(Op::Unit(_) | Op::Base(_) | Op::Modulo(_)))
}

/// Whether a degree mark stands outside any function.
fn in_degrees(expr: &Expr) -> bool {
    expr.is(&Op::Degrees)
        || (!matches!(expr.op(), Some(Op::Function(_))) && expr.parts().iter().any(in_degrees))
}

/// Whether, as an angle, it can only be meant in radians. `180/\pi` is one in degrees.
fn in_radians(expr: &Expr) -> bool {
    let pis = |expr: &Expr| expr.count(|node| node.is_symbol("pi"));
    let is_arc = |node: &Expr| matches!(node.op(), Some(Op::Function(f)) if f.starts_with("arc"));
    !in_degrees(expr)
        && pis(expr) + expr.count(is_arc) > 0
        && expr.count(|node| node.is(&Op::Invert) && pis(node) > 0) == 0
}

/// Whether one is in degrees, and the other in radians or percent.
pub fn angles_differ(a: &Expr, b: &Expr) -> bool {
    let is_other = |expr: &Expr| in_radians(expr) || expr.is(&Op::Percent);
    (in_degrees(a) && is_other(b)) || (in_degrees(b) && is_other(a))
}

/// Whether a value with a unit is of another kind than `other`, which is in degrees or percent.
fn is_other_kind(measured: &Expr, other: &Expr) -> bool {
    let Expr::Node(Op::Unit(unit), value) = measured else { return false };
    let is_temperature = ["c", "f", "K"].iter().any(|scale| unit.has(scale));
    (in_degrees(other) && !in_degrees(&value[0]) && !is_temperature)
        || (other.is(&Op::Percent) && !value[0].is(&Op::Percent))
}

/// Whether two values cannot be the same, whatever their numbers.
pub fn conflict(gold: &Expr, answer: &Expr) -> bool {
    match (gold.op(), answer.op()) {
        (Some(Op::Unit(wanted)), Some(Op::Unit(given))) => !wanted.agrees_with(given),
        (wanted, given) if is_marked(gold) && is_marked(answer) => wanted != given,
        // A gold answer in a base implies that the problem asks for that base. A reply does not.
        (_, Some(Op::Base(_))) => true,
        _ => {
            is_other_kind(gold, answer)
                || is_other_kind(answer, gold)
                || angles_differ(gold, answer)
        }
    }
}

impl Comparer {
    /// One of the two at least is marked.
    pub(super) fn measures(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let bare = |expr| if is_marked(expr) { &Expr::parts(expr)[0] } else { expr };
        let is_item_of =
            |item, list: &Expr| list.connective().is_some() && !is_collection(bare(item));
        if is_item_of(gold, answer) || is_item_of(answer, gold) {
            // Each item has its own unit.
            return self.collections(gold, answer);
        }
        Ok(!conflict(gold, answer) && self.same(bare(gold), bare(answer))?)
    }
}
