//! Applies the `json`, `fields` and `columns` settings of the `data` table to a row.

use crate::columns::{Columns, names_match, path_segments, text};
use crate::{DataConfig, RowError, format};

/// Where verl's layout keeps the gold answer.
const VERL_COLUMN: &str = "reward_model";
const VERL_ANSWER: &str = "ground_truth";

/// Whether a column of the file is used at all.
pub(crate) fn is_needed(config: &DataConfig, column: &str) -> bool {
    let starts = |path: &String| {
        names_match(path, column)
            || path_segments(path).next().is_some_and(|segment| names_match(segment, column))
    };
    is_kept(config, column) || config.fields.values().any(starts)
}

fn is_kept(config: &DataConfig, column: &str) -> bool {
    config.columns.is_empty() || config.columns.iter().any(|name| names_match(name, column))
}

/// Returns whether the row changed.
pub(crate) fn apply(config: &DataConfig, row: &mut Columns<'_>) -> Result<bool, RowError> {
    let lacks = |row: &Columns<'_>, key: &str, name: &str| {
        let has = row.names();
        RowError::incomplete(format!(
            "`data.{key}` names `{name}`, which has no value; the row has {has}"
        ))
    };
    for name in &config.json {
        let at = row.position(name).ok_or_else(|| lacks(row, "json", name))?;
        let decoded = match text(&row.0[at].1) {
            Some(cell) if cell.trim().is_empty() => "null".into(),
            Some(cell) => format::repair_json(&cell).ok_or_else(|| {
                RowError::incomplete(format!("`data.json` names `{name}`, whose text is not JSON"))
            })?,
            None => continue,
        };
        row.0[at].1 = decoded.into();
    }

    let mut added = Vec::new();
    for (name, path) in &config.fields {
        added.push((name.as_str(), row.at(path).ok_or_else(|| lacks(row, "fields", path))?));
    }
    if let Some(name) = config.columns.iter().find(|name| row.position(name).is_none()) {
        return Err(lacks(row, "columns", name));
    }
    row.0.retain(|(name, _)| is_kept(config, name));
    let has_answer = row.get(VERL_ANSWER).is_some() || config.fields.contains_key(VERL_ANSWER);
    if row.get(VERL_COLUMN).is_some() && !has_answer {
        added.extend(row.at(&format!("{VERL_COLUMN}.{VERL_ANSWER}")).map(|it| (VERL_ANSWER, it)));
    }
    let changed = !(added.is_empty() && config.json.is_empty() && config.columns.is_empty());
    for (name, value) in added {
        row.set(name, value);
    }
    Ok(changed)
}
