//! Splits lines into records. `csv_core` accepts any quoting: it silently drops a stray quote, and
//! lets an unclosed one swallow the rest of the file. So each record's quotes are checked here.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::Flaw;
use crate::format::MAX_ROW_BYTES;
use crate::format::input::Input;

type Line = (u32, Result<String, Flaw>);
pub(super) type Cells = Result<Vec<String>, Flaw>;

#[derive(Clone, Copy, Default)]
pub(super) struct Dialect {
    /// ASCII.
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
    pub fn split(&mut self, parser: &mut RecordParser) -> Result<Option<(u32, Cells)>> {
        let (number, first) = match self.next_line()? {
            Some((number, Ok(line))) => (number, line),
            // The whole table is in another encoding, even if most of its rows do not show it.
            Some((number, Err(flaw))) => bail!("line {number}: {flaw}"),
            None => return Ok(None),
        };
        let (dialect, mut further, mut size) = (parser.dialect, Vec::new(), first.len());
        let mut state = parser.start(&first);
        while state == State::InQuotes
            && size <= MAX_ROW_BYTES
            && let Some((number, line)) = self.next_line()?
        {
            state = line.as_ref().map_or(State::Broken, |line| parser.add_line(line));
            size += line.as_ref().map_or(0, String::len) + 1;
            further.push((number, line));
        }
        let cells = std::mem::take(&mut parser.cells);
        // A quote that opens one whole row of TSV and another that ends a later one are no pair.
        let tabs = |line: &str| line.matches('\t').count();
        let is_row = |(_, line): &Line| line.as_ref().is_ok_and(|line| tabs(line) == tabs(&first));
        let are_rows = dialect.separator == '\t'
            && tabs(&first) > 0
            && !further.is_empty()
            && further.iter().all(is_row)
            && cells.iter().any(|cell| cell.contains('\t'));
        if state == State::Whole && !are_rows {
            let cells = if size > MAX_ROW_BYTES { Err(Flaw::too_long()) } else { Ok(cells) };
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

#[derive(Clone, Copy, PartialEq)]
enum State {
    Whole,
    InQuotes,
    Broken,
}

/// Parses one record at a time, line by line.
pub(super) struct RecordParser {
    reader: csv_core::Reader,
    pub dialect: Dialect,
    cells: Vec<String>,
    /// The cell that is being read, and how many quotes its source has.
    cell: String,
    source_quotes: usize,
}

impl RecordParser {
    pub fn new(dialect: Dialect) -> Self {
        let reader = ReaderBuilder::new().delimiter(dialect.separator as u8).build();
        Self { reader, dialect, cells: Vec::new(), cell: String::new(), source_quotes: 0 }
    }

    /// The cells of a single line, up to any fault in its quotes.
    pub fn parse_line(&mut self, line: &str) -> Vec<String> {
        self.start(line);
        std::mem::take(&mut self.cells)
    }

    fn start(&mut self, line: &str) -> State {
        self.reader.reset();
        (self.cell, self.source_quotes) = Default::default();
        self.add_line(line)
    }

    fn add_line(&mut self, line: &str) -> State {
        let line = [line, "\n"].concat();
        let (mut rest, mut output) = (line.as_str(), vec![0; line.len()]);
        loop {
            let (result, read, written) = self.reader.read_field(rest.as_bytes(), &mut output);
            let source;
            (source, rest) = rest.split_at(read);
            self.source_quotes += source.matches('"').count();
            self.cell += &String::from_utf8_lossy(&output[..written]);
            let ReadFieldResult::Field { record_end } = result else {
                // The reader skips an empty line, and waits for more.
                return if self.source_quotes == 0 { State::Whole } else { State::InQuotes };
            };
            let mut cell = std::mem::take(&mut self.cell);
            let quotes = cell.matches('"').count();
            let dropped_quotes = std::mem::take(&mut self.source_quotes) - quotes;
            if dropped_quotes > 0 {
                // Every inner quote must be doubled, and only spaces may follow the closing one.
                let after = source[..read - 1].rsplit('"').next().unwrap_or_default();
                if dropped_quotes != quotes + 2 || after.contains(|c| c != ' ') {
                    self.cells.extend(source.split('"').nth(1).map(String::from));
                    return State::Broken;
                }
                cell.truncate(cell.len() - after.len());
            }
            self.cells.push(cell);
            if record_end {
                return State::Whole;
            }
            rest = rest.strip_prefix(' ').filter(|_| self.dialect.padded).unwrap_or(rest);
        }
    }
}
