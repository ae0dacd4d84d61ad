//! Numbers, words and expressions.

use dashu_ratio::RBig;

use super::Comparer;
use super::measure::angles_differ;
use super::points::{Point, Points, SMOOTH_POINTS};
use crate::arithmetic::{Calculator, Real};
use crate::evaluate::Evaluator;
use crate::expr::{Connective, Expr, Op};
use crate::{Error, Result};

/// How two expressions compare at one point.
enum PointResult {
    Agree,
    Differ,
    /// They differ where a root or a logarithm had no real value, which may be outside their domain.
    DifferOutside,
}

fn unsigned(expr: &Expr) -> &Expr {
    if expr.is(&Op::Negate) { &expr.parts()[0] } else { expr }
}

/// Whether it is `0.25` or `2.5 \times 10^{-1}`, but not `0.25 \pi`.
fn is_decimal(expr: &Expr) -> bool {
    match unsigned(expr) {
        Expr::Decimal(_) => true,
        Expr::Node(Op::Degrees | Op::Percent, parts) => is_decimal(&parts[0]),
        Expr::Node(Op::Product, parts) => {
            matches!(&parts[..], [Expr::Decimal(_), Expr::Node(Op::Power, power)] if power[0] == Expr::integer(10))
        }
        _ => false,
    }
}

/// `25` for `25\%`. Below 1 there is none, since `0.5` would mean a half.
fn percentage(expr: &Expr) -> Option<Expr> {
    let Expr::Node(Op::Percent, parts) = unsigned(expr) else { return None };
    let (Expr::Number(number) | Expr::Decimal(number)) = &parts[0] else { return None };
    (*number >= RBig::ONE).then(|| {
        if expr.is(&Op::Negate) { Op::Negate.of([parts[0].clone()]) } else { parts[0].clone() }
    })
}

/// The letters of a lone symbol, a word, or a product that looks like one.
fn spelling(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Symbol(name) | Expr::Word(name) => Some(name.clone()),
        Expr::Node(Op::Product, parts) => parts.iter().map(spelling).collect(),
        _ => None,
    }
}

/// A lone `abc` was read as a word. Beside a formula it is a product after all.
fn as_product(expr: &Expr) -> Option<Expr> {
    let Expr::Word(word) = expr else { return None };
    Some(Expr::Node(Op::Product, word.chars().map(|letter| Expr::Symbol(letter.into())).collect()))
}

/// Equal to six decimal places. Where those keep too few digits, to a relative tolerance.
fn near(calc: &mut Calculator, a: &Real, b: &Real) -> Result<bool> {
    let (gap, million) = (calc.subtract(a, b)?.abs(), Real::from(1_000_000));
    let is_tiny = calc.multiply(&a.abs(), &10_000.into())?.value < RBig::ONE;
    let scaled_gap = calc.multiply(&gap, &if is_tiny { 200_000 } else { 200 }.into())?;
    if calc.order(&scaled_gap, &a.abs())?.is_gt() {
        return Ok(false);
    }
    Ok(is_tiny
        || calc.multiply(a, &million)?.value.round() == calc.multiply(b, &million)?.value.round())
}

fn compare_at(
    calc: &mut Calculator,
    gold: &Expr,
    answer: &Expr,
    point: &Point,
) -> Result<PointResult> {
    let mut evaluator = Evaluator::new(calc, point);
    let (wanted, given, left_reals) =
        (evaluator.value(gold)?, evaluator.value(answer)?, evaluator.left_reals);
    let is_rounded = point.is_empty() && (is_decimal(gold) || is_decimal(answer));
    Ok(match (wanted.as_real(), given.as_real()) {
        _ if wanted.minus(&given, calc)?.is_zero() => PointResult::Agree,
        (Ok(wanted), Ok(given)) if is_rounded && near(calc, wanted, given)? => PointResult::Agree,
        (wanted, given) if left_reals && wanted.is_ok() == given.is_ok() => {
            PointResult::DifferOutside
        }
        _ => PointResult::Differ,
    })
}

impl Comparer {
    pub(super) fn scalars(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let is_lone = |expr: &Expr| expr.op().is_none();
        if let (Some(wanted), Some(given)) = (spelling(gold), spelling(answer)) {
            let is_word = |expr| matches!(expr, &Expr::Word(_));
            // `a` may be option A, but `\omega` is not `\Omega`.
            let is_caseless = wanted.len() == 1 || is_word(gold) || is_word(answer);
            let same_name =
                wanted == given || (is_caseless && wanted.to_lowercase() == given.to_lowercase());
            if (is_lone(gold) && is_lone(answer))
                || (same_name && (is_word(gold) || is_word(answer)))
            {
                return Ok(same_name);
            }
        }
        if angles_differ(gold, answer) {
            return Ok(false);
        }
        // `4:30` is not `2:15`.
        if gold.is(&Op::Ratio) && answer.is(&Op::Ratio) {
            return self.in_order(gold.parts(), answer.parts());
        }
        let is_percent = |expr| unsigned(expr).is(&Op::Percent);
        if is_percent(gold) != is_percent(answer) {
            let (wanted, given) = (percentage(gold), percentage(answer));
            if self.identical(wanted.as_ref().unwrap_or(gold), given.as_ref().unwrap_or(answer))? {
                return Ok(true);
            }
        }
        self.identical(
            as_product(gold).as_ref().unwrap_or(gold),
            as_product(answer).as_ref().unwrap_or(answer),
        )
    }

