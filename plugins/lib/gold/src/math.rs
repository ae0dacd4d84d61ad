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

/// The column that holds the problem.
pub fn problem_cell(row: &Row) -> Option<Cell> {
    let column = row.first(&["problem", "question", "prompt", "messages", "input", "query"]);
    column.map(|(_, cell)| cell.clone()).or_else(|| row.request())
}

/// The problem's own text. Grading needs none, so it may be empty.
pub fn problem(row: &Row) -> String {
    let text = |cell: Cell| match cell.chat() {
        Some(_) => Some(cell.prompt().ok()?.pop()?.text()),
        None => Some(cell.text()),
    };
    problem_cell(row).and_then(text).unwrap_or_default()
}

/// The gold answer, or why the row has none.
pub fn read(row: &Row) -> Result<Gold> {
    read_for(row, &problem(row))
}

/// The same, for a caller that has read the problem already.
pub fn read_for(row: &Row, problem: &str) -> Result<Gold> {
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
    let gold = parts.and_then(Gold::all_of).map_err(|why| fault(&why))?;
    Ok(gold.with_options_of(problem))
}
