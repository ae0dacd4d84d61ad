//! Detects the rows of a spreadsheet that are not tasks: units under the header, and totals.

use crate::RowError;
use crate::columns::names_match;
use crate::identity::PROMPT_COLUMNS;

const SUM_LABELS: [&str; 15] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub-total",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "total général",
    "totale",
    "totaal",
    "итого",
    "合计",
    "合計",
];
const MEAN_LABELS: [&str; 3] = ["average", "avg", "mean"];
const UNITS: &str = "% $ € £ ¥ ° °c °f usd eur gbp mm cm m km mg g kg ml l ms s sec min h pcs pts";

/// A number as a spreadsheet shows it, and the most that rounding can have changed it by.
fn number(cell: &str) -> Option<(f64, f64)> {
    let bare = cell.trim_matches(|c: char| c.is_whitespace() || "$€£¥%".contains(c));
    if bare.len() > 40 || !bare.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let value = bare.parse().or_else(|_| bare.replace([',', '\u{a0}'], "").parse()).ok()?;
    let decimals = bare.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    Some((value, 0.5 / 10_f64.powi(decimals as i32)))
}

/// `row` is the first under the header, and `below` are some that follow.
pub(super) fn check_units(
    header: &[String],
    row: &[String],
    below: &[&[String]],
) -> Option<RowError> {
    let holds_numbers = |at: usize| {
        let numbers = below.iter().filter_map(|row| number(row.get(at)?)).count();
        numbers > 0 && 2 * numbers >= below.len()
    };
    let is_prompt = |at: usize| PROMPT_COLUMNS.iter().any(|name| names_match(&header[at], name));
    let (mut has_unit, mut lacks_prompt, mut all_are_units) = (false, false, true);
    for (at, cell) in row.iter().map(|cell| cell.trim()).enumerate().take(header.len()) {
        let is_dash = matches!(cell, "-" | "–" | "—");
        let is_short = cell.chars().count() <= 20 && !cell.contains(|c: char| c.is_ascii_digit());
        let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
        if holds_numbers(at) && !cell.is_empty() && is_short {
            has_unit = true;
            all_are_units &=
                is_dash || is_bracketed || UNITS.split(' ').any(|unit| unit == cell.to_lowercase());
        } else if cell.is_empty() || is_dash {
            lacks_prompt |= is_prompt(at);
        } else {
            return None;
        }
    }
    // A row with a word in a numeric column may be a task, unless it has no prompt.
    (header.len() > 1 && has_unit && (lacks_prompt || all_are_units))
        .then(|| RowError::summary("the row gives the units of the columns, and is not a task"))
}

/// The numbers of one column.
#[derive(Clone, Copy, Default)]
struct ColumnSum {
    total: f64,
    count: u64,
}

/// Sums each column, to distinguish a row of totals from a task whose text is `Total`.
#[derive(Default)]
pub(super) struct RunningTotals {
    /// For each column: the sum of all rows, and of those since the last subtotal.
    sums: Vec<[ColumnSum; 2]>,
}

/// A row that has a label such as `Total`.
pub(super) enum TotalsRow {
    Confirmed(RowError),
    /// Its numbers do not add up.
    Mismatched,
}

impl RunningTotals {
    /// Classifies the next row, and adds it to the sums unless it is a row of totals.
    pub fn check(&mut self, row: &[String]) -> Option<TotalsRow> {
        self.sums.resize(self.sums.len().max(row.len()), Default::default());
        let numbers =
            || row.iter().enumerate().filter_map(|(column, cell)| Some((column, number(cell)?)));
        let is_mean = label(row).filter(|_| numbers().next().is_some());
        let adds_up = |(column, (value, tolerance)): (usize, (f64, f64))| {
            self.sums[column].iter().filter(|sum| sum.count > 1).any(|sum| {
                let target = sum.total / if is_mean == Some(true) { sum.count as f64 } else { 1.0 };
                (target - value).abs() <= tolerance + 1e-9 * value.abs()
            })
        };
        if is_mean.is_some() && numbers().any(adds_up) {
            self.sums.iter_mut().for_each(|[_, recent]| *recent = ColumnSum::default());
            let why = "the row sums up those above it, and is not a task";
            return Some(TotalsRow::Confirmed(RowError::summary(why)));
        }
        for (column, (value, _)) in numbers() {
            for sum in &mut self.sums[column] {
                *sum = ColumnSum { total: sum.total + value, count: sum.count + 1 };
            }
        }
        is_mean.map(|_| TotalsRow::Mismatched)
    }
}

/// If the row's only text is a label such as `Total`, returns whether the label means an average.
fn label(row: &[String]) -> Option<bool> {
    let is_text = |cell: &&String| !matches!(cell.trim(), "" | "-") && number(cell).is_none();
    let mut texts = row.iter().filter(is_text);
    let only = texts.next().filter(|text| text.len() < 32 && texts.next().is_none())?;
    let word = only.trim().trim_end_matches([':', ' ']).to_lowercase();
    let is_mean = MEAN_LABELS.contains(&word.as_str());
    (is_mean || SUM_LABELS.contains(&word.as_str())).then_some(is_mean)
}
