//! Normalises lists and relations.

use super::Parser;
use crate::expr::{Connective, Expr, Op, Sign};
use crate::{Error, Result};

/// The most independent `\pm` signs in one item.
const MAX_FREE_SIGNS: usize = 4;

/// `x \approx 0.33` is an equation. In `x = \frac13 \approx 0.33`, the last two are one value.
pub fn relation(mut signs: Vec<Sign>, mut sides: Vec<Expr>) -> Expr {
    if let Some(at) = signs.iter().position(|sign| *sign == Sign::About) {
        let kept = if sides[at].is_name() && at == 0 { 1 } else { at };
        signs[at] = Sign::Equal;
        if let [exact, .., rounded] = &mut sides[kept..] {
            *exact = Op::Rounded.of([exact.clone(), rounded.clone()]);
        }
        signs.truncate(kept);
        sides.truncate(kept + 1);
    }
    // The infinite end of `1 < x < \infty` says nothing.
    let infinity = Expr::symbol("infty");
    if sides.len() == 3 && signs[1] == Sign::Less && sides[2] == infinity {
        (_, _) = (signs.pop(), sides.pop());
    } else if sides.len() == 3 && signs[0] == Sign::Less && sides[0] == Op::Negate.of([infinity]) {
        (_, _) = (signs.remove(0), sides.remove(0));
    }
    Op::Relation(signs).joining(sides)
}

/// `p = 5, q = 2; p = 7, q = 2` becomes `(p, q) = (5, 2), (p, q) = (7, 2)`.
pub fn grouped(items: Vec<Expr>, connective: Connective) -> Vec<Expr> {
    let Some(pairs) = items.iter().map(Expr::assignment).collect::<Option<Vec<_>>>() else {
        return items;
    };
    let width = (1..pairs.len()).find(|&at| pairs[at].0 == pairs[0].0).unwrap_or(pairs.len());
    let repeats =
        pairs.len() % width == 0 && pairs.iter().zip(&pairs[width..]).all(|(a, b)| a.0 == b.0);
    // `x_1` and `x_2` are the roots of one equation, in no order.
    let stem = |name: &Expr| match name {
        Expr::Symbol(name) => name.split_once('_').map(|(stem, _)| stem.to_owned()),
        _ => None,
    };
    let are_roots = stem(pairs[0].0)
        .is_some_and(|first| pairs.iter().all(|(name, _)| stem(name).as_ref() == Some(&first)));
    let are_alternatives = connective == Connective::Or && width == pairs.len();
    if width == 1 || !repeats || are_roots || are_alternatives {
        return items;
    }
    let solution = |pairs: &[(&Expr, &Expr)]| {
        let mut pairs = pairs.to_vec();
        // Coordinates have their order, whichever is written first.
        for order in [["x", "y", "z"], ["a", "b", "c"]] {
            let place = |name: &Expr| order.iter().position(|own| name.is_symbol(own));
            if pairs.iter().all(|(name, _)| place(name).is_some()) {
                pairs.sort_by_key(|(name, _)| place(name));
            }
        }
        let (names, values) =
            pairs.into_iter().map(|(name, value)| (name.clone(), value.clone())).unzip();
        Op::Relation(vec![Sign::Equal])
            .of([Expr::Node(Op::Tuple, names), Expr::Node(Op::Tuple, values)])
    };
    pairs.chunks(width).map(solution).collect()
}

/// Resolves each `\pm` by the next bit of `signs`. If they are `linked`, all use the same bit.
fn with_signs(expr: &Expr, signs: &mut usize, linked: bool) -> Expr {
    expr.rewritten(&mut |node| {
        let Expr::Node(Op::PlusMinus(flipped), parts) = node else { return None };
        let negative = (*signs & 1 == 1) != *flipped;
        *signs >>= usize::from(!linked);
        let value = with_signs(&parts[0], signs, linked);
        Some(if negative { Op::Negate.of([value]) } else { value })
    })
}

impl Parser<'_> {
    /// An item with `\pm` stands for one item for each choice of signs. A `\mp` links them all.
    pub(super) fn both_signs(&mut self, items: Vec<Expr>) -> Result<Vec<Expr>> {
        let mut all = Vec::new();
        for item in items {
            let linked = item.count(|node| node.is(&Op::PlusMinus(true))) > 0;
            let free = if linked { 1 } else { item.count(|node| node.is(&Op::PlusMinus(false))) };
            match free {
                0 => all.push(item),
                1..=MAX_FREE_SIGNS => {
                    for mut signs in 0..1 << free {
                        all.push(with_signs(&self.copy(&item)?, &mut signs, linked));
                    }
                }
                _ => return Err(Error::TooLarge),
            }
        }
        Ok(all)
    }
}
