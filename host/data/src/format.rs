//! Tells a file's format, and reads it as JSON, row by row.

mod document;
mod input;
mod json;
mod lenient;
mod parquet;
mod table;
mod yaml;

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;

use crate::find::DataFile;
use crate::{DataConfig, Flaw, NO_SCRATCH, Purpose, scratch_file};
use document::Layout;
use input::Input;
pub use lenient::decode;

const MAX_ROW_BYTES: usize = 32 << 20;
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

/// How files start that are taken for data but cannot be read, and what to do about them.
const FOREIGN: [(&[u8], &str); 8] = [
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
pub(crate) enum Spot {
    Line(u32),
    Row(u32),
}

impl Spot {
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
type Record = (Spot, Result<String, Flaw>);

pub(crate) trait Records: Send {
    fn read(&mut self) -> Result<Option<Record>>;
}

impl Records for std::vec::IntoIter<Record> {
    fn read(&mut self) -> Result<Option<Record>> {
        Ok(self.next())
    }
}

pub(crate) type Reader = Box<dyn Records>;
type Bytes = Box<dyn Read + Send>;

/// The content decides the format where it can, and else the name. `progress` counts the file's bytes.
pub(crate) fn open(
    file: &DataFile,
    config: &DataConfig,
    purpose: Purpose,
    progress: Arc<AtomicU64>,
) -> Result<Reader> {
    let is_piped = file.path.as_os_str() == "-";
    let bytes: Bytes =
        if is_piped { Box::new(std::io::stdin()) } else { Box::new(File::open(&file.path)?) };
    let (mut start, mut bytes) = peek(Box::new(Counted(bytes, progress.clone())))?;
    let is_zipped = start.starts_with(b"\x1f\x8b");
    if is_zipped {
        (start, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)))?;
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("it is {what}");
    }
    let named = Format::by_name(&file.name);
    if start.starts_with(b"PAR1") {
        if !is_zipped && !is_piped && file.path.is_file() {
            return parquet::open(File::open(&file.path)?, config, progress);
        }
        // Parquet is read from its end.
        let mut copy = scratch_file()?;
        std::io::copy(&mut bytes, &mut copy)?;
        copy.flush().context(NO_SCRATCH)?;
        return parquet::open(copy, config, Arc::default());
    }

    let mut input = Input::new(bytes);
    let layout = match &config.split {
        _ if config.task_per_file => Layout::Task,
        Some(split) => Layout::Splits(vec![split.clone()]),
        None => Layout::Splits(purpose.splits().iter().map(ToString::to_string).collect()),
    };
    if named == Some(Format::Yaml) {
        return yaml::open(input, &layout);
    }
    let first = input.skip_preamble(matches!(named, Some(Format::Csv | Format::Tsv)))?;
    match (named, first) {
        (Some(Format::Parquet), _) => bail!("it is not a Parquet file; check its name"),
        (Some(Format::Csv | Format::Tsv), Some(b'{'))
        | (Some(Format::Json | Format::JsonLines), _)
        | (None, Some(b'{' | b'[')) => json::open(input, named == Some(Format::Json), &layout),
        _ => {
            let expected = if named == Some(Format::Tsv) { '\t' } else { ',' };
            table::open(input, &file.name, expected, config.decimal_comma)
        }
    }
}

/// The first bytes, and a reader of all of them.
fn peek(mut bytes: Bytes) -> Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(24).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

struct Counted(Bytes, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&read| _ = self.1.fetch_add(read as u64, Ordering::Relaxed))
    }
}
