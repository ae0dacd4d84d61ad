//! Why rows are left out, and how often.

use std::fmt;

use roundpen_core::text::excerpt;

/// Why a row cannot be a task.
#[derive(Clone, Debug)]
pub struct Flaw {
    why: String,
    kind: FlawKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FlawKind {
    /// It is not even a row.
    Unreadable,
    /// It lacks a value.
    Incomplete,
    /// It was never meant as a task.
    Aside,
}

impl Flaw {
    pub(crate) fn unreadable(why: impl Into<String>) -> Self {
        Self { why: why.into(), kind: FlawKind::Unreadable }
    }

    pub(crate) fn incomplete(why: impl Into<String>) -> Self {
        Self { why: why.into(), kind: FlawKind::Incomplete }
    }

    pub(crate) fn aside(why: impl Into<String>) -> Self {
        Self { why: why.into(), kind: FlawKind::Aside }
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        self.kind == FlawKind::Unreadable
    }

    pub(crate) fn is_aside(&self) -> bool {
        self.kind == FlawKind::Aside
    }

    pub(crate) fn too_long() -> Self {
        Self::unreadable("the row is over the limit of 32 MiB; shorten or remove it")
    }

    pub(crate) fn not_text() -> Self {
        Self::unreadable("this is not UTF-8 text; save the file as UTF-8")
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

impl std::error::Error for Flaw {}

/// More kinds than this are counted together.
const MAX_KINDS: usize = 6;

/// Counts rows by the kind of their reason, and keeps the first example of each kind.
#[derive(Default)]
pub struct Reasons {
    kinds: Vec<Kind>,
    count: u64,
}

struct Kind {
    key: String,
    count: u64,
    first: String,
}

impl Reasons {
    /// Counts one row.
    pub fn add(&mut self, place: &dyn fmt::Display, why: &str) {
        tracing::debug!("{place}: {}", excerpt(why, 400));
        self.count += 1;
        // Reasons of one kind differ in their numbers and quotations.
        let unquoted = why.split(['`', '"']).step_by(2).flat_map(str::chars);
        let key: String = unquoted.filter(|c| c.is_alphabetic()).take(40).collect();
        if let Some(kind) = self.kinds.iter_mut().find(|kind| kind.key == key) {
            kind.count += 1;
        } else if self.kinds.len() < MAX_KINDS {
            let first = format!("{place}: {}", excerpt(why, 400));
            self.kinds.push(Kind { key, count: 1, first });
        }
    }

    /// How many rows were counted.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The place and reason of the first.
    pub fn first(&self) -> Option<&str> {
        self.kinds.first().map(|kind| kind.first.as_str())
    }
}

/// A line for each kind, each after a line feed.
impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Kind { count, first, .. } in &self.kinds {
            write!(f, "\n  {count} {} {first}", if *count == 1 { "at" } else { "like" })?;
        }
        match self.count - self.kinds.iter().map(|kind| kind.count).sum::<u64>() {
            0 => Ok(()),
            rest => write!(f, "\n  {rest} for other reasons; --verbose lists them all"),
        }
    }
}