    /// The `\frac13` of "`\frac13` or 0.33", which is one answer written twice.
    pub(super) fn without_rounding<'a>(&mut self, list: &'a Expr) -> Result<Option<&'a Expr>> {
        let Expr::Node(Op::List(Connective::Or), items) = list else { return Ok(None) };
        if let [a, b] = &items[..]
            && let Some(percent) = items.iter().find(|item| item.is(&Op::Percent))
            && self.identical(a, b)?
        {
            return Ok(Some(percent));
        }
        let is_rounded = |item: &Expr| is_decimal(item.without_unit());
        let (exact, rounded) = match &items[..] {
            [a, b] if is_rounded(b) && !is_rounded(a) => (a, b),
            [a, b] if is_rounded(a) && !is_rounded(b) => (b, a),
            _ => return Ok(None),
        };
        Ok(self.rounds_to(exact, rounded)?.then_some(exact))
    }

    /// Whether `rounded` is `exact` to the number of decimal places that it has.
    pub(super) fn rounds_to(&mut self, exact: &Expr, rounded: &Expr) -> Result<bool> {
        let bare = rounded.without_unit();
        let (written, per) = match unsigned(bare) {
            Expr::Node(Op::Percent, parts) => (&parts[0], 100u8),
            Expr::Node(Op::Degrees, parts) => (&parts[0], 1),
            written => (written, 1),
        };
        let (Expr::Number(digits) | Expr::Decimal(digits)) = written else { return Ok(false) };
        let mut scales = (0..12).map(|places| RBig::from(10u64.pow(places)));
        let Some(scale) = scales.find(|scale| (digits * scale).is_int()) else { return Ok(false) };
        let scale = scale * RBig::from(per);
        let is_near = self.calc.with_enough_precision(|calc| {
            let gap = Evaluator::new(calc, &[]).value(&exact.minus(bare))?.as_real()?.abs();
            let halves = calc.multiply(&gap, &(&scale + &scale).into())?;
            Ok(calc.order(&halves, &1.into())?.is_le())
        });
        self.false_if_undecided(is_near)
    }

    pub(super) fn variables<'a>(&self, exprs: &[&'a Expr]) -> Vec<&'a str> {
        let mut names = Expr::variables(exprs);
        names.retain(|name| !(self.imaginary && *name == "i"));
        names
    }

    /// Whether two expressions have the same value wherever both have one.
    pub(super) fn identical(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let result = self.agree_at_points(gold, answer);
        if result == Err(Error::TooLarge) && self.same_parts(gold, answer)? {
            return Ok(true);
        }
        self.false_if_undecided(result)
    }

    fn agree_at_points(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        let names = self.variables(&[gold, answer]);
        let (width, needed) = (names.len(), if names.is_empty() { 1 } else { SMOOTH_POINTS });
        self.calc.charge(if width == 0 { 0 } else { 2000 * (gold.size() + answer.size()) })?;
        let points = Points::new(&[gold, answer], names);
        let (mut agreed, mut differed, mut obstacle) = (0, 0, Error::Undefined);
        for round in 0..points.count {
            self.calc.charge(1000 * width)?;
            let point = points.get(round);
            match self.calc.with_enough_precision(|calc| compare_at(calc, gold, answer, &point)) {
                Ok(PointResult::Agree) => agreed += 1,
                Ok(PointResult::DifferOutside) if points.count > SMOOTH_POINTS => differed += 1,
                Ok(_) => return Ok(false),
                Err(Error::OutOfBudget) => return Err(Error::OutOfBudget),
                Err(Error::TooLarge) => obstacle = Error::TooLarge,
                Err(Error::Undefined) => {}
            }
        }
        // If the gold expression is never real, its complex values are the only evidence and must
        // all agree.
        if differed > 0 && !self.is_ever_real(gold, &points)? {
            return Ok(false);
        }
        if agreed >= needed { Ok(true) } else { Err(obstacle) }
    }

    fn is_ever_real(&mut self, expr: &Expr, points: &Points) -> Result<bool> {
        for round in 0..points.count {
            let point = points.get(round);
            let is_real = self.calc.with_enough_precision(|calc| {
                let mut evaluator = Evaluator::new(calc, &point);
                evaluator.value(expr).map(|_| !evaluator.left_reals)
            });
            if self.false_if_undecided(is_real)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Values such as `2^{2^{100}}` are too large to work out, but their parts may not be.
    fn same_parts(&mut self, gold: &Expr, answer: &Expr) -> Result<bool> {
        // An exponent that is merely near another gives quite another power.
        let has_decimal = |expr: &Expr| {
            expr.count(|node| matches!(node, Expr::Decimal(_) | Expr::Node(Op::Percent, _))) > 0
        };
        match gold.op() {
            op if op != answer.op() || has_decimal(gold) || has_decimal(answer) => Ok(false),
            Some(Op::Sum | Op::Product) => self.in_any_order(gold.parts(), answer.parts()),
            Some(_) => self.in_order(gold.parts(), answer.parts()),
            None => Ok(false),
        }
    }
}
