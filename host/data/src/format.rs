//! Detects a file's format, and reads it as JSON, row by row.

mod csv;
mod document;
mod json;
mod lenient;
mod line_reader;
mod parquet;
mod yaml;

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;

use crate::find::DataFile;
use crate::{DataConfig, NO_TEMP_FILE, Purpose, RowError, temp_file};
use document::ObjectMode;
pub use lenient::repair_json;
use line_reader::LineReader;

/// Contest problems come with this much in tests.
const MAX_ROW_BYTES: usize = 256 << 20;
/// A file that is one value must be held in memory to find its rows.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Format {
    JsonLines,
    Json,
    Csv,
    Tsv,
    Parquet,
    Yaml,
}

const EXTENSIONS: [(&str, Format); 9] = [
    (".jsonl", Format::JsonLines),
    (".ndjson", Format::JsonLines),
    (".json", Format::Json),
    (".csv", Format::Csv),
    (".tsv", Format::Tsv),
    (".parquet", Format::Parquet),
    (".pq", Format::Parquet),
    (".yaml", Format::Yaml),
    (".yml", Format::Yaml),
];

/// The magic bytes of formats that cannot be read, each with its remedy.
const UNSUPPORTED: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"BZh9", "compressed with bzip2; unpack it, or use gzip"),
    (b"ARROW1", "an Arrow file; save it as Parquet"),
    (b"\xff\xff\xff\xff", "an Arrow stream; save it with `to_parquet`"),
    (b"version https://git-lfs", "only a pointer to the data; run `git lfs pull`"),
];

impl Format {
    /// By the extension, which `.gz` may follow.
    pub fn by_name(name: &str) -> Option<Self> {
        let name = without_suffix(name, ".gz").unwrap_or(name);
        let known = EXTENSIONS.iter().find(|(ending, _)| without_suffix(name, ending).is_some());
        known.map(|&(_, format)| format)
    }

    /// A file's name without the extensions that are known.
    pub fn stem(name: &str) -> &str {
        let name = without_suffix(name, ".gz").unwrap_or(name);
        EXTENSIONS.iter().find_map(|(ending, _)| without_suffix(name, ending)).unwrap_or(name)
    }
}

fn without_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (start, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(start)
}

/// Where a row is in its file, counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    Line(u32),
    Row(u32),
}

impl Position {
    pub fn to_bytes(self) -> [u8; 5] {
        let (Self::Line(number) | Self::Row(number)) = self;
        let [a, b, c, d] = number.to_le_bytes();
        [matches!(self, Self::Row(_)).into(), a, b, c, d]
    }

    pub fn from_bytes([is_row, number @ ..]: [u8; 5]) -> Self {
        (if is_row == 1 { Self::Row } else { Self::Line })(u32::from_le_bytes(number))
    }
}

/// A row as valid JSON, which need not be an object.
type Record = (Position, Result<String, RowError>);

fn check_size<T: AsRef<[u8]>>(row: T) -> Result<T, RowError> {
    if row.as_ref().len() > MAX_ROW_BYTES {
        Err(RowError::too_long(MAX_ROW_BYTES))
    } else {
        Ok(row)
    }
}

fn row_text(bytes: Vec<u8>) -> Result<String, RowError> {
    String::from_utf8(check_size(bytes)?).map_err(|_| RowError::not_utf8())
}

pub(crate) trait RecordReader: Send {
    fn read(&mut self) -> Result<Option<Record>>;
}

impl RecordReader for std::vec::IntoIter<Record> {
    fn read(&mut self) -> Result<Option<Record>> {
        Ok(self.next())
    }
}

pub(crate) type DynReader = Box<dyn RecordReader>;
type ByteStream = Box<dyn Read + Send>;

/// Detects the format by content if possible, or else by name. `progress` counts the bytes read.
pub(crate) fn open(
    file: &DataFile,
    config: &DataConfig,
    purpose: Purpose,
    progress: Arc<AtomicU64>,
) -> Result<DynReader> {
    let is_stdin = file.path.as_os_str() == "-";
    let bytes: ByteStream =
        if is_stdin { Box::new(std::io::stdin()) } else { Box::new(File::open(&file.path)?) };
    let (mut start, mut bytes) = peek(Box::new(CountingReader(bytes, progress.clone())))?;
    let is_gzipped = start.starts_with(b"\x1f\x8b");
    if is_gzipped {
        (start, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)))?;
    }
    if let Some((_, what)) = UNSUPPORTED.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("it is {what}");
    }
    let named = Format::by_name(&file.name);
    if start.starts_with(b"PAR1") {
        if !is_gzipped && !is_stdin && file.path.is_file() {
            return parquet::open(File::open(&file.path)?, config, progress);
        }
        // Parquet has its metadata at the end, so it needs a seekable file.
        let mut copy = temp_file()?;
        std::io::copy(&mut bytes, &mut copy)?;
        copy.flush().context(NO_TEMP_FILE)?;
        return parquet::open(copy, config, Arc::default());
    }

    let mut input = LineReader::new(bytes);
    let mode = match &config.split {
        _ if config.task_per_file => ObjectMode::OneTask,
        Some(split) => ObjectMode::Splits(vec![split.clone()]),
        None => ObjectMode::Splits(purpose.splits().iter().map(ToString::to_string).collect()),
    };
    if named == Some(Format::Yaml) {
        return yaml::open(input, &mode);
    }
    let first = input.skip_preamble(matches!(named, Some(Format::Csv | Format::Tsv)))?;
    match (named, first) {
        (Some(Format::Parquet), _) => bail!("it is not a Parquet file; check its name"),
        (Some(Format::Csv | Format::Tsv), Some(b'{'))
        | (Some(Format::Json | Format::JsonLines), _)
        | (None, Some(b'{' | b'[')) => json::open(input, named == Some(Format::Json), &mode),
        _ => {
            let separator = if named == Some(Format::Tsv) { '\t' } else { ',' };
            csv::open(input, &file.name, separator, config.decimal_comma)
        }
    }
}

/// Returns the first bytes, and a stream that still includes them.
fn peek(mut bytes: ByteStream) -> Result<(Vec<u8>, ByteStream)> {
    let mut start = Vec::new();
    bytes.by_ref().take(24).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

struct CountingReader(ByteStream, Arc<AtomicU64>);

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&read| _ = self.1.fetch_add(read as u64, Ordering::Relaxed))
    }
}
