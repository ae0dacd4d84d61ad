//! Splits lines into cells. The `csv` crate would not do: it drops a stray quote without a word, lets
//! an open one swallow the rest of the file, and takes no space before one.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};

use crate::Flaw;
use crate::format::MAX_ROW_BYTES;
use crate::format::input::Input;

type Line = (u32, Result<String, Flaw>);
pub(super) type Cells = Result<Vec<String>, Flaw>;

#[derive(Clone, Copy, Default)]
pub(super) struct Dialect {
    pub separator: char,
    /// A space follows each separator.
    pub padded: bool,
}

pub(super) struct Splitter {
    input: Input,
    /// Lines that were read ahead.
    waiting: VecDeque<Line>,
    /// The bytes that were read again after a quote that did not close.
    read_again: usize,
}

impl Splitter {
    pub fn new(input: Input) -> Self {
        Self { input, waiting: VecDeque::new(), read_again: 0 }
    }

    /// The first lines, which stay to be read.
    pub fn opening(&mut self, count: usize) -> Result<Vec<String>> {
        while self.waiting.len() < count
            && let Some(line) = self.input.read_line()?
        {
            self.waiting.push_back(line);
        }
        Ok(self.waiting.iter().map(|(_, line)| line.clone().unwrap_or_default()).collect())
    }

    /// Drops lines of the opening.
    pub fn skip(&mut self, count: usize) {
        self.waiting.drain(..count);
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        self.waiting.pop_front().map_or_else(|| Ok(self.input.read_line()?), |line| Ok(Some(line)))
    }

    /// The cells of the next row, after the number of its first line.
    pub fn split(&mut self, dialect: Dialect) -> Result<Option<(u32, Cells)>> {
        let (number, first) = match self.next_line()? {
            Some((number, Ok(line))) => (number, line),
            // The whole table is in another encoding, even if most of its rows do not show it.
            Some((number, Err(flaw))) => bail!("line {number}: {flaw}"),
            None => return Ok(None),
        };
        let (mut row, mut further, mut size) = (Row::default(), Vec::new(), first.len());
        let mut state = row.add_line(first.trim_start_matches('\u{feff}'), dialect);
        while state == State::InQuotes
            && size <= MAX_ROW_BYTES
            && let Some((number, line)) = self.next_line()?
        {
            state = line.as_ref().map_or(State::Broken, |line| row.add_line(line, dialect));
            size += line.as_ref().map_or(0, String::len) + 1;
            further.push((number, line));
        }
        // A quote that opens one whole row of TSV and another that ends a later one are no pair.
        let tabs = |line: &str| line.matches('\t').count();
        let is_row = |(_, line): &Line| line.as_ref().is_ok_and(|line| tabs(line) == tabs(&first));
        let are_rows = dialect.separator == '\t'
            && tabs(&first) > 0
            && !further.is_empty()
            && further.iter().all(is_row)
            && row.cells.iter().any(|cell| cell.contains('\t'));
        if state == State::Whole && !are_rows {
            let cells = if size > MAX_ROW_BYTES { Err(Flaw::too_long()) } else { Ok(row.cells) };
            return Ok(Some((number, cells)));
        }
        self.read_again += size - first.len();
        ensure!(
            self.read_again <= 4 * MAX_ROW_BYTES,
            "line {number}: the quotes do not pair up; double each quote inside a cell"
        );
        further.into_iter().rev().for_each(|line| self.waiting.push_front(line));
        // Much TSV is written without any quoting, so its quotes are text.
        let cells = match dialect.separator {
            '\t' => Ok(first.split('\t').map(String::from).collect()),
            _ => Err(Flaw::unreadable(
                "a quoted cell does not end at its closing quote; double each quote inside a cell",
            )),
        };
        Ok(Some((number, cells)))
    }
}

/// The cells of a line by itself, as far as they can be told.
pub(super) fn of_line(line: &str, dialect: Dialect) -> Vec<String> {
    let mut row = Row::default();
    row.add_line(line, dialect);
    row.cells
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Whole,
    InQuotes,
    Broken,
}

#[derive(Default)]
struct Row {
    cells: Vec<String>,
    /// A quoted cell that has not ended.
    open: Option<String>,
}

impl Row {
    fn add_line(&mut self, mut rest: &str, Dialect { separator, padded }: Dialect) -> State {
        loop {
            if self.open.is_none()
                && let Some(inside) = rest.strip_prefix('"')
            {
                (self.open, rest) = (Some(String::new()), inside);
            }
            let after = if let Some(mut cell) = self.open.take() {
                let Some(after) = unquote(rest, &mut cell) else {
                    self.open = Some(cell + "\n");
                    return State::InQuotes;
                };
                self.cells.push(cell);
                after.trim_start_matches(' ')
            } else {
                let (cell, after) = rest.split_at(rest.find(separator).unwrap_or(rest.len()));
                self.cells.push(cell.into());
                after
            };
            rest = match after.strip_prefix(separator) {
                Some(next) if padded => next.strip_prefix(' ').unwrap_or(next),
                Some(next) => next,
                None if after.is_empty() => return State::Whole,
                None => return State::Broken,
            };
        }
    }
}

/// Adds text to `cell` up to the closing quote, and gives what follows that.
fn unquote<'a>(mut rest: &'a str, cell: &mut String) -> Option<&'a str> {
    while let Some((text, after)) = rest.split_once('"') {
        cell.push_str(text);
        let Some(more) = after.strip_prefix('"') else { return Some(after) };
        cell.push('"');
        rest = more;
    }
    cell.push_str(rest);
    None
}
