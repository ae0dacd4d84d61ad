//! Handles spreadsheets' decimal commas, and error values such as `#N/A`.

use anyhow::{Result, ensure};

const ERROR_VALUES: [&str; 8] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "NaN"];

/// Normalises the numbers of one file, and gives each kind of warning once.
pub(super) struct NumberNormaliser {
    file: String,
    /// `None` if the separator is a semicolon and the setting is absent.
    decimal_comma: Option<bool>,
    warned: Vec<&'static str>,
}

impl NumberNormaliser {
    /// Spreadsheets use semicolons in the locales that have a decimal comma.
    pub fn new(file: &str, separator: char, decimal_comma: Option<bool>) -> Self {
        let decimal_comma = decimal_comma.or((separator != ';').then_some(false));
        Self { file: file.into(), decimal_comma, warned: Vec::new() }
    }

    pub fn normalise(&mut self, cell: &mut String, line: u32) -> Result<()> {
        if ERROR_VALUES.contains(&cell.as_str()) {
            self.warn(
                cell,
                line,
                "looks like a missing value, but is read as text; empty such cells if it is one",
            );
        }
        if self.decimal_comma == Some(false) {
            return Ok(());
        }
        let Some((before, digits, after)) = split_off_unit(cell.trim()) else { return Ok(()) };
        // Without a comma, spaces may divide a list, and points an IP address.
        let grouped =
            || Some((ungrouped(digits).filter(|_| !digits.contains(' '))?, digits.contains('.')));
        let Some((number, is_ambiguous)) = grouped().or_else(|| with_point(digits)) else {
            return Ok(());
        };
        let number = format!("{before}{number}{after}");
        ensure!(
            !is_ambiguous || self.decimal_comma.is_some(),
            "line {line}: `{cell}` may be the number {number}, or plain text; set `data.decimal_comma` \
             (or --decimal-comma) to true for the number, or to false for the text"
        );
        *cell = number;
        Ok(())
    }

    pub fn warn(&mut self, cell: &str, line: u32, warning: &'static str) {
        if !self.warned.contains(&warning) {
            self.warned.push(warning);
            tracing::warn!("{}, line {line}: `{cell}` {warning}", self.file);
        }
    }
}

const GROUP_MARKS: [char; 4] = ['.', ' ', '\u{a0}', '\u{202f}'];

/// A cell's currency sign, its digits, and its exponent or unit, if it has nothing else.
fn split_off_unit(cell: &str) -> Option<(&str, &str, &str)> {
    let rest = cell.trim_start_matches(['€', '$', '£', '¥', ' ', '\u{a0}']);
    let in_number = |c: char| c.is_ascii_digit() || ",-".contains(c) || GROUP_MARKS.contains(&c);
    let digits = rest[..rest.find(|c| !in_number(c)).unwrap_or(rest.len())].trim_end();
    let after = &rest[digits.len()..];
    let is_unit = after.chars().count() <= 8 && !after.trim_start().contains([' ', ',']);
    is_unit.then_some((&cell[..cell.len() - rest.len()], digits, after))
}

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

/// `1234.5` for `1.234,5`, and whether the comma could also mark thousands or divide a list.
fn with_point(cell: &str) -> Option<(String, bool)> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let (whole, decimals) = Some(cell).filter(|cell| cell.len() < 64)?.split_once(',')?;
    let (sign, whole) = whole.strip_prefix('-').map_or(("", whole), |rest| ("-", rest));
    let groups: Vec<&str> = whole.split(GROUP_MARKS).collect();
    let is_number = is_digits(decimals)
        && groups.iter().all(|group| is_digits(group))
        && groups[1..].iter().all(|group| group.len() == 3);
    let has_leading_zero = decimals.len() > 1 && decimals.starts_with('0');
    let may_be_thousands = decimals.len() == 3 && whole != "0";
    let is_ambiguous = groups.len() == 1 && (may_be_thousands || !has_leading_zero);
    is_number.then(|| (format!("{sign}{}.{decimals}", groups.concat()), is_ambiguous))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_could_mean_two_things_needs_the_setting() {
        let normalised = |decimal_comma, cell: &str| {
            let mut cell = cell.to_owned();
            NumberNormaliser::new("t.csv", ';', decimal_comma)
                .normalise(&mut cell, 1)
                .ok()
                .map(|()| cell)
        };
        for (cell, number, is_ambiguous) in [
            ("1.250", "1250", true),
            ("1,250", "1.250", true),
            ("1,050", "1.050", true),
            ("1,2", "1.2", true),
            ("0,05", "0.05", false),
            ("1.234,5", "1234.5", false),
            ("1.250.000", "1250000", true),
            ("612 345 678", "612 345 678", false),
            ("-1\u{a0}250", "-1250", false),
            ("1.250 €", "1250 €", true),
            ("€ 3,5", "€ 3.5", true),
            ("12,5 %", "12.5 %", true),
            ("1,5E+03", "1.5E+03", true),
            ("1 250,5", "1250.5", false),
            ("1,2 or 3", "1,2 or 3", false),
            ("0.250", "0.250", false),
            ("1.25", "1.25", false),
        ] {
            assert_eq!(normalised(Some(true), cell).unwrap(), number);
            assert_eq!(normalised(Some(false), cell).unwrap(), cell);
            assert_eq!(normalised(None, cell).as_deref(), (!is_ambiguous).then_some(number));
        }
    }
}
