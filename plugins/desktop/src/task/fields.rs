//! The fields of a task file, with errors that name their place.

use roundpen_row::{Cell, Row};
use roundpen_sdk::{Map, Value};

pub type Read<T> = Result<T, String>;

/// A number or boolean is the text that it was written as.
pub fn scalar(cell: &Cell, name: &str) -> Read<String> {
    cell.is_scalar()
        .then(|| cell.text())
        .ok_or(format!("`{name}` must be a text; put it in quotes"))
}

/// A blank one counts as absent.
pub fn text(row: &Row, name: &str) -> Read<Option<String>> {
    row.first(&[name]).map(|(_, cell)| scalar(cell, name)).transpose()
}

pub fn needed(row: &Row, name: &str) -> Read<String> {
    text(row, name)?.ok_or(format!("`{name}` is missing; add it"))
}

pub fn object(cell: &Cell) -> Read<Row> {
    cell.object().ok_or("this must be a mapping of names to values".into())
}

pub fn to_json(row: &Row) -> Map<String, Value> {
    row.columns().map(|(name, cell)| (name.into(), cell.value())).collect()
}

/// Reads each item of a list. A single item may stand for its list.
pub fn each<T>(row: &Row, name: &str, read: impl Fn(&Cell) -> Read<T>) -> Read<Vec<T>> {
    let Some((_, list)) = row.first(&[name]) else { return Ok(Vec::new()) };
    let items = list.items().unwrap_or_else(|| vec![list.clone()]);
    let placed =
        |(index, item)| read(item).map_err(|why| format!("`{name}`, entry {index}: {why}"));
    (1..).zip(&items).map(placed).collect()
}

/// A misspelt field would otherwise loosen a check. Names that start with `_` are comments.
pub fn only(row: &Row, known: &[&str]) -> Read<()> {
    let is_known = |name: &str| {
        name.starts_with('_') || known.iter().any(|it| it.eq_ignore_ascii_case(name.trim()))
    };
    match row.columns().find(|(name, _)| !is_known(name)) {
        Some((name, _)) => {
            Err(format!("`{name}` is unknown here; the fields are `{}`", known.join("`, `")))
        }
        None => Ok(()),
    }
}
