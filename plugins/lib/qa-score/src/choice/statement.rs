//! The ways in which a reply states its choice.

use std::ops::Range;

use super::Choice;
use super::token::{Kind, Token};
use crate::overlap::{score, words};

/// What may stand between "the answer is" and the option.
const LEADS: &str = "it it's that's is be must the a correct option choice letter answer therefore thus so \
    hence then clearly definitely indeed most likely probably actually simply finally closest nearest one ( [ : ,";
/// What may follow a label in a statement. After another word it is part of a name, as in "B cells".
const AFTER_LABEL: &str = "because since as which given based due for here in with but though although \
    and or vs versus is was if when while i we it this not rather instead according so by from on at to \
    then thus probably again too also / & | < \\end";
/// With one of [`PRAISES`], these stand for "answer".
const NOUNS: &str =
    "option choice pick guess selection letter response statement match one fit bet value";
const PRAISES: &str = "correct right best final my our closest nearest selected chosen most";
/// An answer of this sort is not the reply's own.
const DISTANCING: &str = "wrong incorrect another other second alternative tempting common worst \
    possible initial next least backup if whether unless suppose assume assuming";
const OPINIONS: &str = "think thinks say says believe believes claim guess";
const VERBS: &str = "choose pick select go going opt say think believe";
/// The words before a label that ends a reply, as in "It has to be B".
const POINTERS: &str = "to toward towards with on be is take choose pick select leaves";
/// After an option, as in "B is correct" and "B would be my pick".
const APPROVED: &str = "correct right best closest appropriate";
const PICKS: &str = "answer pick choice guess";
/// The most tokens between "answer" and "is", and between that and the option.
const MAX_GAP: usize = 12;
const MAX_LINE_BYTES: usize = 1024;

/// A reply, and the options that it chooses among.
pub struct Reading<'a> {
    pub text: &'a str,
    pub tokens: &'a [Token],
    pub choices: &'a [Choice],
}

/// The tokens from a cue such as "the answer is" to the option that it names.
pub struct Statement {
    pub span: Range<usize>,
    pub option: usize,
}

