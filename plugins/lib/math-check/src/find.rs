//! Extracts the final answer from a reply. Several adjacent answers are read as one list, so that
//! listing guesses is never rewarded.

mod alternatives;
mod asked;
mod boxes;
mod hedge;
mod neighbours;
mod operand;
mod phrase;
mod plain;
mod prose;
mod qualifiers;
mod retraction;
mod spans;
mod statement;

pub use boxes::{has_box, is_balanced};
pub use prose::starts_as_prose;
use roundpen_reply::{Reply, first_bytes, last_bytes};

/// How much of the end of a reply is searched for an answer without a box.
const MAX_PROSE_BYTES: usize = 1 << 15;
const MAX_QUESTION_BYTES: usize = 1024;

/// An answer, as it was written.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Answer {
    found: Found,
    source: Source,
    /// The end of the question, which tells what forms of an answer will do.
    question: String,
}

/// The text of an answer, and the words after it, which may be its unit.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Found {
    pub text: String,
    after: String,
}

impl Found {
    fn new(text: String, rest: &str) -> Self {
        let rest = first_bytes(rest, 48).trim_start_matches(['*', '$', ' ']);
        let rest = [r"\)", r"\]"].iter().find_map(|end| rest.strip_prefix(end)).unwrap_or(rest);
        let after = rest.split(['.', ',', '\n', '(', '=']).next().unwrap_or_default();
        Self { text, after: after.trim_start_matches('*').into() }
    }
}

impl From<String> for Found {
    fn from(text: String) -> Self {
        Self { text, after: String::new() }
    }
}

/// Where an answer was found.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Source {
    /// In `\boxed{}`.
    Boxed,
    /// In answer tags, or after `####`, `A:` or "the answer is".
    Stated,
    /// It is the last expression of the reply.
    Last,
}

impl Answer {
    /// An answer that is already known, as if it had stood in a box.
    pub fn new(text: &str) -> Self {
        Self { found: text.to_owned().into(), source: Source::Boxed, question: String::new() }
    }

    /// The last box, or else a stated answer, or else the last expression.
    pub fn find(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Last)
    }

    /// The last box, or else a stated answer.
    pub fn marked(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Stated)
    }

    /// The last box.
    pub fn boxed(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Boxed)
    }

    /// The last box between `<answer>` and `</answer>`.
    pub fn tagged(reply: &Reply) -> Option<Self> {
        let said = reply.said()?;
        let found = alternatives::boxed(reply, &reply.tagged(&said).join(" "))?;
        Some(Self::of(reply, found, Source::Boxed))
    }

    fn of(reply: &Reply, found: Found, source: Source) -> Self {
        Self { found, source, question: last_bytes(reply.question, MAX_QUESTION_BYTES).into() }
    }

    pub(crate) fn words_after(&self) -> &str {
        &self.found.after
    }

    pub(crate) fn question(&self) -> &str {
        &self.question
    }

    pub(crate) fn asked_value(&self) -> Option<&str> {
        asked::value(&self.question, self.text())
    }

    pub(crate) fn asked_to_work_out(&self) -> Vec<String> {
        asked::to_work_out(&self.question)
    }

    fn search(reply: &Reply, least: Source) -> Option<Self> {
        let said = reply.said()?;
        if has_box(&said) || least == Source::Boxed {
            return alternatives::boxed(reply, &said)
                .map(|found| Self::of(reply, found, Source::Boxed));
        }
        let said = prose::without_end_token(last_bytes(&said, MAX_PROSE_BYTES));
        let tagged = reply.tagged(said);
        let (found, source) = if tagged.is_empty() {
            match statement::last(reply, said) {
                Some(stated) => (stated?, Source::Stated),
                // The last number of a truncated reply is not its answer.
                None if least == Source::Stated || reply.cut_off => return None,
                None => (
                    last_expression(reply, said)
                        .or_else(|| prose::lone_phrase(said).map(Found::from))?,
                    Source::Last,
                ),
            }
        } else {
            let inner = Reply { cut_off: false, ..*reply };
            let read = |text: &&str| {
                statement::last(&inner, text).unwrap_or_else(|| {
                    last_expression(&inner, text)
                        .or_else(|| prose::lone_phrase(text).map(Found::from))
                })
            };
            (
                joined(tagged.iter().filter_map(read).map(|found| ("", found)).collect())?,
                Source::Stated,
            )
        };
        Some(Self::of(reply, found, source))
    }

    /// The answer, without its box or the words around it.
    pub fn text(&self) -> &str {
        &self.found.text
    }

    pub(crate) fn source(&self) -> Source {
        self.source
    }
}

/// The answer that a gold solution marks. Its boxes hold the answer, whatever stands around them.
pub fn in_solution(text: &str) -> Option<String> {
    let reply = Reply::new(text);
    let said = reply.said()?;
    if has_box(&said) {
        listed(boxes::contents(&said, &boxes::last(&said)?))
    } else {
        Answer::marked(&reply).map(|answer| answer.found.text)
    }
}

pub fn last_expression(reply: &Reply, said: &str) -> Option<Found> {
    let said = last_bytes(said, MAX_PROSE_BYTES);
    let mut spans = neighbours::without_parentheticals(said, spans::expressions(said));
    // As in "there are 6 values of $x$".
    let is_letter =
        |text: &str| text.len() == 1 && text.starts_with(|c: char| c.is_ascii_alphabetic());
    spans.pop_if(|last| {
        is_letter(last.text.trim_end_matches('.'))
            && said[..last.place.start].ends_with("values of ")
    });
    let last = spans.last()?;
    let sentence = &said[prose::sentence_around(said, last.place.clone())];
    let is_lone = prose::is_formula(said);
    if sentence.ends_with('?') && !is_lone || reply.is_echo(sentence) {
        return None;
    }
    if is_lone {
        Some(prose::without_markup(said).into())
    } else {
        neighbours::list_around(reply, said, &spans, spans.len() - 1)
    }
}

/// Joins answers by what the text before each says: "or", "and" or a comma. Repeats count once.
fn listed<'a>(answers: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let (mut seen, mut list) = (std::collections::BTreeSet::new(), String::new());
    for (gap, answer) in answers {
        let answer = answer.trim();
        if !answer.is_empty() && seen.insert(answer) {
            let connective = match list.is_empty() {
                true => "",
                _ if hedge::offers_another(gap) => " or ",
                _ if mentions(gap, &["and", "land", "wedge"]) => " and ",
                _ => ", ",
            };
            list.extend([connective, answer]);
        }
        if list.len() > crate::MAX_ANSWER_BYTES {
            break;
        }
    }
    (!list.is_empty()).then_some(list)
}

fn joined(mut answers: Vec<(&str, Found)>) -> Option<Found> {
    let text = listed(answers.iter().map(|(gap, found)| (*gap, found.text.as_str())))?;
    Some(Found { text, ..answers.pop()?.1 })
}

/// The runs of ASCII letters in a text.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether any of `words` stands in `text` as a whole word, in any letter case.
fn mentions(text: &str, wanted: &[&str]) -> bool {
    words(text).any(|word| wanted.iter().any(|own| own.eq_ignore_ascii_case(word)))
}
