//! Reads CSV and TSV. Every cell stays a string, since `025` or `[1,2]` may be an answer.

mod numbers;
mod records;
mod summary_rows;

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};

use super::line_reader::LineReader;
use super::{DynReader, Position, Record, RecordReader};
use crate::RowError;
use crate::columns::{names_match, quote};
use crate::identity::PROMPT_COLUMNS;
use numbers::NumberNormaliser;
use records::{Cells, Dialect, RecordParser, RecordSplitter};
use summary_rows::{RunningTotals, TotalsRow};

const SEPARATORS: [char; 4] = [',', '\t', ';', '|'];
/// How many lines are searched for the header.
const SNIFFED_LINES: usize = 30;
/// How many rows are read to decide whether the first is a row of units.
const SNIFFED_ROWS: usize = 8;
/// These and the prompt columns mark a line as the header.
const KNOWN_COLUMNS: [&str; 7] =
    ["answer", "gold", "ground_truth", "target", "completion", "task_id", "id"];

struct CsvReader {
    splitter: RecordSplitter,
    parser: RecordParser,
    /// Each column's JSON key, with its colon. A column without a name is dropped.
    keys: Vec<Option<String>>,
    header: Vec<String>,
    numbers: NumberNormaliser,
    totals: RunningTotals,
    /// The first rows, which are read ahead.
    lookahead: VecDeque<(u32, Cells)>,
}

/// `preferred` is the separator that the file's name suggests.
pub(super) fn open(
    input: LineReader,
    file: &str,
    preferred: char,
    decimal_comma: Option<bool>,
) -> Result<DynReader> {
    let mut splitter = RecordSplitter::new(input);
    let lines = splitter.peek_lines(SNIFFED_LINES)?;
    let declared = lines.first().and_then(|line| line.trim_matches('"').strip_prefix("sep="));
    let declared = declared.and_then(|separator| separator.parse::<char>().ok());
    ensure!(
        declared.is_none_or(|it| it.is_ascii()),
        "its `sep=` is not ASCII; separate the cells by `,`, `;`, `|` or tabs"
    );
    let lines = &lines[usize::from(declared.is_some())..];
    let candidates = declared.map_or([&[preferred][..], &SEPARATORS].concat(), |it| vec![it]);
    // Reversed, so that the first of equal scores wins.
    let layouts = candidates.into_iter().rev().map(|separator| CsvLayout::sniff(lines, separator));
    let CsvLayout { dialect, title_lines, .. } =
        layouts.max_by_key(|it| it.score).unwrap_or_default();
    splitter.skip(title_lines + usize::from(declared.is_some()));

    let mut parser = RecordParser::new(dialect);
    let header = match splitter.split(&mut parser)? {
        Some((line, Ok(header))) if title_lines > 0 => {
            tracing::warn!(
                "{file}: line {line} is read as the header, and the lines above it are skipped"
            );
            header
        }
        Some((_, Ok(header))) => header,
        Some((line, Err(error))) => bail!("line {line}: {error}"),
        None => Vec::new(),
    };
    let names: Vec<_> = header.iter().map(|name| name.trim()).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        bail!("two columns are called `{name}`; rename one");
    }
    let keys = names.iter().map(|name| (!name.is_empty()).then(|| quote(name) + ":")).collect();
    let numbers = NumberNormaliser::new(file, dialect.separator, decimal_comma);
    let (totals, lookahead) = Default::default();
    let mut reader = CsvReader { splitter, parser, keys, header, numbers, totals, lookahead };
    reader.mark_units()?;
    Ok(Box::new(reader))
}

/// The layout that the first lines have with one candidate separator.
#[derive(Default)]
struct CsvLayout {
    dialect: Dialect,
    /// The lines above the header.
    title_lines: usize,
    /// Whether the header has a known column name, and its number of names.
    score: (bool, usize),
}

