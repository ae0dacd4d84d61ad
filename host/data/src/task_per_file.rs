//! Files that each hold one task, which is then named after its file.

use anyhow::Result;

use crate::columns::{Columns, quote};
use crate::format::{DynReader, Format};
use crate::identity;

/// If the file has only one row, adds the column `file` to it, and an `id` if it has none.
pub(crate) fn name_after(file: &str, mut reader: DynReader) -> Result<DynReader> {
    if !matches!(Format::by_name(file), Some(Format::Json | Format::Yaml)) {
        return Ok(reader);
    }
    let mut records =
        std::iter::from_fn(|| reader.read().transpose()).collect::<Result<Vec<_>>>()?;
    if let [(_, Ok(json))] = &mut records[..]
        && let Some(mut row) = Columns::parse(json)
    {
        let name = file.rsplit('/').next().unwrap_or(file);
        if identity::id(&row).is_none() {
            row.set("id", quote(Format::stem(name)));
        }
        if row.get("file").is_none() {
            row.set("file", quote(name));
        }
        *json = row.to_json();
    }
    Ok(Box::new(records.into_iter()))
}
