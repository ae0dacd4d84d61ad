//! Finds the rows of a file that is one JSON object.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::{MAX_ROW_BYTES, Record, Spot};
use crate::Flaw;
use crate::columns::{Columns, items, quote, same_name};
use crate::identity::PROMPTS;

/// How an object is to be taken.
pub(super) enum Layout {
    /// As one task, whatever it holds.
    Task,
    /// As what it looks like. Of several lists, the first with one of these names is read.
    Splits(Vec<String>),
}

pub(super) fn rows(json: &str, line: u32, layout: &Layout) -> Result<Vec<Record>> {
    let checked =
        |row: String| if row.len() > MAX_ROW_BYTES { Err(Flaw::too_long()) } else { Ok(row) };
    let whole = Columns::parse(json).unwrap_or_default();
    let found = match layout {
        Layout::Task => None,
        Layout::Splits(splits) => match by_key(&whole).or_else(|| by_column(&whole)) {
            None => in_list(&whole, splits)?,
            found => found,
        },
    };
    Ok(match found {
        Some(rows) => (1..).map(Spot::Row).zip(rows.into_iter().map(checked)).collect(),
        None => vec![(Spot::Line(line), checked(json.into()))],
    })
}

fn has_prompt(columns: &Columns<'_>) -> bool {
    PROMPTS.iter().any(|name| columns.get(name).is_some())
}

fn is_message(columns: &Columns<'_>) -> bool {
    ["role", "from"].iter().any(|name| columns.get(name).is_some())
}

/// `{"data": [{…}, {…}]}`, or `{"train": […], "test": […]}`.
fn in_list(whole: &Columns<'_>, splits: &[String]) -> Result<Option<Vec<String>>> {
    let mut lists: Vec<_> =
        whole.0.iter().filter_map(|(name, it)| Some((name, items(it)?))).collect();
    lists.retain(|(_, rows)| {
        rows.first().and_then(|it| Columns::parse(it)).is_some_and(|it| !is_message(&it))
    });
    let holds_tasks =
        |rows: &[&str]| Columns::parse(rows[0]).is_some_and(|first| has_prompt(&first));
    if lists.iter().any(|(_, rows)| holds_tasks(rows)) && !has_prompt(whole) {
        lists.retain(|(_, rows)| holds_tasks(rows));
    } else if has_prompt(whole) || lists.is_empty() {
        return Ok(None);
    }
    let named =
        splits.iter().find_map(|split| lists.iter().find(|(name, _)| same_name(name, split)));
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
fn by_key(whole: &Columns<'_>) -> Option<Vec<String>> {
    let rows = whole.0.iter().map(|(key, value)| {
        let mut row = Columns::parse(value).filter(has_prompt)?;
        if row.position("id").is_none() {
            row.0.push(("id".into(), quote(key).into()));
        }
        Some(row.to_json())
    });
    rows.collect::<Option<Vec<_>>>().filter(|rows| !rows.is_empty())
}

/// `{"question": {"0": …, "1": …}}`, as pandas writes by default, or `{"question": […, …]}`.
fn by_column(whole: &Columns<'_>) -> Option<Vec<String>> {
    let (mut rows, mut places) = (Vec::<Columns<'_>>::new(), HashMap::new());
    for (name, column) in &whole.0 {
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
            let place = *places.entry(key).or_insert(rows.len());
            rows.resize_with(rows.len().max(place + 1), Columns::default);
            rows[place].0.push((name.clone(), cell));
        }
    }
    (!rows.is_empty()).then(|| rows.iter().map(Columns::to_json).collect())
}
