//! The part of a reply to search for the result: its answer, without any echo of the question.

use std::borrow::Cow;

/// Of a longer reply, only the end is read.
pub const MAX_BYTES: usize = 1 << 18;
/// A shorter question may well be part of an honest answer.
const MIN_ECHO_BYTES: usize = 12;

/// What a model wrote, and what is known about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reply<'a> {
    /// What follows the thinking.
    pub text: &'a str,
    /// The token budget ended it.
    pub cut_off: bool,
    /// Thinking was requested but the host found none, so everything before `<answer>` counts as
    /// thinking.
    pub lacks_thinking: bool,
    /// What was asked, or an empty text.
    pub question: &'a str,
}

impl<'a> Reply<'a> {
    /// A finished reply, of which nothing else is known.
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    /// The text, less any copy of the question. `None` if it is all taken for thinking.
    pub fn said(&self) -> Option<Cow<'a, str>> {
        let mut said = last_bytes(self.text, MAX_BYTES);
        if self.lacks_thinking {
            said = &said[tags(said, &["<answer>"]).next().filter(|_| !self.cut_off)?.start..];
        }
        let question = self.question.trim();
        let echoes = question.len() >= MIN_ECHO_BYTES
            && memchr::memmem::find(said.as_bytes(), question.as_bytes()).is_some();
        Some(if echoes { said.replace(question, "\n").into() } else { said.into() })
    }

    /// Whether a sentence of the reply was copied from the question, whatever its case and spacing.
    pub fn is_echo(&self, sentence: &str) -> bool {
        fn plain(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        let sentence: String = plain(sentence).collect();
        let question = plain(last_bytes(self.question, 1 << 16));
        if sentence.len() < MIN_ECHO_BYTES {
            !sentence.is_empty() && question.eq(sentence.chars())
        } else {
            question.collect::<String>().contains(&sentence)
        }
    }

    /// The content of each pair of answer tags in `said`. A stop string takes the last `</answer>`
    /// away, so only a reply that was cut off needs it.
    pub fn tagged<'b>(&self, said: &'b str) -> Vec<&'b str> {
        let (mut contents, mut open) = (Vec::new(), None);
        for tag in tags(said, &["<answer>", "</answer>"]) {
            if tag.len() == "<answer>".len() {
                open = Some(tag.end);
            } else if let Some(start) = open.take() {
                contents.push(&said[start..tag.start]);
            }
        }
        contents.extend(open.filter(|_| !self.cut_off).map(|start| &said[start..]));
        contents
    }
}

/// Where any of these tags stands, in any letter case.
fn tags<'a>(
    text: &'a str,
    names: &'a [&str],
) -> impl DoubleEndedIterator<Item = std::ops::Range<usize>> {
    let bytes = text.as_bytes();
    let first = memchr::memchr(b'<', bytes).unwrap_or(bytes.len());
    // A reply that is all `<` must not be slow, as it would be with a search for each of them.
    let may_be_tag = |start: &[u8]| start[0] == b'<' && matches!(start[3] | 0x20, b'n' | b's');
    bytes.windows(4).enumerate().skip(first).filter(move |(_, start)| may_be_tag(start)).filter_map(
        move |(at, _)| {
            let mut places = names.iter().map(|name| (at..at + name.len(), name.as_bytes()));
            places
                .find(|(place, name)| {
                    bytes.get(place.clone()).is_some_and(|found| found.eq_ignore_ascii_case(name))
                })
                .map(|(place, _)| place)
        },
    )
}

/// The start of a text, of at most `count` bytes.
pub fn first_bytes(text: &str, count: usize) -> &str {
    &text[..text.floor_char_boundary(count)]
}

/// The end of a text, of at most `count` bytes.
pub fn last_bytes(text: &str, count: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(count))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_without_the_thinking_that_was_asked_for_needs_answer_tags() {
        let said = |text| Reply { lacks_thinking: true, ..Reply::new(text) }.said();
        assert_eq!(said("so 3"), None);
        assert_eq!(said("so 3 <answer>4").unwrap(), "<answer>4");
    }

    #[test]
    fn the_question_is_not_part_of_the_answer() {
        let reply = Reply {
            question: "Halve this. What is half of 8?\n",
            ..Reply::new("Halve this. What is half of 8?")
        };
        assert_eq!(reply.said().unwrap().trim(), "");
        assert!(reply.is_echo("what is  half of 8") && !reply.is_echo("8"));
    }

    #[test]
    fn only_a_cut_off_reply_needs_its_closing_tag() {
        let reply = Reply::new("<answer>1</answer> <answer>2");
        assert_eq!(reply.tagged(reply.text), ["1", "2"]);
        assert_eq!(Reply { cut_off: true, ..reply }.tagged(reply.text), ["1"]);
    }
}
