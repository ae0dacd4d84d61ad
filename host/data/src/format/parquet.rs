//! Parquet, a row at a time.

use std::fs::File;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;

use super::{DynReader, Position, Record, RecordReader, row_text};
use crate::{DataConfig, mapping};

const BATCH_BYTES: u64 = 16 << 20;
const DAMAGED: &str = "it is damaged or cut short, or has a kind of column that is not supported; \
                       write it again, or choose `data.columns`";

struct ParquetReader {
    rows: RowIter<'static>,
    number: u32,
    bytes_per_row: u64,
    progress: Arc<AtomicU64>,
}

/// Only the columns that are needed are decoded.
pub(super) fn open(file: File, config: &DataConfig, progress: Arc<AtomicU64>) -> Result<DynReader> {
    let bytes = file.metadata()?.len();
    let reader = SerializedFileReader::new(file).context(DAMAGED)?;
    let metadata = reader.metadata().file_metadata();
    let (schema, count) = (metadata.schema(), metadata.num_rows().max(1) as u64);
    let mut fields = schema.get_fields().to_vec();
    fields.retain(|field| mapping::is_needed(config, field.name()));
    let names: Vec<_> = schema.get_fields().iter().map(|field| field.name()).collect();
    ensure!(!fields.is_empty(), "it has none of `data.columns`, but `{}`", names.join("`, `"));
    let needed = Type::group_type_builder(schema.name()).with_fields(fields).build()?;
    // A batch is held for each column, and cells may be large.
    let batch = (BATCH_BYTES / (bytes / count).max(1)).clamp(1, 128) as usize;
    let rows =
        RowIter::from_file_into(Box::new(reader)).project(Some(needed))?.with_batch_size(batch);
    Ok(Box::new(ParquetReader { rows, number: 0, bytes_per_row: bytes / count, progress }))
}

impl RecordReader for ParquetReader {
    fn read(&mut self) -> Result<Option<Record>> {
        self.number = self.number.saturating_add(1);
        self.progress.fetch_add(self.bytes_per_row, Ordering::Relaxed);
        let next = || -> Result<Option<Vec<u8>>> {
            let Some(row) = self.rows.next().transpose()? else { return Ok(None) };
            let mut json = Vec::with_capacity(512);
            write_row(&row, &mut json)?;
            Ok(Some(json))
        };
        // The library panics on some of what it cannot read.
        let json =
            catch_unwind(AssertUnwindSafe(next)).unwrap_or_else(|_| Err(anyhow!("see above")));
        let json = json.with_context(|| format!("row {}: {DAMAGED}", self.number))?;
        Ok(json.map(|json| (Position::Row(self.number), row_text(json))))
    }
}

fn write_row(row: &Row, json: &mut Vec<u8>) -> Result<()> {
    write_all(*b"{}", row.get_column_iter(), json, |(name, field), json| {
        write_entry(name, field, json)
    })
}

fn write_entry(name: &str, field: &Field, json: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(&mut *json, name)?;
    json.push(b':');
    write(field, json)
}

fn write_all<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    json: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    json.push(open);
    for (index, item) in items.into_iter().enumerate() {
        json.extend((index > 0).then_some(b','));
        write_item(item, json)?;
    }
    json.push(close);
    Ok(())
}

fn write(field: &Field, json: &mut Vec<u8>) -> Result<()> {
    use Field::{Bool, Byte, Int, Long, Null, Short, UByte, UInt, ULong, UShort};

    match field {
        Null | Bool(_) | Byte(_) | Short(_) | Int(_) | Long(_) => write!(json, "{field}")?,
        UByte(_) | UShort(_) | UInt(_) | ULong(_) => write!(json, "{field}")?,
        Field::Float16(number) => write(&Field::Float(number.to_f32()), json)?,
        // Through its shortest text, so that 0.1 does not become 0.10000000149.
        Field::Float(number) => write(&Field::Double(number.to_string().parse()?), json)?,
        Field::Double(f64::INFINITY) => json.extend(b"\"Infinity\""),
        Field::Double(f64::NEG_INFINITY) => json.extend(b"\"-Infinity\""),
        Field::Double(number) => serde_json::to_writer(json, number)?,
        Field::Decimal(_) => json.extend(field.to_string().trim_end_matches('.').bytes()),
        Field::Str(text) => serde_json::to_writer(json, text)?,
        // Some writers do not annotate their strings as UTF-8.
        Field::Bytes(bytes) => match str::from_utf8(bytes.data()) {
            Ok(text) => serde_json::to_writer(json, text)?,
            Err(_) => serde_json::to_writer(json, &BASE64_STANDARD.encode(bytes.data()))?,
        },
        Field::Group(row) => write_row(row, json)?,
        Field::ListInternal(list) => write_all(*b"[]", list.elements(), json, write)?,
        Field::MapInternal(map) => {
            write_all(*b"{}", map.entries(), json, |(key, value), json| match key {
                Field::Str(key) => write_entry(key, value, json),
                _ => write_entry(&key.to_string(), value, json),
            })?
        }
        date_or_time => serde_json::to_writer(json, &date_or_time.to_string())?,
    }
    Ok(())
}
