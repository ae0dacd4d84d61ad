//! The rows of any number of files, one at a time.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use crate::columns::Columns;
use crate::find::{DataFile, find};
use crate::format::{self, DynReader, Position};
use crate::{DataConfig, Purpose, RowError, SourceRule, identity, latex, mapping, task_per_file};

/// Where a row is, for messages.
#[derive(Clone, Debug)]
pub struct Location {
    pub(crate) file: Arc<str>,
    pub(crate) position: Position,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Position::Line(line) => write!(f, "{}, line {line}", self.file),
            Position::Row(row) => write!(f, "{}, row {row}", self.file),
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

/// Streams rows. An outer error ends the stream, while a [`RowError`] affects only its own row.
pub struct Rows {
    config: DataConfig,
    purpose: Purpose,
    with_fingerprints: bool,
    sourcing: SourceRule,
    pending: VecDeque<DataFile>,
    open: Option<(Arc<str>, DynReader)>,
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
            with_fingerprints: false,
            sourcing: SourceRule::None,
            total_bytes: files.iter().map(size).sum(),
            pending: files.into(),
            open: None,
            read_bytes: Arc::default(),
        };
        rows.open_next()?;
        Ok(rows)
    }

    /// Also computes each row's fingerprint and source.
    pub(crate) fn for_tasks(self, sourcing: &SourceRule) -> Self {
        Self { with_fingerprints: true, sourcing: sourcing.clone(), ..self }
    }

    /// The size of all files, if that is known.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// Roughly how many bytes have been read.
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Ordering::Relaxed)
    }

    fn open_next(&mut self) -> Result<()> {
        self.open = None;
        if let Some(file) = self.pending.pop_front() {
            let reader = format::open(&file, &self.config, self.purpose, self.read_bytes.clone())
                .and_then(|reader| match self.config.task_per_file {
                    true => task_per_file::name_after(&file.name, reader),
                    false => Ok(reader),
                })
                .with_context(|| format!("cannot read {}", file.name))?;
            self.open = Some((file.name.into(), reader));
        }
        Ok(())
    }

    /// Unlike the iterator, this also returns the rows of totals and units.
    pub(crate) fn read(&mut self) -> Result<Option<(Location, Result<Row, RowError>)>> {
        while let Some((file, reader)) = &mut self.open {
            if let Some((position, json)) =
                reader.read().with_context(|| format!("cannot read {file}"))?
            {
                let location = Location { file: file.clone(), position };
                let row = json.and_then(|json| self.map_row(json));
                return Ok(Some((location, row)));
            }
            self.open_next()?;
        }
        Ok(None)
    }

    fn map_row(&self, json: String) -> Result<Row, RowError> {
        Row::mapped(json, &self.config, &self.sourcing, self.with_fingerprints)
    }
}

impl Row {
    /// Parses a row that is not from a file, with the same repairs.
    pub fn parse(json: String) -> Result<Self, RowError> {
        let json = format::repair_json(&json).unwrap_or(json);
        Self::mapped(json, &DataConfig::of("".as_ref()), &SourceRule::None, false)
    }

    fn mapped(
        json: String,
        config: &DataConfig,
        sourcing: &SourceRule,
        with_fingerprint: bool,
    ) -> Result<Self, RowError> {
        let mut columns = Columns::parse(&json).ok_or_else(|| {
            RowError::unreadable(
                r#"the row is not a JSON object; write one object on each line, such as {"prompt": "…"}"#,
            )
        })?;
        let changed = mapping::apply(config, &mut columns)?;
        latex::check(&columns)?;
        let id = identity::id(&columns);
        let fingerprint = if with_fingerprint { identity::fingerprint(&columns) } else { 0 };
        let (source, added_source) = sourcing.apply(&mut columns)?;
        let mut json = if changed || added_source { columns.to_json() } else { json };
        // A row must fit on one line of a trace. Valid JSON has line breaks only between tokens.
        if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
            json = json.split(['\n', '\r']).map(str::trim_ascii).collect();
        }
        Ok(Row { json, id, fingerprint, source })
    }
}

impl Iterator for Rows {
    type Item = Result<(Location, Result<Row, RowError>)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.read().inspect_err(|_| self.open = None).transpose() {
                Some(Ok((location, Err(error)))) if error.is_summary_row() => {
                    tracing::warn!("{location}: {error}, so it is skipped");
                }
                next => return next,
            }
        }
    }
}