impl CsvLayout {
    fn sniff(lines: &[String], separator: char) -> Self {
        let mut parser = RecordParser::new(Dialect { separator, padded: false });
        let lines: Vec<_> = lines.iter().map(|line| parser.parse_line(line)).collect();
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        let is_known = |cell: &String| {
            let cell = cell.trim().trim_matches('"');
            PROMPT_COLUMNS.iter().chain(&KNOWN_COLUMNS).any(|name| names_match(cell, name))
        };
        // A title has fewer cells than the header below it.
        let is_widest =
            |at: &usize| lines[..*at].iter().all(|above| filled(above) < filled(&lines[*at]));
        let known = (0..lines.len()).filter(is_widest).find(|&at| lines[at].iter().any(is_known));
        // Without a known name, only a blank line distinguishes a title from a one-column header.
        let after_title = (1..lines.len())
            .filter(is_widest)
            .find(|&at| filled(&lines[at - 1]) == 0 && filled(&lines[0]) <= 1 && at < 8);
        let title_lines = known.or(after_title).unwrap_or_default();
        let header = lines.get(title_lines).map_or(&[][..], Vec::as_slice);
        let padded =
            header.len() > 1 && header[1..].iter().all(|it| it.is_empty() || it.starts_with(' '));
        Self {
            dialect: Dialect { separator, padded: padded && filled(&header[1..]) > 0 },
            title_lines,
            score: (known.is_some(), filled(header)),
        }
    }
}

impl CsvReader {
    fn mark_units(&mut self) -> Result<()> {
        while self.lookahead.len() < SNIFFED_ROWS
            && let Some(row) = self.next_row()?
        {
            self.lookahead.push_back(row);
        }
        if let [(_, first), rest @ ..] = self.lookahead.make_contiguous()
            && let Ok(cells) = first
        {
            let below: Vec<_> = rest.iter().filter_map(|(_, row)| row.as_deref().ok()).collect();
            if let Some(error) = summary_rows::check_units(&self.header, cells, &below) {
                *first = Err(error);
            }
        }
        Ok(())
    }

    fn to_json(&self, cells: &[String]) -> Result<String, RowError> {
        let named = self.keys.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let has_extra_cells = cells.iter().skip(named).any(|cell| !cell.trim().is_empty());
        if cells.len() < named || has_extra_cells {
            return Err(RowError::unreadable(format!(
                "the row has {} cells, and the header {named}; put quotes around a cell that holds {:?} or a line break",
                cells.len(),
                self.parser.dialect.separator
            )));
        }
        let mut json = Vec::with_capacity(cells.iter().map(|cell| cell.len() + 24).sum());
        for (key, cell) in self.keys.iter().zip(cells) {
            let Some(key) = key else { continue };
            json.push(if json.is_empty() { b'{' } else { b',' });
            json.extend(key.as_bytes());
            serde_json::to_writer(&mut json, cell).map_err(|_| RowError::not_utf8())?;
        }
        json.push(b'}');
        String::from_utf8(json).map_err(|_| RowError::not_utf8())
    }

    fn next_row(&mut self) -> Result<Option<(u32, Cells)>> {
        while let Some((line, mut cells)) = self.splitter.split(&mut self.parser)? {
            // Concatenated files repeat the header.
            let is_ignored = |cells: &Vec<String>| {
                cells.iter().all(|cell| cell.trim().is_empty())
                    || (cells.len() > 1 && *cells == self.header)
                    || matches!(&cells[..], [only] if only == "```" || only == "\u{1a}")
            };
            if !cells.as_ref().is_ok_and(is_ignored) {
                cells
                    .iter_mut()
                    .flatten()
                    .try_for_each(|cell| self.numbers.normalise(cell, line))?;
                return Ok(Some((line, cells)));
            }
        }
        Ok(None)
    }
}

impl RecordReader for CsvReader {
    fn read(&mut self) -> Result<Option<Record>> {
        let next = self.lookahead.pop_front().map_or_else(|| self.next_row(), |it| Ok(Some(it)))?;
        let Some((line, cells)) = next else { return Ok(None) };
        let json = cells.and_then(|cells| {
            match self.totals.check(&cells) {
                Some(TotalsRow::Confirmed(error)) => return Err(error),
                Some(TotalsRow::Mismatched) => self.numbers.warn(
                    &cells.join(", "),
                    line,
                    "looks like a row of totals, but does not add up, and is read as a task; remove it if it is not one",
                ),
                None => {}
            }
            self.to_json(&cells)
        });
        Ok(Some((Position::Line(line), json)))
    }
}
