//! What follows a formula to say that its letters are free: "for any constant c", `k \in \mathbb{Z}`.

use crate::is_among;
use crate::lex::Token::{self, Command, Letter, Mark, Word};

const OPENERS: &str = "for where with";
const FREE: &str = "any all every each some arbitrary constant constants const real reals integer integers natural positive";
const FILLERS: &str =
    "for where with is are an in being number numbers value values of the can be fixed integration";
const MAX_TOKENS: usize = 40;

/// The numbers that a letter stands for. By default they are all the real ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Domain {
    is_whole: bool,
    is_positive: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Quantifier {
    /// The letters that it is about.
    letters: Vec<char>,
    pub domain: Domain,
}

impl Quantifier {
    /// Whether the formula means the same without it: the question or the letter's name implies its domain.
    pub fn goes_without_saying(&self, question: &str) -> bool {
        let has = |words: &[&str]| words.iter().any(|it| question.contains(it));
        let is_counter = self.letters.iter().all(|letter| "kmn".contains(*letter));
        (!self.domain.is_whole || is_counter || has(&["integer", "natural", "{Z}", "{N}", "ℤ"]))
            && (!self.domain.is_positive || has(&["positive", "natural", "{N}", "}^+", "}^{+}"]))
    }
}

/// A formula's tokens without their quantifier, and that.
pub fn split(tokens: &[Token]) -> (&[Token], Option<Quantifier>) {
    let starts = tokens.len().saturating_sub(MAX_TOKENS).max(1)..tokens.len();
    let found = starts.into_iter().find_map(|at| {
        let (formula, rest) = tokens.split_at(at);
        let opens = match rest {
            [Word(word), ..] => is_among(OPENERS, word),
            [Command(name), ..] => name == "forall",
            [Mark(',' | ';' | '('), ..] | [Letter(_), Mark('∈'), ..] => true,
            _ => false,
        };
        Some((formula, opens.then(|| read(formula, rest))??))
    });
    found.map_or((tokens, None), |(formula, quantifier)| (formula, Some(quantifier)))
}

fn read(formula: &[Token], rest: &[Token]) -> Option<Quantifier> {
    let is_style = |it: &&Token| matches!(it, Mark('{' | '}')) || **it == Command("mathbb".into());
    let plain = Vec::from_iter(rest.iter().filter(|it| !is_style(it)).cloned());
    let (mut quantifier, mut is_free, mut rest) = (Quantifier::default(), false, &plain[..]);
    while !rest.is_empty() {
        let domain = &mut quantifier.domain;
        let length = match rest {
            [Mark('∈'), Letter(set @ ('R' | 'Z' | 'N')), ..] => {
                domain.is_whole |= *set != 'R';
                domain.is_positive |= *set == 'N';
                is_free = true;
                2
            }
            [Mark('^'), Mark('+'), ..] => {
                domain.is_positive = true;
                2
            }
            [Word(word), ..] if is_among(FREE, word) => {
                domain.is_whole |= is_among("integer integers natural", word);
                domain.is_positive |= is_among("positive natural", word);
                is_free = true;
                1
            }
            [Command(name), ..] if name == "forall" => {
                is_free = true;
                1
            }
            [Word(word), ..] if is_among(FILLERS, word) => 1,
            // Outside `\text{}`, short words are letters.
            [Letter('a'), Letter('r'), Letter('e'), ..] => 3,
            [Letter('a'), Letter('n'), Word(_), ..] => 2,
            [Letter('a'), Word(next), ..] if !is_among("is are", next) => 1,
            [Mark(',' | ';' | '(' | ')' | '∧'), ..] => 1,
            [letter @ Letter(name), ..] if formula.contains(letter) => {
                quantifier.letters.push(*name);
                1
            }
            _ => return None,
        };
        rest = &rest[length..];
    }
    // Beside an inequality, a domain is a further condition.
    let narrows = quantifier.domain != Domain::default()
        && formula.iter().any(|it| matches!(it, Mark('<' | '>' | '≤' | '≥' | '≠')));
    (is_free && !narrows && !quantifier.letters.is_empty()).then_some(quantifier)
}

/// The answer with its free constant named as the gold answer names it. A letter of the question is no such constant.
pub fn renamed(answer: &[Token], free: &Quantifier, gold: &[Token], question: &str) -> Vec<Token> {
    let only_in = |own: &[Token], other: &[Token]| {
        let mut letters = own.iter().filter(|it| matches!(it, Letter(_)) && !other.contains(it));
        let Some(first @ Letter(name)) = letters.next() else { return None };
        letters.all(|it| it == first).then_some(*name)
    };
    let is_given =
        |name: char| question.split(|c: char| !c.is_alphabetic()).any(|it| it.chars().eq([name]));
    let names = only_in(answer, gold).zip(only_in(gold, answer)).filter(|&(from, to)| {
        free.letters.contains(&from) && "cCkKnm".contains(to) && !is_given(to) && !is_given(from)
    });
    let rename = |token: &Token| match names {
        Some((from, to)) if *token == Letter(from) => Letter(to),
        _ => token.clone(),
    };
    answer.iter().map(rename).collect()
}
