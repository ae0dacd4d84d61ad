//! Whether an answer is the gold answer. The rules are not symmetric: gold always comes first.

mod measure;
mod points;
mod region;
mod relation;
mod scalar;

use crate::arithmetic::Calculator;
use crate::expr::{Connective, Expr, Op};
use crate::{Error, Result};

pub struct Comparer {
    calc: Calculator,
    /// `i` is the imaginary unit if the gold answer has it, and else a variable.
    imaginary: bool,
    /// Some value was too large to work out, so "not equal" was not proved.
    pub gave_up: bool,
}

fn is_collection(expr: &Expr) -> bool {
    matches!(expr.op(), Some(Op::List(_) | Op::Set | Op::Tuple | Op::Interval(..) | Op::Matrix(_)))
        || is_set_algebra(expr)
}

fn is_set_algebra(expr: &Expr) -> bool {
    matches!(expr.op(), Some(Op::Union | Op::Intersection | Op::Without | Op::SetOf))
}

/// The members of a set or a list. Anything else is its own only member.
fn members(expr: &Expr) -> &[Expr] {
    if matches!(expr.op(), Some(Op::List(_) | Op::Set)) {
        expr.parts()
    } else {
        std::slice::from_ref(expr)
    }
}

impl Comparer {
    pub fn new(gold: &Expr) -> Self {
        Self {
            calc: Calculator::new(),
            imaginary: gold.count(|node| node.is_symbol("i")) > 0,
            gave_up: false,
        }
    }

    /// Fails only if the budget is spent.
    pub fn same(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        self.calc.charge(200 + 100 * (gold.size() + answer.size()))?;
        if gold == answer {
            return Ok(true);
        }
        if !is_collection(gold)
            && let Some(exact) = self.without_rounding(answer)?
            && self.same(gold, exact)?
        {
            return Ok(true);
        }
        match (gold, answer) {
            (Expr::Node(Op::Choice, gold), Expr::Node(Op::Choice, answer)) => {
                self.in_order(gold, answer)
            }
            (Expr::Node(Op::Choice, gold), _) => {
                Ok(self.same(&gold[0], answer)? || self.same(&gold[1], answer)?)
            }
            (_, Expr::Node(Op::Choice, answer)) => {
                Ok(self.same(gold, &answer[0])? || self.same(gold, &answer[1])?)
            }
            (Expr::Node(Op::Rounded, gold), _) => Ok(self.same(&gold[0], answer)?
                || (self.rounds_to(&gold[0], &gold[1])? && self.same(&gold[1], answer)?)),
            (_, Expr::Node(Op::Rounded, answer)) => Ok(self.same(gold, &answer[0])?
                || (self.rounds_to(&answer[0], &answer[1])? && self.same(gold, &answer[1])?)),
            _ if gold.is_relation() || answer.is_relation() => self.relations(gold, answer),
            _ if measure::is_marked(gold) || measure::is_marked(answer) => {
                self.measures(gold, answer)
            }
            _ if is_collection(gold) || is_collection(answer) => {
                Ok(self.collections(gold, answer)? || self.regions(gold, answer)?)
            }
            _ => self.scalars(gold, answer),
        }
    }

    /// Treats a comparison that could not be evaluated as "not equal", unless the budget ran out.
    fn false_if_undecided(&mut self, result: Result<bool>) -> Result<bool> {
        self.gave_up |= result == Err(Error::TooLarge);
        if result == Err(Error::OutOfBudget) { result } else { Ok(result == Ok(true)) }
    }

    /// Whether two lists may be compared item by item. Between inequalities, "and" differs from
    /// "or".
    fn connectives_agree(&self, gold: &Expr, answer: &Expr) -> bool {
        let (Some(wanted), Some(given)) = (gold.connective(), answer.connective()) else {
            return true;
        };
        if wanted == given || !answer.parts().iter().any(Expr::is_inequality) {
            return true;
        }
        // With one variable, the regions tell what a comma means.
        self.variables(&[gold, answer]).len() > 1
            && (given == Connective::Comma
                || (wanted, given) == (Connective::Comma, Connective::And))
    }

