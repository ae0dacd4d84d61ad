//! CSV and TSV. Every cell stays the text that it is, since `025` or `[1,2]` may be an answer.

mod asides;
mod cells;
mod numbers;

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};

use super::input::Input;
use super::{Reader, Record, Records, Spot};
use crate::Flaw;
use crate::columns::{quote, same_name};
use crate::identity::PROMPTS;
use asides::{Labelled, Totals};
use cells::{Cells, Dialect, RecordParser, Splitter};
use numbers::Numbers;

const SEPARATORS: [char; 4] = [',', '\t', ';', '|'];
/// The header is looked for in so many lines.
const OPENING_LINES: usize = 30;
/// So many rows show whether the first gives units.
const OPENING_ROWS: usize = 8;
/// Beside those of prompts, the names that mark a line as the header.
const USUAL_NAMES: [&str; 7] =
    ["answer", "gold", "ground_truth", "target", "completion", "task_id", "id"];

struct Table {
    splitter: Splitter,
    parser: RecordParser,
    /// Each column's name as the start of a JSON field. One without a name is left out.
    keys: Vec<Option<String>>,
    header: Vec<String>,
    numbers: Numbers,
    totals: Totals,
    /// The first rows, which are read ahead.
    waiting: VecDeque<(u32, Cells)>,
}

/// `expected` is the separator that the file's name suggests.
pub(super) fn open(
    input: Input,
    file: &str,
    expected: char,
    decimal_comma: Option<bool>,
) -> Result<Reader> {
    let mut splitter = Splitter::new(input);
    let opening = splitter.opening(OPENING_LINES)?;
    let declared = opening.first().and_then(|line| line.trim_matches('"').strip_prefix("sep="));
    let declared = declared.and_then(|separator| separator.parse::<char>().ok());
    ensure!(
        declared.is_none_or(|it| it.is_ascii()),
        "its `sep=` is not ASCII; separate the cells by `,`, `;`, `|` or tabs"
    );
    let opening = &opening[usize::from(declared.is_some())..];
    let candidates = declared.map_or([&[expected][..], &SEPARATORS].concat(), |it| vec![it]);
    // The first of equally good ones wins.
    let layouts = candidates.into_iter().rev().map(|separator| Layout::of(opening, separator));
    let Layout { dialect, above, .. } = layouts.max_by_key(|it| it.merit).unwrap_or_default();
    splitter.skip(above + usize::from(declared.is_some()));

    let mut parser = RecordParser::new(dialect);
    let header = match splitter.split(&mut parser)? {
        Some((line, Ok(header))) if above > 0 => {
            tracing::warn!(
                "{file}: line {line} is taken as the header, and what is above it is left out"
            );
            header
        }
        Some((_, Ok(header))) => header,
        Some((line, Err(flaw))) => bail!("line {line}: {flaw}"),
        None => Vec::new(),
    };
    let names: Vec<_> = header.iter().map(|name| name.trim()).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        bail!("two columns are called `{name}`; rename one");
    }
    let keys = names.iter().map(|name| (!name.is_empty()).then(|| quote(name) + ":")).collect();
    let numbers = Numbers::new(file, dialect.separator, decimal_comma);
    let (totals, waiting) = Default::default();
    let mut table = Table { splitter, parser, keys, header, numbers, totals, waiting };
    table.mark_units()?;
    Ok(Box::new(table))
}

/// How a table would be read with one separator.
#[derive(Default)]
struct Layout {
    dialect: Dialect,
    /// The lines above the header.
    above: usize,
    /// Whether the header has a usual name, and how many it has of any kind.
    merit: (bool, usize),
}

impl Layout {
    fn of(opening: &[String], separator: char) -> Self {
        let mut parser = RecordParser::new(Dialect { separator, padded: false });
        let lines: Vec<_> = opening.iter().map(|line| parser.parse_line(line)).collect();
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        let is_usual = |cell: &String| {
            PROMPTS
                .iter()
                .chain(&USUAL_NAMES)
                .any(|name| same_name(cell.trim().trim_matches('"'), name))
        };
        // Whatever stands above a header is narrower than it.
        let is_widest =
            |at: &usize| lines[..*at].iter().all(|above| filled(above) < filled(&lines[*at]));
        let usual = (0..lines.len()).filter(is_widest).find(|&at| lines[at].iter().any(is_usual));
        // Without a usual name, only a blank line tells a title from the header of one column.
        let after_title = (1..lines.len())
            .filter(is_widest)
            .find(|&at| filled(&lines[at - 1]) == 0 && filled(&lines[0]) <= 1 && at < 8);
        let above = usual.or(after_title).unwrap_or_default();
        let header = lines.get(above).map_or(&[][..], Vec::as_slice);
        let padded =
            header.len() > 1 && header[1..].iter().all(|it| it.is_empty() || it.starts_with(' '));
        Self {
            dialect: Dialect { separator, padded: padded && filled(&header[1..]) > 0 },
            above,
            merit: (usual.is_some(), filled(header)),
        }
    }
}

impl Table {
    fn mark_units(&mut self) -> Result<()> {
        while self.waiting.len() < OPENING_ROWS
            && let Some(row) = self.next_row()?
        {
            self.waiting.push_back(row);
        }
        if let [(_, first), rest @ ..] = self.waiting.make_contiguous()
            && let Ok(cells) = first
        {
            let below: Vec<_> = rest.iter().filter_map(|(_, row)| row.as_deref().ok()).collect();
            if let Some(flaw) = asides::check_units(&self.header, cells, &below) {
                *first = Err(flaw);
            }
        }
        Ok(())
    }

    fn to_json(&self, cells: &[String]) -> Result<String, Flaw> {
        let named = self.keys.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let is_spilled = cells.iter().skip(named).any(|cell| !cell.trim().is_empty());
        if cells.len() < named || is_spilled {
            return Err(Flaw::unreadable(format!(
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
            serde_json::to_writer(&mut json, cell).map_err(|_| Flaw::not_text())?;
        }
        json.push(b'}');
        String::from_utf8(json).map_err(|_| Flaw::not_text())
    }

    fn next_row(&mut self) -> Result<Option<(u32, Cells)>> {
        while let Some((line, mut cells)) = self.splitter.split(&mut self.parser)? {
            // Files that were joined have their header again.
            let is_filler = |cells: &Vec<String>| {
                cells.iter().all(|cell| cell.trim().is_empty())
                    || (cells.len() > 1 && *cells == self.header)
                    || matches!(&cells[..], [only] if only == "```" || only == "\u{1a}")
            };
            if !cells.as_ref().is_ok_and(is_filler) {
                cells.iter_mut().flatten().try_for_each(|cell| self.numbers.mend(cell, line))?;
                return Ok(Some((line, cells)));
            }
        }
        Ok(None)
    }
}

impl Records for Table {
    fn read(&mut self) -> Result<Option<Record>> {
        let next = self.waiting.pop_front().map_or_else(|| self.next_row(), |it| Ok(Some(it)))?;
        let Some((line, cells)) = next else { return Ok(None) };
        let json = cells.and_then(|cells| {
            match self.totals.check(&cells) {
                Some(Labelled::Totals(flaw)) => return Err(flaw),
                Some(Labelled::Doubtful) => self.numbers.warn(
                    &cells.join(", "),
                    line,
                    "looks like a row of totals, but does not add up, and is read as a task; remove it if it is none",
                ),
                None => {}
            }
            self.to_json(&cells)
        });
        Ok(Some((Spot::Line(line), json)))
    }
}
