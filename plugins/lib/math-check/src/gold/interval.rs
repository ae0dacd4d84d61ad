//! A gold interval, against an answer that is an inequality.

use crate::expr::{Expr, Op, Sign};

/// In a question, these tell that `(1, 2)` is an interval and no point.
const RANGES: [&str; 7] =
    ["range", "interval", "domain", "inequalit", "solution set", "范围", "区间"];
/// These do too, unless it speaks of [`POINTS`].
const HINTS: [&str; 10] = [
    "values",
    "all real",
    "for which",
    "increasing",
    "decreasing",
    "<",
    ">",
    r"\le",
    r"\ge",
    "converge",
];
const POINTS: [&str; 7] = ["point", "pair", "coordinates", "vertex", "center", "centre", "vector"];

fn is_infinite(end: &Expr) -> bool {
    end.count(|node| node.is_symbol("infty")) > 0
}

fn is_range(gold: &Expr, question: &str) -> bool {
    match (gold.op(), gold.parts()) {
        (Some(Op::Interval(..) | Op::Union | Op::Without | Op::SetOf), _) => true,
        (Some(Op::Tuple), [low, high]) => {
            let question = question.to_lowercase().replace(r"\left", "");
            let has = |words: &[&str]| words.iter().any(|word| question.contains(word));
            is_infinite(low) || is_infinite(high) || has(&RANGES) || (has(&HINTS) && !has(&POINTS))
        }
        (Some(Op::List(_)), parts) => parts.iter().all(|part| is_range(part, question)),
        _ => false,
    }
}

/// Whether `name` stands alone in each relation. The problem's own inequality has the right
/// solutions too, and is no answer.
fn is_solved(answer: &Expr, name: &str) -> bool {
    if answer.connective().is_some() {
        return answer.parts().iter().all(|part| is_solved(part, name));
    }
    let is_constant = |side: &Expr| side.count(|node| node.is_symbol(name)) == 0;
    answer.is_relation() && answer.parts().iter().all(|it| it.is_symbol(name) || is_constant(it))
}

/// The gold answer as a condition on the answer's variable.
pub fn as_condition(gold: &Expr, answer: &Expr, question: &str) -> Option<Expr> {
    if answer.count(Expr::is_inequality) == 0 || !is_range(gold, question) {
        return None;
    }
    let bound = if gold.count(|node| node.is(&Op::SetOf)) > 0 {
        Vec::new()
    } else {
        Expr::variables(&[gold])
    };
    let mut names = Expr::variables(&[answer]);
    names.retain(|name| !bound.contains(name));
    let [name] = names[..] else { return None };
    if !is_solved(answer, name) {
        return None;
    }
    let (closed, [low, high]) = match (gold.op()?, gold.parts()) {
        (Op::Interval(low, high), [from, to]) if !bound.is_empty() => ((*low, *high), [from, to]),
        (Op::Tuple, [from, to]) if !bound.is_empty() => ((false, false), [from, to]),
        (op, parts) => {
            let set = if gold.connective().is_some() { Op::Union } else { op.clone() };
            return Some(
                Op::Relation(vec![Sign::In])
                    .of([Expr::symbol(name), Expr::Node(set, parts.into())]),
            );
        }
    };
    // Ends with a parameter have no place on the number line, so they are compared as a chain.
    let sign = |is_closed| if is_closed { Sign::AtMost } else { Sign::Less };
    let (mut signs, mut sides) = (Vec::new(), vec![Expr::symbol(name)]);
    if !is_infinite(low) {
        signs.push(sign(closed.0));
        sides.insert(0, low.clone());
    }
    if !is_infinite(high) {
        signs.push(sign(closed.1));
        sides.push(high.clone());
    }
    (!signs.is_empty()).then_some(Expr::Node(Op::Relation(signs), sides))
}
