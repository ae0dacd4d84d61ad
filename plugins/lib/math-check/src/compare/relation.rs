//! Equations and inequalities.

use super::points::generic;
use super::{Comparer, measure, members};
use crate::Result;
use crate::evaluate::Evaluator;
use crate::expr::{Connective, Expr, Op, Sign};

/// `left - right`, and how it compares with zero.
type Link = (Expr, Sign);

fn links(relation: &Expr) -> Vec<Link> {
    let Expr::Node(Op::Relation(signs), sides) = relation else { return Vec::new() };
    match relation.assignment() {
        Some((name, value)) => vec![(name.minus(value), signs[0])],
        None => sides
            .windows(2)
            .zip(signs)
            .map(|(pair, sign)| (pair[0].minus(&pair[1]), *sign))
            .collect(),
    }
}

fn with_value(expr: &Expr, name: &str, value: &Expr) -> Expr {
    expr.rewritten(&mut |node| node.is_symbol(name).then(|| value.clone()))
}

impl Comparer {
    /// One of the two at least is a relation.
    pub(super) fn relations(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        if gold.is_relation() && answer.is_relation() {
            let ends = gold.parts().last().zip(answer.parts().last());
            if ends.is_some_and(|(gold, answer)| measure::conflict(gold, answer)) {
                return Ok(false);
            }
            return Ok(self.assignments(gold, answer)?
                || self.chains(gold, answer)?
                || self.regions(gold, answer)?);
        }
        // Against a list, each member is compared by itself, so that `x = 5` is not `y = 5, z = 5`.
        let lists_relations =
            |expr: &Expr| !expr.is_relation() && members(expr).iter().any(Expr::is_relation);
        let same = if lists_relations(gold) || lists_relations(answer) {
            self.spread(gold, answer)? || self.collections(gold, answer)?
        } else if let Some(value) = self.stated_value(gold)? {
            self.same(value, answer)?
        } else if let Some(value) = self.stated_value(answer)? {
            self.same(gold, value)?
        } else {
            false
        };
        Ok(same || self.regions(gold, answer)?)
    }

    /// `x = 1, x = -1` against `x \in \{1, -1\}`, either way round.
    fn spread(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let spread = |expr: &Expr| {
            let (name, values) = expr.assignment().filter(|(_, values)| values.is(&Op::Set))?;
            let each =
                |value: &Expr| Op::Relation(vec![Sign::Equal]).of([name.clone(), value.clone()]);
            (name.size() < 8).then(|| {
                Expr::Node(Op::List(Connective::Or), values.parts().iter().map(each).collect())
            })
        };
        match (spread(gold), spread(answer)) {
            (Some(gold), _) => self.same(&gold, answer),
            (_, Some(answer)) => self.same(gold, &answer),
            _ => Ok(false),
        }
    }