impl Reading<'_> {
    fn before(&self, at: usize, count: usize) -> impl Iterator<Item = &Token> {
        self.tokens[..at].iter().rev().take(count).take_while(|it| it.is_word_or_option())
    }

    /// Where the option stands, if a cue starts at this token.
    pub fn after_cue(&self, at: usize) -> Option<usize> {
        let (token, rest) = (&self.tokens[at], &self.tokens[at + 1..]);
        if token.kind == Kind::Open {
            return Some(at + 1);
        }
        let is_verb = token.is(VERBS);
        if !is_verb && !token.is("answer ans closest nearest") && !token.is(NOUNS) {
            return None;
        }
        let is_own = |it: &Token| it.is("i we i'll i'd i'm we'll");
        let is_hearsay =
            self.before(at, 5).any(|it| it.is(OPINIONS)) && !self.before(at, 8).any(is_own);
        if is_hearsay || self.before(at, 3).any(|it| it.is(DISTANCING) || it.is_negation()) {
            return None;
        }
        if is_verb && self.before(at, 3).any(is_own) {
            let start = at + 1 + usize::from(rest.first()?.is("with for"));
            // "I think A is a metal" is an opinion on A.
            let after = self.opening(start, true).and_then(|(_, end)| self.tokens.get(end..))?;
            let is_remark =
                after.iter().find(|it| it.kind != Kind::Mark).is_some_and(|it| it.is("is was"));
            return (!is_remark || is_praised(after)).then_some(start);
        }
        let clause =
            rest.iter().take(MAX_GAP).take_while(|it| it.kind != Kind::Stop && !it.is(","));
        let is_link = |it: &Token| it.is("is be remains : = > →") || it.kind == Kind::LineBreak;
        let gap = clause.take_while(|it| !is_link(it)).count();
        if token.is("answer") && rest.first()?.is("(")
            || token.is("closest") && rest.first()?.is("to")
        {
            let skipped = usize::from(token.is("closest"));
            let start = at + 1 + skipped;
            if self.tokens[start..].iter().take(3).any(Token::is_label) {
                return Some(start);
            }
        }
        let (between, link) = (&rest[..gap], rest.get(gap).filter(|it| is_link(it))?);
        let is_praised = self.before(at, 3).chain(between).any(|it| it.is(PRAISES));
        let is_cue = (!token.is(NOUNS) && !is_verb || is_praised)
            && (gap == 0 || link.kind != Kind::LineBreak)
            && !between.iter().any(|it| it.is(DISTANCING) || it.is_negation() || it.is_label());
        is_cue.then_some(at + gap + 2)
    }

    /// The option that the tokens from `start` open with, and the token after it. Without a cue,
    /// "A is a metal" is no statement.
    pub fn opening(&self, start: usize, has_cue: bool) -> Option<(usize, usize)> {
        for (at, token) in self.tokens.iter().enumerate().skip(start).take(MAX_GAP) {
            if let Some(option) = token.option().filter(|_| self.stands_alone(at, has_cue)) {
                return Some((option, at + 1));
            }
            let is_bullet = token.is("- •") && self.tokens.get(at + 1).is_some_and(Token::is_label);
            let is_lead = token.is(LEADS) || token.kind == Kind::Open || is_bullet;
            if !(is_lead || has_cue && (token.kind == Kind::LineBreak || token.is("."))) {
                break;
            }
        }
        self.whole_line(start)
    }

    fn stands_alone(&self, at: usize, has_cue: bool) -> bool {
        let (token, rest) = (&self.tokens[at], &self.tokens[at + 1..]);
        let Some(next) = rest.first() else { return true };
        match next.kind {
            // As in `C(5, 2)`, "B-cell" and `144 - 1`.
            Kind::Mark if next.is("( - >") => {
                let is_named = rest.iter().take(3).any(|it| it.option() == token.option());
                let is_spaced = next.place.start > token.place.end;
                is_named || (is_spaced && (token.is_label() || next.is("(")))
            }
            Kind::Word if has_cue && token.is_label() => next.is(AFTER_LABEL),
            Kind::Word => next.is("because since") || is_praised(rest),
            Kind::Text(option) => token.option() == Some(option),
            _ => true,
        }
    }

    /// An option's text in other words, as "It was in France" is, up to the end of its line or box.
    fn whole_line(&self, start: usize) -> Option<(usize, usize)> {
        let rest = self.tokens.get(start..)?.iter().take(MAX_LINE_BYTES);
        let end =
            start + rest.take_while(|it| !matches!(it.kind, Kind::LineBreak | Kind::Close)).count();
        let line = &self.tokens[start..end];
        let line = &self.text[line.first()?.place.start..line.last()?.place.end];
        // Options such as `-1` and `1` differ only in their punctuation.
        let is_prose = line.len() < MAX_LINE_BYTES && !line.contains(|c: char| c.is_ascii_digit());
        if !is_prose || words(line).is_empty() {
            return None;
        }
        let mut fitting =
            (0..self.choices.len()).filter(|&at| score(line, &[&self.choices[at].text]).exact);
        fitting.next().filter(|_| fitting.next().is_none()).map(|option| (option, end))
    }

    /// The statements with a cue that start in `range`, from the last to the first.
    pub fn cued(&self, range: Range<usize>) -> impl Iterator<Item = Statement> {
        let cues = range.rev().filter_map(|at| Some((at, self.after_cue(at)?)));
        // Each may cost a comparison with every option.
        cues.take(64).filter_map(|(at, start)| {
            let (option, end) = self.opening(start, true)?;
            Some(Statement { span: at..end, option })
        })
    }

    /// The label that ends the last sentence, which is `range`, if that names no other option and has no doubt.
    pub fn closing(&self, range: Range<usize>) -> Option<Statement> {
        let at = range.end - 1;
        let (before, label) = (&self.tokens[range.start..at], &self.tokens[at]);
        let pointer = before.iter().rev().find(|it| !it.is("( option choice"))?;
        let has_doubt = |it: &Token| {
            it.is_label()
                || it.is_negation()
                || it.is(DISTANCING)
                || it.is("maybe perhaps could might")
        };
        let is_clear = label.is_label()
            && pointer.is(POINTERS)
            && !before.iter().any(|it| has_doubt(it) || it.is(OPINIONS))
            && !self.tokens[at..].iter().any(|it| it.is("?"));
        is_clear.then_some(Statement { span: at..at + 1, option: label.option()? })
    }

    /// The first "B is correct" or "which is option B" in `range`, if all such name one option.
    pub fn praised(&self, range: Range<usize>) -> Option<Statement> {
        let mut found = range.filter(|&at| self.tokens[at].is_label()).filter(|&at| {
            let sentence = self.tokens[..at].iter().rev().take(MAX_GAP);
            let before = Vec::from_iter(sentence.take_while(|it| it.kind != Kind::Pause && !it.ends_sentence()));
            let said = Vec::from_iter(before.iter().filter(|it| !it.is("( option choice answer to")).take(2));
            let points_to_it = matches!(said[..], [verb, ..] if verb.is("corresponds corresponding matches matching"))
                || matches!(said[..], [verb, it] if verb.is("is") && it.is("which this"));
            (points_to_it || is_praised(&self.tokens[at + 1..]))
                && !before.iter().any(|it| it.is(DISTANCING) || it.is_negation() || it.is(OPINIONS))
        });
        let first = found.next()?;
        let option = self.tokens[first].option()?;
        let agree = found.all(|at| self.tokens[at].option() == Some(option));
        agree.then_some(Statement { span: first..first + 1, option })
    }
}

/// Whether the tokens after an option say "is correct" or "is the best choice".
fn is_praised(rest: &[Token]) -> bool {
    let said = rest.iter().take(MAX_GAP).filter(|it| {
        !matches!(it.kind, Kind::Text(_) | Kind::Mark)
            && !it.is("the my therefore thus indeed only be most")
    });
    let said = Vec::from_iter(said.take(3));
    let says_so = match said[..] {
        [verb, praise, ..] if verb.is("is must seems looks") => {
            praise.is(APPROVED) || praise.is(PICKS)
        }
        [verb, pick, ..] if verb.is("would") => pick.is(PICKS),
        // As in "B it is" and "That makes B the correct answer".
        [first, second, ..] => {
            first.is("it") && second.is("is") && said.get(2).is_none_or(|it| it.ends_sentence())
                || first.is(APPROVED) && second.is(PICKS)
        }
        _ => false,
    };
    says_so && !said.iter().any(|it| it.is("?"))
}
