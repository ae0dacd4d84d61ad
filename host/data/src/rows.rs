//! The rows of any number of files, one at a time.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use crate::columns::Columns;
use crate::find::{DataFile, find};
use crate::format::{self, Reader, Spot};
use crate::{DataConfig, Flaw, Purpose, Sourcing, identity, latex, one_task, shape};

/// Where a row is, for messages.
#[derive(Clone, Debug)]
pub struct Location {
    pub(crate) file: Arc<str>,
    pub(crate) spot: Spot,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spot {
            Spot::Line(line) => write!(f, "{}, line {line}", self.file),
            Spot::Row(row) => write!(f, "{}, row {row}", self.file),
        }
    }
}

/// A row with its fields mapped.
pub struct Row {
    /// A valid JSON object, on one line.
    pub json: String,
    /// Its `task_id` or `id`.
    pub id: Option<String>,
    pub(crate) fingerprint: u64,
    pub(crate) source: Option<String>,
}

/// Streams rows. An error ends the stream, while a flaw spoils only its own row.
pub struct Rows {
    config: DataConfig,
    purpose: Purpose,
    takes_fingerprints: bool,
    sourcing: Sourcing,
    waiting: VecDeque<DataFile>,
    open: Option<(Arc<str>, Reader)>,
    total_bytes: Option<u64>,
    read_bytes: Arc<AtomicU64>,
}

impl Rows {
    /// Finds the files, downloads them if need be, and opens the first. The subset, split and
    /// commit that were chosen are written to `config`.
    pub fn open(config: &mut DataConfig, purpose: Purpose) -> Result<Self> {
        let files = find(config, purpose)?;
        let size = |file: &DataFile| {
            file.path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
        };
        let mut rows = Self {
            config: config.clone(),
            purpose,
            takes_fingerprints: false,
            sourcing: Sourcing::None,
            total_bytes: files.iter().map(size).sum(),
            waiting: files.into(),
            open: None,
            read_bytes: Arc::default(),
        };
        rows.open_next()?;
        Ok(rows)
    }

    /// The rows also get their fingerprints and sources.
    pub(crate) fn for_tasks(self, sourcing: &Sourcing) -> Self {
        Self { takes_fingerprints: true, sourcing: sourcing.clone(), ..self }
    }

    /// The size of all files, if that is known.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// About how much of that has been read.
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Ordering::Relaxed)
    }

    fn open_next(&mut self) -> Result<()> {
        self.open = None;
        if let Some(file) = self.waiting.pop_front() {
            let reader = format::open(&file, &self.config, self.purpose, self.read_bytes.clone())
                .and_then(|reader| match self.config.task_per_file {
                    true => one_task::name_after(&file.name, reader),
                    false => Ok(reader),
                })
                .with_context(|| format!("cannot read {}", file.name))?;
            self.open = Some((file.name.into(), reader));
        }
        Ok(())
    }

    /// Unlike the iterator, it also gives the rows that were never meant as tasks.
    pub(crate) fn read(&mut self) -> Result<Option<(Location, Result<Row, Flaw>)>> {
        while let Some((file, reader)) = &mut self.open {
            if let Some((spot, json)) =
                reader.read().with_context(|| format!("cannot read {file}"))?
            {
                let place = Location { file: file.clone(), spot };
                let row = json.and_then(|json| self.shape(json));
                return Ok(Some((place, row)));
            }
            self.open_next()?;
        }
        Ok(None)
    }

    fn shape(&self, json: String) -> Result<Row, Flaw> {
        Row::shaped(json, &self.config, &self.sourcing, self.takes_fingerprints)
    }
}

impl Row {
    /// A row that comes from no file. It is mended as a file's would be.
    pub fn parse(json: String) -> Result<Self, Flaw> {
        let json = format::decode(&json).unwrap_or(json);
        Self::shaped(json, &DataConfig::of("".as_ref()), &Sourcing::None, false)
    }

    fn shaped(
        json: String,
        config: &DataConfig,
        sourcing: &Sourcing,
        takes_fingerprint: bool,
    ) -> Result<Self, Flaw> {
        let mut columns = Columns::parse(&json).ok_or_else(|| {
            Flaw::unreadable(
                r#"the row is not a JSON object; write one object on each line, such as {"prompt": "…"}"#,
            )
        })?;
        let changed = shape::apply(config, &mut columns)?;
        latex::check(&columns)?;
        let id = identity::id(&columns);
        let fingerprint = if takes_fingerprint { identity::fingerprint(&columns) } else { 0 };
        let (source, is_marked) = sourcing.apply(&mut columns)?;
        let mut json = if changed || is_marked { columns.to_json() } else { json };
        // A row is copied into a line of the traces. In valid JSON, these stand only between values.
        if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
            json = json.split(['\n', '\r']).map(str::trim_ascii).collect();
        }
        Ok(Row { json, id, fingerprint, source })
    }
}

impl Iterator for Rows {
    type Item = Result<(Location, Result<Row, Flaw>)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.read().inspect_err(|_| self.open = None).transpose() {
                Some(Ok((place, Err(flaw)))) if flaw.is_aside() => {
                    tracing::warn!("{place}: {flaw}, so it is skipped");
                }
                next => return next,
            }
        }
    }
}
