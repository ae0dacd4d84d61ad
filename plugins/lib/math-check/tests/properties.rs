//! Seeded random formulas. Floating point, which the checker never uses, is the reference.

use fastrand::Rng;
use roundpen_math_check::{Answer, Gold, Verdict};

/// One value, written in two ways. `value` holds at one point of `x` and `y`.
struct Formula {
    plain: String,
    rewritten: String,
    value: f64,
}

fn formula(plain: String, rewritten: String, value: f64) -> Formula {
    Formula { plain, rewritten, value }
}

fn leaf(rng: &mut Rng, variables: bool) -> Formula {
    let (a, b, k) = (rng.u32(1..40), rng.u32(2..40), rng.u32(2..9));
    let (x, y) = (f64::from(a), f64::from(b));
    match rng.u8(..if variables { 11 } else { 7 }) {
        0 => formula(format!("{a}"), format!(r"\frac{{{}}}{{{k}}}", a * k), x),
        1 => formula(format!(r"\frac{{{a}}}{{{b}}}"), format!("{}/{}", a * k, b * k), x / y),
        2 => formula(
            format!(r"\sqrt{{{}}}", b * k * k),
            format!(r"{k}\sqrt{{{b}}}"),
            y.sqrt() * f64::from(k),
        ),
        3 => formula(format!(r"{a}\pi"), format!(r"\pi \cdot {a}"), x * std::f64::consts::PI),
        4 => formula(
            format!(r"\ln {}", b * k),
            format!(r"\ln({b}) + \ln({k})"),
            (y * f64::from(k)).ln(),
        ),
        5 => formula(
            format!(r"\sin {}", 2 * k),
            format!(r"2 \sin {k} \cos {k}"),
            f64::from(2 * k).sin(),
        ),
        6 => formula(
            format!(r"\arctan {b}"),
            format!(r"\frac\pi2 - \arctan\frac{{1}}{{{b}}}"),
            y.atan(),
        ),
        7 | 8 => formula("x".into(), "x^{1}".into(), 1.37),
        _ => formula(format!("{a}y"), format!(r"y \times {a}"), x * 0.59),
    }
}

fn tree(rng: &mut Rng, depth: u8, variables: bool) -> Formula {
    if depth == 0 {
        return leaf(rng, variables);
    }
    let (left, right) = (tree(rng, depth - 1, variables), tree(rng, depth - 1, variables));
    let ((a, c, x), (b, d, y)) =
        ((left.plain, left.rewritten, left.value), (right.plain, right.rewritten, right.value));
    match rng.u8(..5) {
        0 => formula(format!("{a} + {b}"), format!(r"{d}\,+\,{c}"), x + y),
        1 => formula(format!("{a} - ({b})"), format!(r"-\left({d} - ({c})\right)"), x - y),
        2 if y.abs() > 1e-3 => {
            formula(format!(r"\frac{{{a}}}{{{b}}}"), format!(r"({c}) \cdot ({d})^{{-1}}"), x / y)
        }
        3 => formula(
            format!("({a} + {b})^2"),
            format!("({c})^2 + 2({c})({d}) + ({d})^{{2}}"),
            (x + y).powi(2),
        ),
        _ => formula(format!("({a})({b})"), format!(r"\left({d}\right) \times [{c}]"), x * y),
    }
}

fn check(gold: &str, answer: &str) -> Verdict {
    Gold::read(gold).unwrap().check(&Answer::new(answer))
}

fn for_formulas(variables: bool, mut test: impl FnMut(&mut Rng, Formula)) {
    let mut rng = Rng::with_seed(1);
    for round in 0..300 {
        let formula = tree(&mut rng, (round % 3) as u8, variables);
        test(&mut rng, formula);
    }
}

#[test]
fn rewritten_forms_are_equal() {
    for_formulas(true, |_, Formula { plain: a, rewritten: b, .. }| {
        let wrapped = [
            (a.clone(), b.clone()),
            (b.clone(), format!("z = {a}")),
            (format!("{a}, -77"), format!(r"\{{-77, {b}\}}")),
            (format!("z < {a}"), format!("2({b}) > 2z")),
        ];
        for (gold, answer) in wrapped {
            assert_eq!(check(&gold, &answer), Verdict::Equal, "{gold} ~ {answer}");
        }
    });
}

#[test]
fn changed_values_are_not_equal() {
    for_formulas(true, |rng, Formula { plain, rewritten, value }| {
        let other = tree(rng, 1, true);
        let mut changed = vec![
            format!("{rewritten} + 10^{{-{}}}", rng.u8(..60)),
            format!("{rewritten}, {rewritten} + 1"),
        ];
        if value.abs() > 1e-6 {
            changed.extend([
                format!("-({rewritten})"),
                format!("t({rewritten})"),
                format!(r"\frac{{1000001}}{{10^6}}({rewritten})"),
            ]);
        }
        changed.extend(((value - other.value).abs() > 1e-6).then_some(other.rewritten));
        for answer in changed {
            assert_eq!(check(&plain, &answer), Verdict::Different, "{plain} !~ {answer}");
        }
    });
}

#[test]
fn decimals_are_equal_to_six_places_and_no_fewer() {
    for_formulas(false, |_, Formula { plain, value, .. }| {
        // Near a tie, floating point may round the other way.
        if (0.01..1e5).contains(&value.abs()) && ((value * 1e6).fract().abs() - 0.5).abs() > 0.01 {
            assert_eq!(check(&plain, &format!("{value:.6}")), Verdict::Equal, "{plain}");
            assert_eq!(
                check(&plain, &format!("{:.6}", value + 2e-6)),
                Verdict::Different,
                "{plain}"
            );
        }
    });
}
