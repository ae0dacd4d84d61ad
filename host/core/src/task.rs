//! Tasks, and the files that hold them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text;

/// The longest line of a data file.
pub const MAX_ROW_BYTES: usize = 32 << 20;

/// One problem for the policy.
#[derive(Clone, Debug)]
pub struct Task {
    /// Names the task in traces and for `play --task`.
    pub id: String,
    /// Kept as text, so that plugins get every digit of a long number.
    pub row: Box<RawValue>,
}

/// A JSON Lines file with one task in each row.
pub struct TaskFile {
    path: PathBuf,
    text: String,
    rows: Vec<Row>,
}

struct Row {
    id: String,
    line: usize,
    bytes: Range<usize>,
}

impl TaskFile {
    /// Reads and checks a whole file.
    pub fn open(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let mut rows = Vec::new();
        for (line, row) in text::filled_lines(&text) {
            let id = row_id(row).with_context(|| format!("{}, line {line}", path.display()))?;
            let start = row.as_ptr().addr() - text.as_ptr().addr();
            rows.push(Row {
                id: id.unwrap_or_else(|| rows.len().to_string()),
                line,
                bytes: start..start + row.len(),
            });
        }
        ensure!(
            !rows.is_empty(),
            "{} has no rows; write one JSON object on each line",
            path.display()
        );
        Ok(Self { path: path.into(), text, rows })
    }

    /// How many tasks it holds: at least one.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The task at `index`. Its id is the row's `task_id` or `id`, else the index.
    pub fn get(&self, index: usize) -> Result<Task> {
        let row = &self.rows[index];
        Ok(Task {
            id: row.id.clone(),
            row: RawValue::from_string(self.text[row.bytes.clone()].into())?,
        })
    }

    /// The index of the first task with this id.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.id == id)
    }

    /// The file and line of a task, for messages.
    pub fn place(&self, index: usize) -> String {
        format!("{}, line {}", self.path.display(), self.rows[index].line)
    }
}

/// Checks a line of a data file, and gives its `task_id` or `id`.
pub fn row_id(row: &str) -> Result<Option<String>> {
    ensure!(
        row.len() <= MAX_ROW_BYTES,
        "the row has {} bytes, over the limit of 32 MiB; shorten or remove it",
        row.len()
    );
    let columns = match serde_json::from_str(row) {
        Ok(Value::Object(columns)) => columns,
        Ok(_) => bail!(
            "the row is not a JSON object; write one object on each line, such as {{\"prompt\": \"…\"}}"
        ),
        Err(error) => {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            bail!(
                "not valid JSON at column {} ({cause}); write one whole JSON object on each line",
                error.column()
            )
        }
    };
    let column = |name| columns.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    Ok(match column("task_id").or_else(|| column("id")) {
        Some((_, Value::String(id))) => Some(id.clone()),
        Some((_, Value::Number(id))) => Some(id.to_string()),
        _ => None,
    })
}
