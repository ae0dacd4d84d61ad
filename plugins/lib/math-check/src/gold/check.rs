//! Checks an answer against a gold answer, in each of the ways that it may be read.

use super::{Gold, clock, copied, interval, opposites, quantifier};
use crate::compare::Comparer;
use crate::expr::{Expr, Op};
use crate::find::{Answer, Source};
use crate::lex::{CURRENCIES, Notation, Token, tokens};
use crate::parse::{leading_unit, parse};
use crate::{Error, MAX_ANSWER_BYTES, Result};

/// How an answer compares with the gold answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// It is right.
    Equal,
    /// It is wrong.
    Different,
    /// It is too long, too deep or too large to work out, and so counts as wrong.
    OverBudget,
}

/// Whether two texts are the same, with their words in `\text{}` or bare, and in any letter case.
fn same_text(a: &[Token], b: &[Token]) -> bool {
    let spelled = |tokens: &[Token]| -> Vec<Token> {
        let letters = |token: &Token| match token {
            Token::Word(word) => word.to_lowercase().chars().map(Token::Letter).collect(),
            Token::Letter(letter) => vec![Token::Letter(letter.to_ascii_lowercase())],
            Token::Mark(mark) if CURRENCIES.contains(*mark) => Vec::new(),
            other => vec![other.clone()],
        };
        tokens.iter().flat_map(letters).collect()
    };
    let stands_for =
        |a: &Token, b: &Token| matches!((a, b), (Token::Mark(','), Token::Mark('∧' | '∨')));
    let (a, b) = (spelled(a), spelled(b));
    a.len() == b.len()
        && a.iter().zip(&b).all(|(a, b)| a == b || stands_for(a, b) || stands_for(b, a))
}

/// An answer's value, with the unit that stood after its box or in its sentence.
fn with_outer_unit(mut value: Expr, answer: &Answer) -> Expr {
    // Whether a letter is a unit depends on what it follows.
    let after = tokens(&format!("1 {}", answer.words_after()), Notation::Usual);
    let has_own = value.count(|node| matches!(node.op(), Some(Op::Unit(_) | Op::List(_)))) > 0;
    match (after.get(1..).and_then(leading_unit).filter(|_| !has_own), &mut value) {
        (Some(unit), Expr::Node(Op::Relation(_), sides)) => {
            let last = sides.pop().map(|last| unit.on(last));
            sides.extend(last);
            value
        }
        (Some(unit), _) => unit.on(value),
        (None, _) => value,
    }
}

impl Gold {
    /// Compares an answer with this one.
    pub fn check(&self, answer: &Answer) -> Verdict {
        match self.equals(answer) {
            Ok(true) => Verdict::Equal,
            Ok(false) | Err(Error::Undefined) => Verdict::Different,
            Err(Error::TooLarge | Error::OutOfBudget) => Verdict::OverBudget,
        }
    }

    fn equals(&self, answer: &Answer) -> Result<bool> {
        if answer.text().len() > MAX_ANSWER_BYTES {
            return Err(Error::TooLarge);
        }
        let by_option = self.options.as_ref().and_then(|options| options.judge(answer));
        by_option.map_or_else(|| self.has_value_of(answer), Ok)
    }

    /// The answer's tokens without their quantifier. `None` if that differs from the gold answer's.
    fn formula_of(&self, answer: &Answer) -> Option<Vec<Token>> {
        let (written, question) = (tokens(answer.text(), Notation::Usual), answer.question());
        match (quantifier::split(&written), &self.quantifier) {
            ((_, None), own) => {
                own.as_ref().is_none_or(|it| it.goes_without_saying(question)).then_some(written)
            }
            ((formula, Some(given)), own) => {
                let agrees = own.as_ref().map_or_else(
                    || given.goes_without_saying(question),
                    |own| own.domain == given.domain,
                );
                agrees.then(|| quantifier::renamed(formula, &given, &self.tokens, question))
            }
        }
    }

    pub(super) fn has_value_of(&self, answer: &Answer) -> Result<bool> {
        let text = answer.text();
        if opposites::differ(&self.text, text, answer.words_after()) {
            return Ok(false);
        }
        let Some(written) = self.formula_of(answer) else { return Ok(false) };
        if let Some(same) = clock::same(&self.tokens, &written, answer.words_after()) {
            return Ok(same);
        }
        let may_be_angle =
            answer.words_after().trim_start().starts_with("deg") && self.value.is_some();
        if (written == self.tokens && !may_be_angle)
            || (self.value.is_none() && same_text(&written, &self.tokens))
        {
            return Ok(true);
        }
        let (Some(gold), mut given) = (&self.value, parse(&written)?) else { return Ok(false) };
        if copied::leaves_work_undone(answer, &written, &self.tokens) {
            return Ok(false);
        }
        let is_measure = |node: &Expr| {
            matches!(node.op(), Some(Op::Unit(_) | Op::Degrees)) || node.is_symbol("pi")
        };
        if gold.count(is_measure) > 0 {
            given = with_outer_unit(given, answer);
        }
        let mut comparer = Comparer::new(gold);
        if comparer.same(gold, &given)? {
            return Ok(true);
        } else if let Some(condition) = interval::as_condition(gold, &given, answer.question()) {
            return comparer.same(&condition, &given);
        } else if let Some(value) = answer.asked_value() {
            return comparer.same(gold, &parse(&tokens(value, Notation::Usual))?);
        }
        // In prose, `1000,99` may have a decimal comma. In a formula it is a list.
        if let [Token::Number(whole), Token::Mark(','), Token::Number(fraction)] = &written[..]
            && answer.source() != Source::Boxed
            && text == format!("{whole},{fraction}")
            && matches!(gold, Expr::Decimal(_))
        {
            return comparer.same(gold, &parse(&tokens(&text.replace(',', "."), Notation::Usual))?);
        }
        // A gold `1,200` is not a list of 1 and 200.
        let is_grouped = self.text.contains(',') && matches!(self.tokens[..], [Token::Number(_)]);
        if !is_grouped && [text, &self.text].iter().any(|text| text.contains([',', 'e'])) {
            let (other_gold, other) =
                (tokens(&self.text, Notation::Other), tokens(text, Notation::Other));
            if other_gold != self.tokens || other != written {
                let (gold, given) = (parse(&other_gold)?, parse(&other)?);
                // `100,100` is not the list of which 100 is the only member.
                return Ok(
                    gold.parts().len() == given.parts().len() && comparer.same(&gold, &given)?
                );
            }
        }
        if comparer.gave_up { Err(Error::TooLarge) } else { Ok(false) }
    }
}
