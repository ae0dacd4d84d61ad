//! Finds the rows of a file that is one JSON object.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::{Position, Record, check_size};
use crate::columns::{Columns, items, names_match, quote};
use crate::identity::PROMPT_COLUMNS;

/// How a top-level object is read.
pub(super) enum ObjectMode {
    /// As one task, whatever it holds.
    OneTask,
    /// As rows, if it holds any. Of several lists, the first with one of these split names is read.
    Splits(Vec<String>),
}

pub(super) fn rows(json: &str, line: u32, mode: &ObjectMode) -> Result<Vec<Record>> {
    let object = Columns::parse(json).unwrap_or_default();
    let found = match mode {
        ObjectMode::OneTask => None,
        ObjectMode::Splits(splits) => {
            match from_keyed_rows(&object).or_else(|| from_columns(&object)) {
                None => from_list(&object, splits)?,
                found => found,
            }
        }
    };
    Ok(match found {
        Some(rows) => (1..).map(Position::Row).zip(rows.into_iter().map(check_size)).collect(),
        None => vec![(Position::Line(line), check_size(json.into()))],
    })
}

fn has_prompt(columns: &Columns<'_>) -> bool {
    PROMPT_COLUMNS.iter().any(|name| columns.get(name).is_some())
}

fn is_message(columns: &Columns<'_>) -> bool {
    ["role", "from"].iter().any(|name| columns.get(name).is_some())
}

/// `{"data": [{…}, {…}]}`, or `{"train": […], "test": […]}`.
fn from_list(object: &Columns<'_>, splits: &[String]) -> Result<Option<Vec<String>>> {
    let mut lists: Vec<_> =
        object.0.iter().filter_map(|(name, it)| Some((name, items(it)?))).collect();
    lists.retain(|(_, rows)| {
        rows.first().and_then(|it| Columns::parse(it)).is_some_and(|it| !is_message(&it))
    });
    let holds_tasks =
        |rows: &[&str]| Columns::parse(rows[0]).is_some_and(|first| has_prompt(&first));
    if lists.iter().any(|(_, rows)| holds_tasks(rows)) && !has_prompt(object) {
        lists.retain(|(_, rows)| holds_tasks(rows));
    } else if has_prompt(object) || lists.is_empty() {
        return Ok(None);
    }
    let named =
        splits.iter().find_map(|split| lists.iter().find(|(name, _)| names_match(name, split)));
    match (named, &lists[..]) {
        (Some((_, rows)), _) | (None, [(_, rows)]) => {
            Ok(Some(rows.iter().map(ToString::to_string).collect()))
        }
        _ => {
            let names: Vec<_> = lists.iter().map(|(name, _)| &***name).collect();
            bail!("it holds the lists `{}`; name one as `split`", names.join("`, `"))
        }
    }
}

/// `{"first": {"question": …}, "second": {…}}`. The keys become the ids of rows without one.
fn from_keyed_rows(object: &Columns<'_>) -> Option<Vec<String>> {
    let rows = object.0.iter().map(|(key, value)| {
        let mut row = Columns::parse(value).filter(has_prompt)?;
        if row.position("id").is_none() {
            row.0.push(("id".into(), quote(key).into()));
        }
        Some(row.to_json())
    });
    rows.collect::<Option<Vec<_>>>().filter(|rows| !rows.is_empty())
}

/// `{"question": {"0": …, "1": …}}`, as pandas writes by default, or `{"question": […, …]}`.
fn from_columns(object: &Columns<'_>) -> Option<Vec<String>> {
    let (mut rows, mut row_of_key) = (Vec::<Columns<'_>>::new(), HashMap::new());
    for (name, column) in &object.0 {
        let cells: Vec<(u64, _)> = match items(column) {
            Some(cells) if cells.iter().any(|cell| cell.starts_with('{')) => return None,
            Some(cells) => (0..).zip(cells.into_iter().map(Into::into)).collect(),
            None => {
                let cells = Columns::parse(column)?.0.into_iter();
                cells.map(|(key, cell)| Some((key.parse().ok()?, cell))).collect::<Option<_>>()?
            }
        };
        if !rows.is_empty() && cells.len() != rows.len() {
            return None;
        }
        for (key, cell) in cells {
            let row = *row_of_key.entry(key).or_insert(rows.len());
            rows.resize_with(rows.len().max(row + 1), Columns::default);
            rows[row].0.push((name.clone(), cell));
        }
    }
    (!rows.is_empty()).then(|| rows.iter().map(Columns::to_json).collect())
}