    /// The value that an equation arrives at. `x = 5` and `2 + 2 = 4` have one, `2x + y = 1` has none.
    fn stated_value<'a>(&mut self, expr: &'a Expr) -> Result<Option<&'a Expr>> {
        let Expr::Node(Op::Relation(signs), sides) = expr else { return Ok(None) };
        let (first, last) = (&sides[0], &sides[sides.len() - 1]);
        // `17 = 18` is two guesses.
        let before = &sides[sides.len() - 2];
        let ends = (before.without_unit(), last.without_unit());
        let converts = before.op().is_some() && before.op() != last.op();
        if matches!(ends, (Expr::Number(a), Expr::Number(b)) if a != b) && !converts {
            return Ok(None);
        } else if expr.assignment().is_some() {
            return Ok(Some(last));
        } else if signs.iter().any(|sign| *sign != Sign::Equal) {
            return Ok(None);
        }
        let is_arithmetic = self.variables(&[before, last]).is_empty();
        Ok((is_arithmetic || self.identical(first, last)?).then_some(last))
    }

    fn assignments(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let (Some((name, wanted)), Some((other, given))) = (gold.assignment(), answer.assignment())
        else {
            return Ok(false);
        };
        if name == other {
            return self.same(wanted, given);
        }
        // `(p, q) = (1, 2)` is `(q, p) = (2, 1)`.
        let pairs = |names: &Expr, values: &Expr| {
            let fits = names.is(&Op::Tuple)
                && values.is(&Op::Tuple)
                && names.parts().len() == values.parts().len();
            let pair = |(name, value): (&Expr, &Expr)| {
                Op::Relation(vec![Sign::Equal]).of([name.clone(), value.clone()])
            };
            fits.then(|| names.parts().iter().zip(values.parts()).map(pair).collect::<Vec<_>>())
        };
        match (pairs(name, wanted), pairs(other, given)) {
            (Some(gold), Some(answer)) => self.in_any_order(&gold, &answer),
            _ => Ok(false),
        }
    }

    fn chains(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        // Without variables, all true statements would be the same, so the sides themselves must be.
        if self.variables(&[gold]).is_empty() || self.variables(&[answer]).is_empty() {
            let (Some(Op::Relation(wanted)), Some(Op::Relation(given))) = (gold.op(), answer.op())
            else {
                return Ok(false);
            };
            let reversed: Vec<_> = answer.parts().iter().rev().cloned().collect();
            let mirrors = wanted.iter().copied().eq(given.iter().rev().map(|sign| sign.mirrored()));
            return Ok((wanted == given && self.in_order(gold.parts(), answer.parts())?)
                || (mirrors && self.in_order(gold.parts(), &reversed)?));
        }
        let (wanted, mut given) = (links(gold), links(answer));
        if wanted.len() != given.len() {
            return Ok(false);
        }
        for _ in 0..wanted.len().min(2) {
            let mut all = true;
            for (wanted, given) in wanted.iter().zip(&given) {
                all = all && self.proportional(wanted, given)?;
            }
            if all {
                return Ok(true);
            }
            given.reverse();
        }
        let are_equations =
            matches!((&wanted[..], &given[..]), ([(_, Sign::Equal)], [(_, Sign::Equal)]));
        Ok(are_equations
            && (self.solves(gold, &given[0].0)? || self.solves(answer, &wanted[0].0)?))
    }

    /// Whether one link is the other times a constant, of the sign that keeps its meaning.
    fn proportional(&mut self, (wanted, sign): &Link, (given, given_sign): &Link) -> Result<bool> {
        let names = self.variables(&[wanted, given]);
        if names.is_empty() || *sign == Sign::In || ![*sign, sign.mirrored()].contains(given_sign) {
            return Ok(false);
        }
        let fixed = |expr: &Expr| {
            expr.rewritten(&mut |node| {
                let Expr::Symbol(name) = node else { return None };
                Some(Expr::Number(generic(0, 100 + names.binary_search(&name.as_str()).ok()?)))
            })
        };
        let factor = Op::Product.of([fixed(wanted), Op::Invert.of([fixed(given)])]);
        let fits = self.calc.with_enough_precision(|calc| {
            let factor = Evaluator::new(calc, &[]).value(&factor)?;
            Ok(!factor.is_zero()
                && (*sign == sign.mirrored()
                    || factor.as_real()?.is_negative() == (sign != given_sign)))
        });
        if self.false_if_undecided(fits)? {
            return self.identical(wanted, &Op::Product.of([factor, given.clone()]));
        }
        // A factorial has no value at that point, but the sides may simply be the same.
        Ok((sign == given_sign && self.identical(wanted, given)?)
            || (sign.mirrored() == *given_sign
                && self.identical(wanted, &Op::Negate.of([given.clone()]))?))
    }

    /// Whether `y = …` is the one solution of `difference = 0`, as `y = 1/x` is of `xy = 1`.
    fn solves(&mut self, equation: &Expr, difference: &Expr) -> Result<bool> {
        let Some((Expr::Symbol(name), value)) = equation.assignment() else { return Ok(false) };
        let others = self.variables(&[value]);
        // `x = 0` does not solve `xy = 0`, which has a further variable.
        let mut all = self.variables(&[difference]);
        all.retain(|own| own != name);
        if others.is_empty() || others != all {
            return Ok(false);
        }
        self.calc.charge(200 * value.size() * difference.size())?;
        let at = |value| with_value(difference, name, &Expr::integer(value));
        let slope = at(2).minus(&at(1));
        let line = Op::Product.of([slope.clone(), Expr::symbol(name).minus(value)]);
        // With a whole polynomial for `y`, a slope that varies would bring solutions of its own.
        let has_poles =
            value.count(|node| node.is(&Op::Invert) && !Expr::variables(&[node]).is_empty()) > 0;
        Ok(has_poles
            && !self.identical(&slope, &Expr::integer(0))?
            && self.identical(difference, &line)?)
    }
}
