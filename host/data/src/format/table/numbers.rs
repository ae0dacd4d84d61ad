//! What spreadsheets make of numbers: decimal commas, and the marks of failed formulas.

const FAILURES: [&str; 8] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "NaN"];

/// Mends the cells of one table, and warns once of each kind of doubt.
pub(super) struct Numbers {
    file: String,
    /// Absent if the table is separated by semicolons, and the user has not said.
    decimal_comma: Option<bool>,
    given: Vec<&'static str>,
}

impl Numbers {
    /// Spreadsheets separate cells by semicolons just where the comma is taken by numbers.
    pub fn new(file: &str, separator: char, decimal_comma: Option<bool>) -> Self {
        let decimal_comma = decimal_comma.or((separator != ';').then_some(false));
        Self { file: file.into(), decimal_comma, given: Vec::new() }
    }

    pub fn mend(&mut self, cell: &mut String, line: u32) {
        if FAILURES.contains(&cell.as_str()) {
            self.warn(
                cell,
                line,
                "looks like a missing value, but is read as text; empty such cells if it is one",
            );
        }
        if self.decimal_comma == Some(false) {
            return;
        }
        if let Some(number) = ungrouped(cell.trim()) {
            if self.decimal_comma.is_none() && cell.contains('.') {
                let doubt = "may have a point between thousands, but is left as it is; set `data.decimal_comma`";
                return self.warn(cell, line, doubt);
            }
            *cell = number;
            return;
        }
        let Some((number, may_be_thousands)) = with_point(cell.trim()) else { return };
        if self.decimal_comma.is_none() {
            if may_be_thousands {
                return self.warn(
                    cell,
                    line,
                    "may have a decimal comma, but is left as it is; set `data.decimal_comma`",
                );
            }
            self.warn(cell, line, "is read as a number with a decimal comma; `data.decimal_comma = false` keeps such cells");
        }
        *cell = number;
    }

    pub fn warn(&mut self, cell: &str, line: u32, doubt: &'static str) {
        if !self.given.contains(&doubt) {
            self.given.push(doubt);
            tracing::warn!("{}, line {line}: `{cell}` {doubt}", self.file);
        }
    }
}

const GROUP_MARKS: [char; 3] = ['.', '\u{a0}', '\u{202f}'];

/// `1250` for `1.250`.
fn ungrouped(cell: &str) -> Option<String> {
    let (first, rest) = cell.strip_prefix('-').unwrap_or(cell).split_once(GROUP_MARKS)?;
    let is_digits = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
    let is_number = (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && rest.split(GROUP_MARKS).all(|group| group.len() == 3 && is_digits(group));
    is_number.then(|| cell.replace(GROUP_MARKS, ""))
}

/// `1234.5` for `1.234,5`, and whether the comma could also mark thousands.
fn with_point(cell: &str) -> Option<(String, bool)> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let (whole, decimals) = Some(cell).filter(|cell| cell.len() < 64)?.split_once(',')?;
    let (sign, whole) = whole.strip_prefix('-').map_or(("", whole), |rest| ("-", rest));
    let groups: Vec<&str> = whole.split(GROUP_MARKS).collect();
    let is_number = is_digits(decimals)
        && groups.iter().all(|group| is_digits(group))
        && groups[1..].iter().all(|group| group.len() == 3);
    let may_be_thousands = decimals.len() == 3 && whole.len() <= 3 && whole != "0";
    is_number.then(|| (format!("{sign}{}.{decimals}", groups.concat()), may_be_thousands))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_marks_thousands_only_beside_a_decimal_comma() {
        let mended = |decimal_comma| {
            ["1.250", "-1\u{a0}250", "0.250", "1.25"].map(String::from).map(|mut cell| {
                Numbers::new("t.csv", ';', decimal_comma).mend(&mut cell, 1);
                cell
            })
        };
        assert_eq!(mended(Some(true)), ["1250", "-1250", "0.250", "1.25"]);
        assert_eq!(mended(None), ["1.250", "-1250", "0.250", "1.25"]);
    }
}
