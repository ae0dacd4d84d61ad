//! Finds the gold answer in a row.

use roundpen_math_check::Gold;
use roundpen_row::{Cell, Row};
use roundpen_sdk::{Fault, Result};

const COLUMNS: [&str; 6] =
    ["gold", "final_answer", "answer", "ground_truth", "expected_answer", "target"];
/// Placeholders for a missing value, besides those of spreadsheets. "None" is not one: it can be an
/// answer.
const ABSENT: [&str; 8] =
    ["n/a", "n.a.", "na", "nan", "null", "tbd", "not available", "not applicable"];

/// The gold answer, or why the row has none.
pub fn read(row: &Row) -> Result<Gold> {
    // If an answer column exists but is blank, as for a proof, the solution's last number is not
    // the answer.
    let solution =
        || row.first(&["solution"]).filter(|_| !COLUMNS.iter().any(|name| row.has(name)));
    let (name, cell) = row
        .gold(&COLUMNS)
        .or_else(|| solution().map(|(name, cell)| (name, cell.clone())))
        .ok_or_else(|| {
            row.lacks(
                "a gold answer under `gold`, `final_answer`, `answer` or `ground_truth`",
                "fill it in, or map its column with `data.fields`",
            )
        })?;
    let fault =
        |why: &dyn std::fmt::Display| Fault::Task(format!("the gold answer in `{name}` {why}"));
    // As text, `[1, 2]` is an interval, and only `['1', '2']` is a list.
    let items = cell.items().filter(|items| !cell.is_string() || items.iter().all(Cell::is_string));
    let parts = items.unwrap_or_else(|| vec![cell]);
    if !parts.iter().all(Cell::is_scalar) {
        return Err(fault(&"must be a text, a number or a list of those"));
    }
    let is_absent = |part: &Cell| {
        part.is_missing() || ABSENT.iter().any(|it| it.eq_ignore_ascii_case(part.text().trim()))
    };
    if let Some(part) = parts.iter().find(|part| is_absent(part)) {
        return Err(fault(&format!(
            "is `{}`, which marks a missing value; fill it in, or write a fraction with \\frac",
            part.text().trim()
        )));
    }
    let parts: std::result::Result<Vec<_>, _> =
        parts.iter().map(|part| Gold::read(&part.text())).collect();
    parts.and_then(Gold::all_of).map_err(|why| fault(&why))
}
