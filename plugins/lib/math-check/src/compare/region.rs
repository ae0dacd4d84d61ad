//! Sets of real numbers, whether written as intervals or as conditions on one variable.
//!
//! Membership changes only at a few breakpoints. Two sets are equal if they agree at the
//! breakpoints of both, between them and beyond them.

use super::{Comparer, is_collection, is_set_algebra, members};
use crate::arithmetic::{Calculator, Complex, Real};
use crate::evaluate::Evaluator;
use crate::expr::{Connective, Expr, Op, Sign};
use crate::{Error, Result};

struct NumberLine<'a> {
    calc: &'a mut Calculator,
    variable: &'a str,
    /// Sorted, without repeats.
    breakpoints: Vec<Real>,
}

impl Comparer {
    pub(super) fn regions(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let is_condition = |expr: &Expr| {
            let constrains = |item: &Expr| match item.assignment() {
                Some((_, value)) => is_collection(value) && item.is(&Op::Relation(vec![Sign::In])),
                None => item.is_relation() && !Expr::variables(&[item]).is_empty(),
            };
            members(expr).iter().flat_map(members).any(constrains)
        };
        let has_relation =
            |expr: &Expr| members(expr).iter().flat_map(members).any(Expr::is_relation);
        // An inequality is not an answer where an interval was asked for.
        let applies = if is_condition(gold) {
            has_relation(answer) || is_collection(answer)
        } else if has_relation(answer) {
            has_relation(gold) && is_condition(answer)
        } else {
            is_set_algebra(gold) || is_set_algebra(answer)
        };
        // In a union, guesses that lie inside another part would go unnoticed.
        let is_guess = |item: &Expr| {
            !is_collection(item)
                && (!item.is_relation()
                    || item.assignment().is_some_and(|(_, value)| !is_collection(value)))
        };
        let (given, is_list) = (members(answer), answer.connective().is_some());
        let count_guesses = |items: &[Expr]| items.iter().filter(|item| is_guess(item)).count();
        let is_padded = is_list
            && count_guesses(given)
                > count_guesses(members(gold)) + gold.count(|node| node.is(&Op::Set));
        let names =
            if applies && !is_padded { self.variables(&[gold, answer]) } else { return Ok(false) };
        if names.len() > 1 {
            return Ok(false);
        }
        let variable = names.first().copied().unwrap_or_default();
        let same = self.calc.with_enough_precision(|calc| {
            NumberLine { calc, variable, breakpoints: Vec::new() }.agree(gold, answer)
        });
        self.false_if_undecided(same)
    }
}

/// -1 or 1 for an infinite end.
fn infinity(end: &Expr) -> Option<i8> {
    match end {
        Expr::Node(Op::Negate, parts) if parts[0].is_symbol("infty") => Some(-1),
        _ => end.is_symbol("infty").then_some(1),
    }
}

