//! The words after a value: its unit, or something that changes what is claimed.

use super::Parser;
use crate::expr::{Expr, Op};
use crate::lex::Token::{self, Command, Letter, Mark, Word};
use crate::lex::{NUMBER_WORDS, multiplier};
use crate::unit::{self, Unit};
use crate::{Error, Result, is_among};

/// After a value, these change what is claimed, so they are no unit.
const QUALIFIERS: &str = "not no nor never wrong incorrect maybe perhaps possibly probably least \
    most than below divided multiplied plus minus factorial doubled halved if unless otherwise \
    except half halves third thirds fourths fifths tenths hundredths thousandths dozen negative \
    twice double binary octal hex hexadecimal 千 百";

/// How many words after a value may belong to its unit.
const MAX_WORDS: usize = 12;

pub fn changes_claim(word: &str) -> bool {
    is_among(QUALIFIERS, word) || is_among(NUMBER_WORDS, word)
}

/// The unit that the first words of a text name.
pub fn leading_unit(tokens: &[Token]) -> Option<WrittenUnit> {
    let known = |word: &str| unit::name(word).is_some() && word != "in";
    let is_unit = matches!(tokens, [Word(word), ..] if known(word) || raises(word).is_some());
    is_unit.then(|| Parser::new(tokens).unit().ok())?
}

/// The power that a word gives to the unit after it.
fn raises(word: &str) -> Option<i32> {
    [("square sq", 2), ("cubic cu", 3)]
        .into_iter()
        .find_map(|(words, power)| is_among(words, word).then_some(power))
}

/// The known units that were written, with their powers.
#[derive(Default)]
pub struct WrittenUnit(Vec<(String, i32)>);

impl WrittenUnit {
    pub fn on(self, mut value: Expr) -> Expr {
        let mut unit = Unit::default();
        for (name, power) in self.0 {
            if name != "deg" || power != 1 {
                unit.multiply(&name, power);
            } else if !matches!(
                value.op(),
                Some(Op::Degrees | Op::Tuple | Op::Interval(..) | Op::Set)
            ) {
                value = Op::Degrees.of([value]);
            }
        }
        if unit.is_empty() { value } else { Op::Unit(unit).of([value]) }
    }
}

impl Parser<'_> {
    pub(super) fn multiplier(&mut self) -> Option<Expr> {
        let [Word(word), rest @ ..] = self.rest else { return None };
        let power = multiplier(word)?;
        self.rest = rest;
        Some(Op::Power.of([Expr::integer(10), Expr::integer(power)]))
    }

    /// As in `\$5/\text{hour}`.
    pub(super) fn rate_follows(&self) -> bool {
        matches!(self.rest, [Mark('/'), Word(word), ..] if unit::name(word).is_some())
    }

    /// Reads what follows a value, which may have had the sign of a currency.
    pub(super) fn with_unit(&mut self, value: Expr, currency: Option<char>) -> Result<Expr> {
        if matches!(self.rest, [Command(name), ..] if name == "pmod") {
            self.next()?;
            return Ok(Op::Modulo(self.script()?).of([value]));
        }
        let mut written = WrittenUnit::default();
        let bracketed = matches!(self.rest, [Mark('('), Word(_), ..]) && self.eat("(");
        if matches!(self.rest, [Word(_), ..]) || self.rate_follows() {
            // `A \text{ also } B` and `\text{not } x` have no value for a unit to follow.
            if (value.is_name() && !matches!(value, Expr::Symbol(_)))
                || matches!(self.rest, [Word(word), ..] if is_among("squared cubed", word))
            {
                return Err(Error::Undefined);
            }
            written = self.unit()?;
        }
        if bracketed {
            self.expect(")")?;
        }
        if written.0.iter().all(|(_, power)| *power < 0) {
            written.0.extend(currency.and_then(|sign| Some((unit::name(&sign.to_string())?, 1))));
        }
        Ok(written.on(value))
    }

    /// Reads all words. The first run of known units among them is kept.
    fn unit(&mut self) -> Result<WrittenUnit> {
        let mut run = UnitReader { units: Vec::new(), sign: 1, power: 1, words: 0, ended: false };
        loop {
            match self.rest {
                [Word(word), Word(next), ..] if word == "third" && next.starts_with("grade") => {}
                [Word(word), ..] if changes_claim(word) => {
                    return Err(Error::Undefined);
                }
                [Word(word), ..] => run.add(word),
                [Mark('/'), Word(_), ..] | [Letter('a'), Word(_), ..] => run.add("per"),
                [Mark('/'), Letter(letter), ..] => {
                    self.next()?;
                    run.add("per");
                    run.add(&letter.to_string());
                }
                [Mark('*' | '-'), Word(_), ..] | [Mark('.'), ..] => {}
                [Mark('^'), ..] => {
                    self.next()?;
                    run.raise(small_integer(&self.signed(Self::argument)?));
                    continue;
                }
                _ => return Ok(WrittenUnit(run.units)),
            }
            self.next()?;
        }
    }
}

/// Any other exponent is 0, which no unit has.
fn small_integer(expr: &Expr) -> i32 {
    match expr {
        Expr::Node(Op::Negate, parts) => -small_integer(&parts[0]),
        _ => (1..10).find(|&value| *expr == Expr::integer(value)).unwrap_or(0),
    }
}

/// Known units that follow each other.
struct UnitReader {
    units: Vec<(String, i32)>,
    /// -1 after "per".
    sign: i32,
    /// 2 right after "square".
    power: i32,
    words: usize,
    ended: bool,
}

impl UnitReader {
    fn add(&mut self, word: &str) {
        self.words += 1;
        self.ended |= self.words > MAX_WORDS;
        if self.ended {
            return;
        }
        if is_among("per an each every", word) {
            self.sign = -1;
        } else if let Some(power) = raises(word) {
            self.power = power;
        } else if is_among("squared cubed", word) {
            self.raise(if is_among("squared", word) { 2 } else { 3 });
        } else if let Some(name) = unit::name(word).filter(|_| word != "in" || self.is_open()) {
            self.units.push((name, self.sign * std::mem::replace(&mut self.power, 1)));
        } else {
            self.ended = !self.units.is_empty();
        }
    }

    /// Whether a unit is expected next. If not, "in" is a preposition, as in "18 dollars in all".
    fn is_open(&self) -> bool {
        self.units.last().is_none_or(|(_, power)| self.sign < 0 && *power > 0)
    }

    fn raise(&mut self, by: i32) {
        if let Some((_, power)) = self.units.last_mut().filter(|_| !self.ended) {
            *power = (*power * by).clamp(-99, 99);
        }
    }
}
