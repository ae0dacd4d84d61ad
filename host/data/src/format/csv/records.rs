//! Splits lines into records. `csv_core` accepts any quoting: it silently drops a stray quote, and
//! lets an unclosed one swallow the rest of the file. So each record's quotes are checked here.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::RowError;
use crate::format::line_reader::LineReader;

/// Lower than for other formats, since a quote that never closes is followed this far.
const MAX_ROW_BYTES: usize = 32 << 20;

type NumberedLine = (u32, Result<String, RowError>);
pub(super) type Cells = Result<Vec<String>, RowError>;

#[derive(Clone, Copy, Default)]
pub(super) struct Dialect {
    /// ASCII.
    pub separator: char,
    /// A space follows each separator.
    pub padded: bool,
}

pub(super) struct RecordSplitter {
    input: LineReader,
    /// Lines that were read ahead.
    lookahead: VecDeque<NumberedLine>,
    /// Bytes parsed again after an unclosed quote. Capped, or reading would be quadratic.
    reread_bytes: usize,
}

impl RecordSplitter {
    pub fn new(input: LineReader) -> Self {
        Self { input, lookahead: VecDeque::new(), reread_bytes: 0 }
    }

    /// Returns the first lines without consuming them.
    pub fn peek_lines(&mut self, count: usize) -> Result<Vec<String>> {
        while self.lookahead.len() < count
            && let Some(line) = self.input.read_line()?
        {
            self.lookahead.push_back(line);
        }
        Ok(self.lookahead.iter().map(|(_, line)| line.clone().unwrap_or_default()).collect())
    }

    /// Consumes lines that were peeked at.
    pub fn skip(&mut self, count: usize) {
        self.lookahead.drain(..count);
    }

    fn next_line(&mut self) -> Result<Option<NumberedLine>> {
        self.lookahead
            .pop_front()
            .map_or_else(|| Ok(self.input.read_line()?), |line| Ok(Some(line)))
    }

    /// Returns the next record's first line number, and its cells.
    pub fn split(&mut self, parser: &mut RecordParser) -> Result<Option<(u32, Cells)>> {
        let (number, first) = match self.next_line()? {
            Some((number, Ok(line))) => (number, line),
            // The whole table is in another encoding, even if most of its rows do not show it.
            Some((number, Err(error))) => bail!("line {number}: {error}"),
            None => return Ok(None),
        };
        let (dialect, mut continuation, mut size) = (parser.dialect, Vec::new(), first.len());
        let mut state = parser.start(&first);
        while state == ParseState::InQuotes
            && size <= MAX_ROW_BYTES
            && let Some((number, line)) = self.next_line()?
        {
            state = line.as_ref().map_or(ParseState::BadQuotes, |line| parser.add_line(line));
            size += line.as_ref().map_or(0, String::len) + 1;
            continuation.push((number, line));
        }
        let cells = std::mem::take(&mut parser.cells);
        // In unquoted TSV, quotes that start one row and end a later one are not a pair.
        let tabs = |line: &str| line.matches('\t').count();
        let is_row =
            |(_, line): &NumberedLine| line.as_ref().is_ok_and(|line| tabs(line) == tabs(&first));
        let are_rows = dialect.separator == '\t'
            && tabs(&first) > 0
            && !continuation.is_empty()
            && continuation.iter().all(is_row)
            && cells.iter().any(|cell| cell.contains('\t'));
        if state == ParseState::Complete && !are_rows {
            let cells = if size > MAX_ROW_BYTES {
                Err(RowError::too_long(MAX_ROW_BYTES))
            } else {
                Ok(cells)
            };
            return Ok(Some((number, cells)));
        }
        self.reread_bytes += size - first.len();
        ensure!(
            self.reread_bytes <= 4 * MAX_ROW_BYTES,
            "line {number}: the quotes do not pair up; double each quote inside a cell"
        );
        continuation.into_iter().rev().for_each(|line| self.lookahead.push_front(line));
        // Much TSV is written without any quoting, so its quotes are text.
        let cells = match dialect.separator {
            '\t' => Ok(first.split('\t').map(String::from).collect()),
            _ => Err(RowError::unreadable(
                "a quoted cell does not end at its closing quote; double each quote inside a cell",
            )),
        };
        Ok(Some((number, cells)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ParseState {
    Complete,
    InQuotes,
    BadQuotes,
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

    fn start(&mut self, line: &str) -> ParseState {
        self.reader.reset();
        (self.cell, self.source_quotes) = Default::default();
        self.add_line(line)
    }

    fn add_line(&mut self, line: &str) -> ParseState {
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
                return if self.source_quotes == 0 {
                    ParseState::Complete
                } else {
                    ParseState::InQuotes
                };
            };
            let mut cell = std::mem::take(&mut self.cell);
            let quotes = cell.matches('"').count();
            let dropped_quotes = std::mem::take(&mut self.source_quotes) - quotes;
            if dropped_quotes > 0 {
                // Every inner quote must be doubled, and only spaces may follow the closing one.
                let after = source[..read - 1].rsplit('"').next().unwrap_or_default();
                if dropped_quotes != quotes + 2 || after.contains(|c| c != ' ') {
                    self.cells.extend(source.split('"').nth(1).map(String::from));
                    return ParseState::BadQuotes;
                }
                cell.truncate(cell.len() - after.len());
            }
            self.cells.push(cell);
            if record_end {
                return ParseState::Complete;
            }
            rest = rest.strip_prefix(' ').filter(|_| self.dialect.padded).unwrap_or(rest);
        }
    }
}
