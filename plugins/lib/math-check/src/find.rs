//! Finds the one answer that a reply gives. Several that stand together are a list, so that
//! guessing never pays.

mod boxes;
mod neighbours;
mod prose;
mod statement;

pub use boxes::{has_box, is_balanced};
pub use prose::starts_as_prose;
use roundpen_reply::{Reply, last_bytes};

/// How much of the end of a reply is searched for an answer without a box.
const MAX_PROSE_BYTES: usize = 1 << 15;

/// An answer, as it was written.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Answer {
    text: String,
    source: Source,
    /// The `26` of `a + b = 26`, where the question asks for `$a + b$`.
    asked_value: Option<String>,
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
        Self { text: text.into(), source: Source::Boxed, asked_value: None }
    }

    /// The last box after any thinking, or else a stated answer, or else the last expression.
    pub fn find(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Last)
    }

    /// The last box after any thinking, or else a stated answer.
    pub fn marked(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Stated)
    }

    /// The last box after any thinking.
    pub fn boxed(reply: &Reply) -> Option<Self> {
        Self::search(reply, Source::Boxed)
    }

    /// The last box between `<answer>` and `</answer>`.
    pub fn tagged(reply: &Reply) -> Option<Self> {
        let said = reply.said()?;
        let text = boxes::last(&reply.tagged(&said).join(" "))?;
        Some(Self::of(reply, text, Source::Boxed))
    }

    fn of(reply: &Reply, text: String, source: Source) -> Self {
        let bare =
            |text: &str| text.replace([' ', '$'], "").trim_end_matches(['.', '?', ',']).to_owned();
        let is_asked = |&(name, value): &(&str, &str)| {
            let (name, mut asked) =
                (bare(name), prose::expressions(last_bytes(reply.question, 200)));
            !value.contains(['=', ',']) && asked.pop().is_some_and(|last| bare(&last.text) == name)
        };
        let asked_value = text.split_once('=').filter(is_asked).map(|(_, value)| value.into());
        Self { text, source, asked_value }
    }

    pub(crate) fn asked_value(&self) -> Option<&str> {
        self.asked_value.as_deref()
    }

    fn search(reply: &Reply, least: Source) -> Option<Self> {
        let said = reply.said()?;
        if has_box(&said) || least == Source::Boxed {
            return boxes::last(&said).map(|text| Self::of(reply, text, Source::Boxed));
        }
        let said = last_bytes(&said, MAX_PROSE_BYTES);
        let tagged = reply.tagged(said);
        let (text, source) = if tagged.is_empty() {
            match statement::last(reply, said) {
                Some(stated) => (stated?, Source::Stated),
                // Where a reply breaks off, its last number is no answer.
                None if least == Source::Stated || reply.cut_off => return None,
                None => (
                    last_expression(reply, said).or_else(|| prose::lone_phrase(said))?,
                    Source::Last,
                ),
            }
        } else {
            let inner = Reply { cut_off: false, ..*reply };
            let read = |text: &&str| {
                statement::last(&inner, text).unwrap_or_else(|| {
                    last_expression(&inner, text).or_else(|| prose::lone_phrase(text))
                })
            };
            (listed(tagged.iter().filter_map(read))?, Source::Stated)
        };
        Some(Self::of(reply, text, source))
    }

    /// The answer, without its box or the words around it.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn source(&self) -> Source {
        self.source
    }
}

pub fn last_expression(reply: &Reply, said: &str) -> Option<String> {
    let said = last_bytes(said, MAX_PROSE_BYTES);
    let mut spans = prose::expressions(said);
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
        Some(prose::without_markup(said))
    } else {
        neighbours::list_around(said, &spans, spans.len() - 1)
    }
}

/// Joins answers with commas. Repeats count once.
fn listed<T: AsRef<str>>(answers: impl Iterator<Item = T>) -> Option<String> {
    let (mut seen, mut list) = (std::collections::BTreeSet::new(), String::new());
    for answer in answers {
        let answer = answer.as_ref().trim();
        if !answer.is_empty() && seen.insert(answer.to_owned()) {
            list.extend([if list.is_empty() { "" } else { ", " }, answer]);
        }
        if list.len() > crate::MAX_ANSWER_BYTES {
            break;
        }
    }
    (!list.is_empty()).then_some(list)
}

/// Whether any of `words` stands in `text` as a whole word, in any letter case.
pub(crate) fn mentions(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| words.iter().any(|own| own.eq_ignore_ascii_case(word)))
}

/// Words that offer a further guess.
const HEDGES: &[&str] = &[
    "or",
    "maybe",
    "perhaps",
    "possibly",
    "alternatively",
    "either",
    "might",
    "could",
    "probably",
];

/// Whether two answers with this text between them are parts of one list.
fn joins(gap: &str) -> bool {
    let length = gap.chars().take(70).count();
    length < 10
        || (length < 70
            && (gap.contains([',', ';']) || mentions(gap, &["and"]) || mentions(gap, HEDGES)))
}
