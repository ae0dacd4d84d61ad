//! A reply as words and marks, in which each mention of an option is one token.

use std::ops::Range;

use super::Choice;
use crate::overlap::to_ascii_punctuation;

/// LaTeX commands that change only the look.
const STYLES: &str = "text textbf textit textrm mathrm mathbf mathit mathsf mbox bf rm boldsymbol \
    underline left right quad qquad displaystyle";
/// What follows the label `A`, and never the article.
const AFTER_A: &str = "is was or and because since as if unless which could might may would also too \
    works fits seems instead then but though here";
/// What follows the label `I`, and never the pronoun.
const AFTER_I: &str = "is or and because since as which works fits seems";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// Also a number, or a sign of arithmetic.
    Word,
    /// A bracket or a dash, which says nothing.
    Mark,
    /// It ends a clause.
    Pause,
    /// It ends a sentence.
    Stop,
    LineBreak,
    /// Of a box or an answer tag.
    Open,
    Close,
    /// The option with this index.
    Label(usize),
    Text(usize),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    /// In lower case. It is empty for an option's text of several words.
    pub word: String,
    pub place: Range<usize>,
}

impl Token {
    /// Whether it is in the space-separated list `words`.
    pub fn is(&self, words: &str) -> bool {
        !self.word.is_empty() && words.split(' ').any(|word| word == self.word)
    }

    pub fn option(&self) -> Option<usize> {
        if let Kind::Label(place) | Kind::Text(place) = self.kind { Some(place) } else { None }
    }

    pub fn is_label(&self) -> bool {
        matches!(self.kind, Kind::Label(_))
    }

    pub fn ends_sentence(&self) -> bool {
        matches!(self.kind, Kind::Stop | Kind::LineBreak)
    }

    pub fn is_word_or_option(&self) -> bool {
        self.kind == Kind::Word || self.option().is_some()
    }

    pub fn is_negation(&self) -> bool {
        self.is("not no never cannot neither nor") || self.word.ends_with("n't")
    }
}

/// The length of the word or number that `text` starts with. `1,000.5`, `isn't` and `i.e.` are one each.
fn word_length(text: &str) -> usize {
    let mut end = 0;
    loop {
        let run = text[end..].find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len() - end);
        let (is_initial, start) = (run == 1, end);
        end += run;
        let mut after = text[end..].chars();
        let (Some(mark), Some(next)) = (after.next(), after.next()) else { return end };
        let is_numeric = text[..end].ends_with(|c: char| c.is_ascii_digit());
        let joins = match to_ascii_punctuation(mark) {
            '.' | '/' if is_numeric => next.is_ascii_digit(),
            ',' if is_numeric => {
                text[end + mark.len_utf8()..].bytes().take_while(u8::is_ascii_digit).count() == 3
            }
            '.' if is_initial && next.is_alphabetic() => after.next() == Some('.'),
            '.' if is_initial && start > 0 => return end + mark.len_utf8(),
            '\'' => next.is_alphabetic(),
            _ => false,
        };
        if !joins {
            return end;
        }
        end += mark.len_utf8();
    }
}

fn split(text: &str) -> Vec<Token> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    // For each open brace, whether it is a box's.
    let mut braces = Vec::new();
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let starts =
            |tag: &&str| rest.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
        let one = |kind| (kind, first.len_utf8());
        let (kind, length) = match to_ascii_punctuation(first) {
            _ if first.is_alphanumeric() => (Some(Kind::Word), word_length(rest)),
            '<' if starts(&"<answer>") => (Some(Kind::Open), 8),
            '<' if starts(&"</answer>") => (Some(Kind::Close), 9),
            '\\' if rest.starts_with(r"\boxed{") => {
                braces.push(true);
                (Some(Kind::Open), 7)
            }
            '\\' => match rest[1..].bytes().take_while(u8::is_ascii_alphabetic).count() {
                0 => (
                    None,
                    1 + usize::from(rest[1..].starts_with(['(', ')', '[', ']', ',', ';', '!'])),
                ),
                name => {
                    let is_style = STYLES.split(' ').any(|style| style == &rest[1..=name]);
                    ((!is_style).then_some(Kind::Word), name + 1)
                }
            },
            '{' => {
                braces.push(false);
                one(None)
            }
            '}' => one((braces.pop() == Some(true)).then_some(Kind::Close)),
            '\n' => one(Some(Kind::LineBreak)),
            '.' | '!' | '?' | ';' => one(Some(Kind::Stop)),
            ',' | ':' => one(Some(Kind::Pause)),
            '(' | ')' | '[' | ']' | '-' | '>' | '•' | '→' => one(Some(Kind::Mark)),
            '*' | '`' | '$' | '"' | '\'' | '#' | '_' | '~' => one(None),
            other => one((!other.is_whitespace()).then_some(Kind::Word)),
        };
        if let Some(kind) = kind {
            let word = rest[..length].chars().map(to_ascii_punctuation).collect::<String>();
            let word = if word == r"\dfrac" { r"\frac".into() } else { word.to_lowercase() };
            tokens.push(Token { kind, word, place: at..at + length });
        }
        at += length;
    }
    tokens
}