impl NumberLine<'_> {
    fn agree(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        self.find_breakpoints(gold)?;
        self.find_breakpoints(answer)?;
        let mut probes = self.breakpoints.clone();
        for pair in self.breakpoints.windows(2) {
            let sum = self.calc.add(&pair[0], &pair[1])?;
            probes.push(self.calc.divide(&sum, &2.into())?);
        }
        let zero = Real::from(0);
        probes.push(self.calc.subtract(self.breakpoints.first().unwrap_or(&zero), &1.into())?);
        probes.push(self.calc.add(self.breakpoints.last().unwrap_or(&zero), &1.into())?);
        let mut wanted = self.holds(gold, &probes)?;
        // A gold answer is never empty, so its "x < 1 and x > 3" lists two ranges.
        if gold.connective() == Some(Connective::And) && !wanted.contains(&true) {
            wanted = self.holds(&Expr::Node(Op::Union, gold.parts().to_vec()), &probes)?;
        }
        // Without the first test, any two unsatisfiable conditions would be equal.
        Ok(wanted.contains(&true) && wanted == self.holds(answer, &probes)?)
    }

    fn constant(&mut self, expr: &Expr) -> Result<Real> {
        Evaluator::new(self.calc, &[]).value(expr)?.as_real().cloned()
    }

    fn add_breakpoint(&mut self, value: Real) -> Result<()> {
        let mut at = 0;
        while let Some(known) = self.breakpoints.get(at) {
            match self.calc.order(known, &value)? {
                std::cmp::Ordering::Less => at += 1,
                std::cmp::Ordering::Equal => return Ok(()),
                std::cmp::Ordering::Greater => break,
            }
        }
        self.breakpoints.insert(at, value);
        Ok(())
    }

    fn find_breakpoints(&mut self, set: &Expr) -> Result<()> {
        match set {
            Expr::Node(Op::Relation(signs), sides)
                if signs == &[Sign::In] && sides[0].is_symbol(self.variable) =>
            {
                self.find_breakpoints(&sides[1])
            }
            Expr::Node(Op::Relation(_), sides) => {
                sides.windows(2).try_for_each(|pair| self.find_roots(&pair[0].minus(&pair[1])))
            }
            _ if is_collection(set) => {
                set.parts().iter().try_for_each(|part| self.find_breakpoints(part))
            }
            _ if infinity(set).is_some() => Ok(()),
            _ => self.constant(set).and_then(|value| self.add_breakpoint(value)),
        }
    }

    /// Finds the roots of a polynomial up to degree 2, with one absolute value in it at most.
    fn find_roots(&mut self, difference: &Expr) -> Result<()> {
        let bars = difference.count(|node| node.is(&Op::Function("abs")));
        if bars > 1
            || difference.count(|node| {
                matches!(node.op(), Some(Op::Function(name)) if *name != "abs")
                    && !Expr::variables(&[node]).is_empty()
            }) > 0
        {
            return Err(Error::Undefined);
        }
        for negates in [false, true].into_iter().take(bars + 1) {
            let calc = &mut *self.calc;
            let mut at = |x: i32| {
                let point = [(self.variable, x.into())];
                let mut evaluator = Evaluator::new(calc, &point);
                evaluator.abs_negates = Some(negates);
                evaluator.value(difference)
            };
            let (c, right, left, far) = (at(0)?, at(1)?, at(-1)?, [(at(37)?, 37), (at(-53)?, -53)]);
            let number = Complex::real;
            let b = right.minus(&left, calc)?.over(&number(2), calc)?;
            let a = right.minus(&b, calc)?.minus(&c, calc)?;
            for (value, x) in far {
                let fitted = a
                    .times(&number(x), calc)?
                    .plus(&b, calc)?
                    .times(&number(x), calc)?
                    .plus(&c, calc)?;
                if !fitted.minus(&value, calc)?.is_zero() {
                    return Err(Error::Undefined);
                }
            }
            let roots = if !a.is_zero() {
                let middle = b.over(&a, calc)?.over(&number(-2), calc)?;
                let square = middle.times(&middle, calc)?.minus(&c.over(&a, calc)?, calc)?;
                let half_width = square.power(&number(1).over(&number(2), calc)?, calc)?;
                vec![middle.minus(&half_width, calc)?, middle.plus(&half_width, calc)?]
            } else if !b.is_zero() {
                vec![c.negated().over(&b, calc)?]
            } else {
                Vec::new()
            };
            for root in roots.into_iter().filter(|root| root.im.is_zero()) {
                self.add_breakpoint(root.re)?;
            }
        }
        Ok(())
    }

    /// For each probe, whether it is in the set.
    fn holds(&mut self, set: &Expr, probes: &[Real]) -> Result<Vec<bool>> {
        match set {
            Expr::Node(Op::Relation(signs), sides) if signs == &[Sign::In] => {
                self.holds(&sides[1], probes)
            }
            Expr::Node(
                op @ (Op::List(_)
                | Op::Set
                | Op::SetOf
                | Op::Union
                | Op::Intersection
                | Op::Without),
                parts,
            ) => {
                // In braces, `(1, 2)` is a point and no interval.
                if *op == Op::Set && parts.iter().any(is_collection) {
                    return Err(Error::Undefined);
                }
                let each = parts
                    .iter()
                    .map(|part| self.holds(part, probes))
                    .collect::<Result<Vec<_>>>()?;
                let in_all = |at: usize| each.iter().all(|part| part[at]);
                // A comma stands for "and" where the conditions can all hold, and else for "or".
                let is_and = match op {
                    Op::List(Connective::And) => parts.iter().any(Expr::is_inequality),
                    Op::List(Connective::Comma) => {
                        parts.iter().all(Expr::is_relation) && (0..probes.len()).any(in_all)
                    }
                    _ => *op == Op::Intersection,
                };
                let holds = |at: usize| match op {
                    Op::Without => each[0][at] && each[1..].iter().all(|part| !part[at]),
                    _ if is_and => in_all(at),
                    _ => each.iter().any(|part| part[at]),
                };
                Ok((0..probes.len()).map(holds).collect())
            }
            _ => probes.iter().map(|probe| self.contains(set, probe)).collect(),
        }
    }

    fn contains(&mut self, set: &Expr, probe: &Real) -> Result<bool> {
        match (set.op(), set.parts()) {
            (Some(op @ (Op::Tuple | Op::Interval(..))), [low, high]) => {
                let (low_closed, high_closed) =
                    if let Op::Interval(low, high) = op { (*low, *high) } else { (false, false) };
                let mut place = |end: &Expr| match infinity(end) {
                    Some(side) => Ok(0.cmp(&side)),
                    None => self.constant(end).and_then(|end| self.calc.order(probe, &end)),
                };
                let (low, high) = (place(low)?, place(high)?);
                if low < high {
                    return Err(Error::Undefined);
                }
                Ok((low.is_gt() || low.is_eq() && low_closed)
                    && (high.is_lt() || high.is_eq() && high_closed))
            }
            (Some(Op::Relation(signs)), sides) => {
                let point = [(self.variable, probe.clone())];
                let mut evaluator = Evaluator::new(self.calc, &point);
                let values =
                    sides.iter().map(|side| evaluator.value(side)).collect::<Result<Vec<_>>>()?;
                let mut holds = true;
                for (pair, sign) in values.windows(2).zip(signs) {
                    let order = self.calc.order(pair[0].as_real()?, pair[1].as_real()?)?;
                    holds &= match sign {
                        Sign::Equal => order.is_eq(),
                        Sign::Unequal => order.is_ne(),
                        Sign::Less => order.is_lt(),
                        Sign::AtMost => order.is_le(),
                        Sign::Greater => order.is_gt(),
                        Sign::AtLeast => order.is_ge(),
                        Sign::About | Sign::In => return Err(Error::Undefined),
                    };
                }
                Ok(holds)
            }
            _ => self.constant(set).and_then(|value| Ok(self.calc.order(probe, &value)?.is_eq())),
        }
    }
}