    fn collections(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let (wanted, given) = (gold.parts(), answer.parts());
        if !self.connectives_agree(gold, answer) {
            return Ok(false);
        }
        match (gold.op(), answer.op()) {
            (Some(Op::List(_) | Op::Set), Some(Op::Tuple)) if wanted.len() > 1 => {
                self.in_any_order(wanted, given)
            }
            (Some(Op::Tuple), Some(Op::List(Connective::Or))) => Ok(false),
            (Some(Op::Tuple), Some(Op::List(_))) if self.in_order(wanted, given)? => Ok(true),
            // A list may repeat a value. In gold that has a meaning, as for a double root.
            (Some(Op::List(_)), Some(Op::List(_))) if wanted.len() == given.len() => {
                self.in_any_order(wanted, given)
            }
            (Some(Op::List(_) | Op::Set), _) | (_, Some(Op::List(_) | Op::Set)) => {
                let (wanted, given) = (members(gold), members(answer));
                let repeats =
                    || wanted.iter().enumerate().any(|(at, member)| wanted[..at].contains(member));
                let counted = gold.connective().is_some()
                    && !answer.is(&Op::Set)
                    && given.len() < wanted.len()
                    && repeats();
                Ok(!counted && self.cover_each_other(wanted, given)?)
            }
            (Some(Op::Union), Some(Op::Union))
            | (Some(Op::Intersection), Some(Op::Intersection)) => self.in_any_order(wanted, given),
            (Some(Op::Tuple), Some(Op::Matrix(1))) | (Some(Op::Matrix(1)), Some(Op::Tuple)) => {
                self.in_order(wanted, given)
            }
            // A point with its name, as in `P(1, 2)`.
            (Some(Op::Tuple), Some(Op::Apply(name))) | (Some(Op::Apply(name)), Some(Op::Tuple))
                if name.starts_with(char::is_uppercase) =>
            {
                self.in_order(wanted, given)
            }
            (Some(a), Some(b)) if a == b => self.in_order(wanted, given),
            _ => Ok(false),
        }
    }

    fn in_order(&mut self, gold: &[Expr], answer: &[Expr]) -> Result<bool> {
        if gold.len() != answer.len() {
            return Ok(false);
        }
        for (gold, answer) in gold.iter().zip(answer) {
            if !self.same(gold, answer)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The index of a candidate that `matches`. A syntactically equal one is tried first, which
    /// saves most of the arithmetic on a large set.
    fn find(
        &mut self,
        wanted: &Expr,
        candidates: &[&Expr],
        matches: impl Fn(&mut Self, &Expr) -> Result<bool>,
    ) -> Result<Option<usize>> {
        self.calc.charge(20 * candidates.len() * wanted.size())?;
        if let Some(at) = candidates.iter().position(|candidate| *candidate == wanted) {
            return Ok(Some(at));
        }
        for (at, candidate) in candidates.iter().enumerate() {
            if matches(self, candidate)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn in_any_order(&mut self, gold: &[Expr], answer: &[Expr]) -> Result<bool> {
        if gold.len() != answer.len() {
            return Ok(false);
        }
        let mut left: Vec<_> = answer.iter().collect();
        for wanted in gold {
            match self.find(wanted, &left, |this, given| this.same(wanted, given))? {
                Some(at) => left.remove(at),
                None => return Ok(false),
            };
        }
        Ok(true)
    }

    /// Whether each member of either is in the other.
    fn cover_each_other(&mut self, gold: &[Expr], answer: &[Expr]) -> Result<bool> {
        let (gold, answer) = (Vec::from_iter(gold), Vec::from_iter(answer));
        let mut met = vec![false; gold.len()];
        for given in &answer {
            match self.find(given, &gold, |this, wanted| this.same(wanted, given))? {
                Some(at) => met[at] = true,
                None => return Ok(false),
            }
        }
        for (wanted, _) in gold.iter().zip(met).filter(|(_, met)| !met) {
            if self.find(wanted, &answer, |this, given| this.same(wanted, given))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
