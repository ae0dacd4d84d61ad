//! Tells which errors are one fault, although each may quote its own reply.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const QUOTES: [char; 3] = ['\'', '"', '`'];

/// The same for the errors of one fault. It holds within one process.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Cause(u64);

impl Cause {
    /// An error such as ``plugin `a`: ValueError: … (at a.py:3)`` is known by its plugin, type and
    /// place. One without a place is known by its words, apart from quotations and digits.
    pub fn of(error: &str) -> Self {
        let (text, place) = error.rsplit_once(" (at ").unwrap_or((error, ""));
        let (origin, rest) = text.split_once(": ").unwrap_or(("", text));
        let words = match (rest.find(QUOTES), rest.rfind(QUOTES)) {
            _ if !place.is_empty() => [rest.split_once(": ").map_or("", |(kind, _)| kind), ""],
            (Some(first), Some(last)) => [&rest[..first], &rest[last..]],
            _ => [rest, ""],
        };
        let words =
            words.concat().replace(|it: char| it.is_ascii_digit() || QUOTES.contains(&it), "");
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one((origin, words, place)))
    }
}
