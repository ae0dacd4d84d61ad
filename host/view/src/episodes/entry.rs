//! The in-memory summary of a trace, with the offset of its line.
//!
//! Most of a line is its last field, `sequences`. The *head* is the line without that.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use roundpen_health::ErrorCause;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::FORMAT;
use crate::folder::{RunFolder, read_part};

const MAX_ERROR_CHARS: usize = 200;

static SEQUENCES: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(br#""sequences":"#));

#[derive(Serialize)]
pub(crate) struct EpisodeEntry {
    pub step: u64,
    pub split: Arc<str>,
    pub env: Arc<str>,
    pub source: Option<Arc<str>>,
    pub task_id: Arc<str>,
    pub group: u32,
    pub sample: u32,
    pub outcome: Arc<str>,
    pub reward: Option<f64>,
    pub advantage: Option<f64>,
    pub dropped: Option<Arc<str>>,
    /// Truncated.
    pub error: Option<Arc<str>>,
    #[serde(skip)]
    pub cause: Option<ErrorCause>,
    /// Sampled, over all turns.
    pub tokens: u32,
    /// Whether the token budget ended any reply.
    pub is_cut_off: bool,
    #[serde(skip)]
    offset: u64,
    #[serde(skip)]
    length: u32,
    #[serde(skip)]
    head_length: u32,
}

#[derive(Deserialize)]
struct TraceHead<'a> {
    format: Option<u64>,
    step: u64,
    split: String,
    env: String,
    source: Option<String>,
    task_id: String,
    group: u32,
    sample: u32,
    outcome: String,
    reward: Option<f64>,
    advantage: Option<f64>,
    dropped: Option<String>,
    error: Option<String>,
    #[serde(borrow)]
    turns: Vec<TurnSummary<'a>>,
}

#[derive(Deserialize)]
struct TurnSummary<'a> {
    tokens: u32,
    #[serde(borrow)]
    finish: Cow<'a, str>,
}

impl EpisodeEntry {
    pub(super) fn parse(
        offset: u64,
        line: &mut [u8],
        names: &mut HashSet<Arc<str>>,
    ) -> Option<Self> {
        let length = line.len();
        let mut read = |head: &[u8]| {
            let parsed: TraceHead<'_> = serde_json::from_slice(head).ok()?;
            let span = (offset, length as u32, head.len() as u32);
            parsed.format.is_none_or(|it| it <= FORMAT).then(|| Self::new(parsed, span, names))
        };
        let before =
            SEQUENCES.find(line).and_then(|at| line[..at].trim_ascii_end().strip_suffix(b","));
        if let Some(end) = before.map(<[u8]>::len).filter(|_| line.ends_with(b"]}")) {
            line[end] = b'}';
            if let Some(entry) = read(&line[..=end]) {
                return Some(entry);
            }
            // The task has a column of that name, or another program wrote the line.
            line[end] = b',';
        }
        read(line)
    }

    fn new(
        head: TraceHead<'_>,
        (offset, length, head_length): (u64, u32, u32),
        names: &mut HashSet<Arc<str>>,
    ) -> Self {
        let mut intern = |name: String| {
            names.get(&*name).cloned().unwrap_or_else(|| {
                let name = Arc::<str>::from(name);
                names.insert(name.clone());
                name
            })
        };
        Self {
            step: head.step,
            split: intern(head.split),
            env: intern(head.env),
            source: head.source.map(&mut intern),
            task_id: intern(head.task_id),
            group: head.group,
            sample: head.sample,
            outcome: intern(head.outcome),
            reward: head.reward,
            advantage: head.advantage,
            dropped: head.dropped.map(&mut intern),
            cause: head.error.as_deref().map(ErrorCause::of),
            error: head.error.map(|it| intern(it.chars().take(MAX_ERROR_CHARS).collect())),
            tokens: head.turns.iter().fold(0, |sum, turn| turn.tokens.saturating_add(sum)),
            is_cut_off: head.turns.iter().any(|turn| turn.finish == "length"),
            offset,
            length,
            head_length,
        }
    }

    pub(super) fn read_head(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut head = read_part(file, self.offset, self.head_length.into())?;
        if let (true, Some(last)) = (self.head_length < self.length, head.last_mut()) {
            *last = b'}';
        }
        Ok(head)
    }
}

/// An episode that was found.
pub(crate) struct Hit {
    pub(super) file: Arc<str>,
    pub entry: Arc<EpisodeEntry>,
}

impl Hit {
    /// Its trace without `sequences`.
    pub fn head(&self, folder: &RunFolder) -> io::Result<Value> {
        let bytes = self.entry.read_head(&folder.file(&self.file)?)?;
        let mut head: Map<_, _> = serde_json::from_slice(&bytes)?;
        head.shift_remove("sequences");
        Ok(head.into())
    }

    pub fn line(&self, folder: &RunFolder) -> io::Result<Vec<u8>> {
        folder.read(&self.file, self.entry.offset, self.entry.length.into())
    }
}
