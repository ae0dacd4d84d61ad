//! Reads a gold answer, and checks answers against it.

use std::fmt;

use crate::compare::Comparer;
use crate::expr::{Expr, Op};
use crate::find::{self, Answer, Source};
use crate::lex::{CURRENCIES, Reading, Token, tokens};
use crate::parse::{leading_unit, parse};
use crate::{MAX_ANSWER_BYTES, Reply, Stop, Work};

/// A gold answer that has been read.
#[derive(Clone, Debug)]
pub struct Gold {
    text: String,
    tokens: Vec<Token>,
    /// Without one, only the same text is right.
    value: Option<Expr>,
}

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

/// Why no answer could be checked against a gold answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Unreadable {
    /// There is nothing in it.
    Empty,
    /// Its braces do not match.
    Unbalanced,
    /// It is a text that gives no answer.
    NoAnswer,
    /// It passes a limit of length or depth.
    TooLarge,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "is empty",
            Self::Unbalanced => "has braces that do not match",
            Self::NoAnswer => r"is a text without a final answer; put that in \boxed{}",
            Self::TooLarge => "is too long or too deeply nested",
        })
    }
}

impl std::error::Error for Unreadable {}

/// A gold answer of more words than this is a solution, and no phrase to repeat.
const MAX_WORDS: usize = 12;
/// "All multiples of 3" is no solution that ends in 3.
const DESCRIBING: [&str; 8] =
    ["all", "any", "every", "each", "no", "only", "exactly", "infinitely"];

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
    let after = tokens(&format!("1 {}", answer.words_after()), Reading::Usual);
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
    /// Reads a value, with or without `$…$`, or a whole solution.
    pub fn read(text: &str) -> Result<Self, Unreadable> {
        let text = text.trim();
        if !text.contains(|c: char| c.is_alphabetic() || c == '#') {
            return Self::of(text);
        }
        match find::in_solution(text) {
            Some(answer) => return Self::of(&answer),
            None if find::has_box(text) => {
                return Err(Self::of(text).err().unwrap_or(Unreadable::Empty));
            }
            None => {}
        }
        let whole = Self::of(text);
        let is_value = whole.as_ref().is_ok_and(Self::is_value);
        let words = text
            .split_whitespace()
            .filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
        let words = words.filter(|word| !matches!(*word, "and" | "or")).count();
        let is_sentence = !is_value && words >= 2 && text.ends_with('.');
        let describes = text
            .split(' ')
            .next()
            .is_some_and(|first| DESCRIBING.iter().any(|word| word.eq_ignore_ascii_case(first)));
        let is_solution = if find::starts_as_prose(text) {
            !describes && (words > MAX_WORDS || is_sentence)
        } else {
            // As in "$f(x) = ax$, where $a$ is any integer".
            words > MAX_WORDS && !text.contains("where") && !text.contains(" for ")
        };
        if !is_solution {
            return whole;
        }
        match find::last_expression(&Reply::new(text), text) {
            Some(last) => Self::of(&last.text),
            None if words > MAX_WORDS => Err(Unreadable::NoAnswer),
            None => whole,
        }
    }

    /// The answer that has all these parts, in any order.
    pub fn all_of(mut parts: Vec<Self>) -> Result<Self, Unreadable> {
        parts.dedup_by(|a, b| a.tokens == b.tokens);
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        Self::of(
            &parts
                .iter()
                .map(|part| part.text.trim_end_matches('.'))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    fn of(text: &str) -> Result<Self, Unreadable> {
        if text.len() > MAX_ANSWER_BYTES {
            return Err(Unreadable::TooLarge);
        }
        let tokens = tokens(text, Reading::Usual);
        let value = match parse(&tokens) {
            Ok(value) => Some(value),
            Err(Stop::Meaningless) if !find::is_balanced(text) => {
                return Err(Unreadable::Unbalanced);
            }
            Err(Stop::Meaningless)
                if tokens.iter().all(
                    |token| matches!(token, Token::Mark(mark) if !"<>=≤≥".contains(*mark)),
                ) =>
            {
                return Err(Unreadable::Empty);
            }
            Err(Stop::Meaningless) => None,
            Err(_) => return Err(Unreadable::TooLarge),
        };
        Ok(Self { text: text.trim().into(), tokens, value })
    }

    /// The answer itself, without its solution.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it was understood as a value. If not, only the same text is right.
    pub fn is_value(&self) -> bool {
        self.value.is_some()
    }

    /// Compares an answer with this one.
    pub fn check(&self, answer: &Answer) -> Verdict {
        match self.equals(answer) {
            Ok(true) => Verdict::Equal,
            Ok(false) | Err(Stop::Meaningless) => Verdict::Different,
            Err(Stop::TooLarge | Stop::Exhausted) => Verdict::OverBudget,
        }
    }

    fn equals(&self, answer: &Answer) -> Work<bool> {
        let text = answer.text();
        if text.len() > MAX_ANSWER_BYTES {
            return Err(Stop::TooLarge);
        }
        let written = tokens(text, Reading::Usual);
        let may_be_angle =
            answer.words_after().trim_start().starts_with("deg") && self.value.is_some();
        if (written == self.tokens && !may_be_angle)
            || (self.value.is_none() && same_text(&written, &self.tokens))
        {
            return Ok(true);
        }
        let (Some(gold), mut given) = (&self.value, parse(&written)?) else { return Ok(false) };
        let is_measure = |node: &Expr| {
            matches!(node.op(), Some(Op::Unit(_) | Op::Degrees)) || node.is_symbol("pi")
        };
        if gold.count(is_measure) > 0 {
            given = with_outer_unit(given, answer);
        }
        let mut comparer = Comparer::new(gold);
        if comparer.same(gold, &given)? {
            return Ok(true);
        } else if let Some(value) = answer.asked_value() {
            return comparer.same(gold, &parse(&tokens(value, Reading::Usual))?);
        }
        // In prose, `1000,99` may have a decimal comma. In a formula it is a list.
        if let [Token::Number(whole), Token::Mark(','), Token::Number(fraction)] = &written[..]
            && answer.source() != Source::Boxed
            && text == format!("{whole},{fraction}")
            && matches!(gold, Expr::Decimal(_))
        {
            return comparer.same(gold, &parse(&tokens(&text.replace(',', "."), Reading::Usual))?);
        }
        if [text, &self.text].iter().any(|text| text.contains([',', 'e'])) {
            let (other_gold, other) =
                (tokens(&self.text, Reading::Other), tokens(text, Reading::Other));
            if other_gold != self.tokens || other != written {
                let (gold, given) = (parse(&other_gold)?, parse(&other)?);
                // `100,100` is not the list of which 100 is the only member.
                return Ok(
                    gold.parts().len() == given.parts().len() && comparer.same(&gold, &given)?
                );
            }
        }
        if comparer.gave_up { Err(Stop::TooLarge) } else { Ok(false) }
    }
}