/// The ways to write each option's text: as it is, and without its article.
fn spellings(choices: &[Choice]) -> Vec<(usize, Vec<Token>)> {
    let mut all = Vec::new();
    for (place, choice) in choices.iter().enumerate() {
        let mut tokens = split(&choice.text);
        while tokens.pop_if(|last| last.is(". ; ,") || last.kind == Kind::LineBreak).is_some() {}
        if tokens.len() > 1 && tokens[0].is("a an the") && tokens[1].kind == Kind::Word {
            all.push((place, tokens[1..].to_vec()));
        }
        all.extend((!tokens.is_empty()).then_some((place, tokens)));
    }
    all
}

pub fn read(text: &str, choices: &[Choice]) -> Vec<Token> {
    let (plain, spellings) = (split(text), spellings(choices));
    // The options with the longest text that starts at a token, and that length.
    let texts_at = |at: usize| {
        let fits = |own: &[Token]| {
            own.len() <= plain.len() - at
                && own.iter().zip(&plain[at..]).all(|(a, b)| a.word == b.word)
        };
        let found = Vec::from_iter(spellings.iter().filter(|(_, own)| fits(own)));
        let length = found.iter().map(|(_, own)| own.len()).max().unwrap_or(0);
        let longest = found.iter().filter(|(_, own)| own.len() == length);
        (Vec::from_iter(longest.map(|(place, _)| *place)), length)
    };
    let label_at = |at: usize| {
        let (token, next) = (&plain[at], plain.get(at + 1));
        let place = choices.iter().position(|it| it.label.eq_ignore_ascii_case(&token.word))?;
        let before = plain[..at].last().filter(|it| it.kind == Kind::Word);
        let may_be_word = match &text[token.place.clone()] {
            "A" => before.is_none(),
            written => written == "I" || written != choices[place].label,
        };
        let is_label = !may_be_word
            || next.is_none_or(|next| next.kind != Kind::Word || next.is("/ & | <"))
            || next.is_some_and(|next| next.is(if token.is("i") { AFTER_I } else { AFTER_A }))
            || before.is_some_and(|it| it.is("option choice") && !token.is("i"))
            || texts_at(at + 1).0.contains(&place);
        is_label.then_some(place)
    };
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    while let Some(mut token) = plain.get(at).cloned() {
        let (named, mut length) = texts_at(at);
        if let Some(place) = label_at(at).filter(|_| length <= 1) {
            (token.kind, length) = (Kind::Label(place), 1);
        } else if length > 0 {
            token.place.end = plain[at + length - 1].place.end;
            // Options may have the same text, or differ only in case, as Co and CO do.
            let labelled =
                tokens.iter().rev().take(3).find(|it| it.is_label()).and_then(Token::option);
            let is_exact = |place: &&usize| choices[**place].text == text[token.place.clone()];
            let exact = Vec::from_iter(named.iter().filter(is_exact));
            token.kind = match (labelled.filter(|it| named.contains(it)), &named[..], &exact[..]) {
                (Some(place), ..) | (_, &[place], _) | (_, _, &[&place]) => Kind::Text(place),
                _ => Kind::Word,
            };
            if length > 1 {
                token.word.clear();
            }
        }
        tokens.push(token);
        at += length.max(1);
    }
    tokens
}
