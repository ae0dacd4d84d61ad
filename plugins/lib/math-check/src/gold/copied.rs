//! Rejects an answer that only copies the expression which the problem asks to evaluate.

use crate::find::Answer;
use crate::lex::Token::{self, Command, Letter, Mark, Number, Word};
use crate::lex::{Notation, tokens};

/// Whether the answer is what the question gave, where the gold answer is something else.
pub fn leaves_work_undone(answer: &Answer, written: &[Token], gold: &[Token]) -> bool {
    let (given, gold) = (result(written), result(gold));
    if given.len() < 2 || given == gold {
        return false;
    }
    answer.asked_to_work_out().iter().any(|asked| {
        let asked = tokens(asked, Notation::Usual);
        let asked = result(&asked);
        // Reordering the terms, or multiplying by 1, does not evaluate it either.
        let is_rearranged = is_plain_number(&gold)
            && !is_plain_number(&given)
            && !asked.iter().any(|token| matches!(token, Letter(_)))
            && has_numbers_of(&given, &asked);
        asked == given || is_rearranged
    })
}

/// The last side of an equation, without its braces.
fn result(tokens: &[Token]) -> Vec<&Token> {
    let mut sides = tokens.rsplit(|token| matches!(token, Mark('=' | '≈')));
    let side = sides.find(|side| !side.is_empty()).unwrap_or_default();
    side.iter().filter(|token| !matches!(token, Mark('{' | '}'))).collect()
}

/// An integer, a decimal, a fraction or a mixed number, with any sign and unit.
fn is_plain_number(tokens: &[&Token]) -> bool {
    let is_bare = |token: &&Token| !matches!(token, Word(_) | Mark('$' | '%'));
    let bare: Vec<_> = tokens.iter().copied().filter(is_bare).collect();
    match bare.strip_prefix(&[&Mark('-')]).unwrap_or(&bare) {
        [Number(_)] | [Number(_), Mark('/'), Number(_)] => true,
        [Command(name), Number(_), Number(_)]
        | [Command(name), Mark('-'), Number(_), Number(_)]
        | [Number(_), Command(name), Number(_), Number(_)] => name == "frac",
        _ => false,
    }
}

fn has_numbers_of(given: &[&Token], asked: &[&Token]) -> bool {
    let mut left = given.to_vec();
    let mut numbers = asked.iter().filter(|token| matches!(token, Number(_))).peekable();
    numbers.peek().is_some()
        && numbers.all(|number| {
            left.iter().position(|own| own == number).map(|at| left.swap_remove(at)).is_some()
        })
}
