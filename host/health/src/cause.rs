//! Groups errors by cause, although each message may quote a different reply.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const QUOTES: [char; 3] = ['\'', '"', '`'];

/// A hash that is equal for errors with the same cause. It is stable only within one process.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct ErrorCause(u64);

impl ErrorCause {
    /// An error such as ``plugin `a`: ValueError: … (at a.py:3)`` is identified by its plugin, type
    /// and location. One without a location is identified by its text, without quotations and
    /// digits.
    pub fn of(error: &str) -> Self {
        let (text, location) = error.rsplit_once(" (at ").unwrap_or((error, ""));
        let (origin, rest) = text.split_once(": ").unwrap_or(("", text));
        let words = match (rest.find(QUOTES), rest.rfind(QUOTES)) {
            _ if !location.is_empty() => [rest.split_once(": ").map_or("", |(kind, _)| kind), ""],
            (Some(first), Some(last)) => [&rest[..first], &rest[last..]],
            _ => [rest, ""],
        };
        let words =
            words.concat().replace(|it: char| it.is_ascii_digit() || QUOTES.contains(&it), "");
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one((origin, words, location)))
    }
}
