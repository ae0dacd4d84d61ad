//! Reads JSON Lines, a JSON array, or concatenated multi-line objects.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use roundpen_core::text::trim_line;

use super::document::{self, ObjectMode};
use super::line_reader::LineReader;
use super::{
    DynReader, MAX_DOCUMENT_BYTES, MAX_ROW_BYTES, Position, Record, RecordReader, lenient, row_text,
};
use crate::RowError;

/// `is_document` means that the file is named `.json`, though such files often hold JSON Lines.
pub(super) fn open(
    mut input: LineReader,
    is_document: bool,
    mode: &ObjectMode,
) -> Result<DynReader> {
    let buffer = input.fill_buf()?;
    let first_line = buffer.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    // In JSON Lines, an array of anything but objects is one invalid row.
    let is_list = first_line.strip_prefix(b"[").is_some_and(|inside| {
        is_document || inside.trim_ascii_start().first().is_none_or(|next| b"{/".contains(next))
    });
    let is_object = first_line.starts_with(b"{") && is_document || first_line.trim_ascii() == b"{";
    if !is_list && !is_object {
        return Ok(Box::new(JsonlReader { input, first: None }));
    }
    let mut values =
        JsonReader { input, in_list: false, count: 0, last_line: 0, pending: VecDeque::new() };
    if is_list {
        return Ok(Box::new(values));
    }
    let line = values.input.line;
    let first = values.read_value(MAX_DOCUMENT_BYTES)?;
    ensure!(
        first.len() <= MAX_DOCUMENT_BYTES,
        "it is one JSON object of over 256 MiB; save its rows as a list, or as JSON Lines"
    );
    let is_one_line = values.input.line == line;
    if values.seek_value()?.is_none() {
        let text = String::from_utf8(first).map_err(|_| RowError::not_utf8());
        match text.and_then(|text| lenient::validate(text, line)) {
            Ok(json) => values.pending = document::rows(&json, line, mode)?.into(),
            Err(error) => values.pending.push_back((Position::Line(line), Err(error))),
        }
    } else if is_one_line {
        // Reading by lines can recover after a broken row.
        let first = Some(record(first, line));
        return Ok(Box::new(JsonlReader { input: values.input, first }));
    } else {
        values.pending.push_back(record(first, line));
    }
    Ok(Box::new(values))
}

fn record(bytes: Vec<u8>, line: u32) -> Record {
    (Position::Line(line), row_text(bytes).and_then(|text| lenient::validate(text, line)))
}

struct JsonlReader {
    input: LineReader,
    first: Option<Record>,
}

impl RecordReader for JsonlReader {
    fn read(&mut self) -> Result<Option<Record>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        while let Some((number, line)) = self.input.read_line()? {
            let line = line.map(|line| match trim_line(&line).trim_end_matches(',') {
                trimmed if trimmed.len() < line.len() => trimmed.into(),
                _ => line,
            });
            let is_ignored = |line: &String| {
                line.is_empty() || ["//", "#", "```"].iter().any(|mark| line.starts_with(mark))
            };
            if !line.as_ref().is_ok_and(is_ignored) {
                let json = line.and_then(|line| lenient::validate(line, number));
                return Ok(Some((Position::Line(number), json)));
            }
        }
        Ok(None)
    }
}

/// Splits the stream into values by matching brackets, so that an array need not fit in memory.
struct JsonReader {
    input: LineReader,
    in_list: bool,
    /// How many values have been read, and the line of the last.
    count: u32,
    last_line: u32,
    pending: VecDeque<Record>,
}

impl JsonReader {
    /// Skips the separators and comments between rows, and peeks at the next row's first byte.
    fn seek_value(&mut self) -> Result<Option<u8>> {
        // Joined files have a byte order mark or a DOS end-of-file mark between their values.
        let is_ignored =
            |byte: u8| byte.is_ascii_whitespace() || b",\xef\xbb\xbf\x1a".contains(&byte);
        loop {
            match (self.input.skip_while(is_ignored)?, self.in_list) {
                (Some(b'/' | b'#' | b'`'), _) => self.input.skip_comment()?,
                (Some(b'['), false) | (Some(b']'), true) => {
                    self.in_list = !self.in_list;
                    self.input.advance(1);
                }
                (next, _) => return Ok(next),
            }
        }
    }

    /// Reads the next value, truncated to a little over `limit` bytes.
    fn read_value(&mut self, limit: usize) -> Result<Vec<u8>> {
        let (mut value, mut scanner) = (Vec::new(), ValueScanner::default());
        loop {
            let buffer = self.input.fill_buf()?;
            let end =
                buffer.iter().enumerate().find_map(|(at, &byte)| Some(at + scanner.ends(byte)?));
            let count = end.unwrap_or(buffer.len());
            if value.len() <= limit {
                value.extend_from_slice(&buffer[..count]);
            }
            self.input.advance(count);
            if end.is_some() || count == 0 {
                return Ok(value);
            }
        }
    }
}

#[derive(Default)]
struct ValueScanner {
    started: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl ValueScanner {
    /// If the value ends at this byte: 1 if the byte belongs to it, else 0.
    fn ends(&mut self, byte: u8) -> Option<usize> {
        let started = std::mem::replace(&mut self.started, true);
        match byte {
            // A string cannot span lines, so the row is truncated.
            b'\n' | b'\r' if self.in_string => return Some(0),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth == 1 => return Some(1),
            b'}' | b']' if self.depth > 1 => self.depth -= 1,
            b',' | b']' | b'\n' | b'\r' if self.depth == 0 && started => return Some(0),
            _ => {}
        }
        None
    }
}

impl RecordReader for JsonReader {
    fn read(&mut self) -> Result<Option<Record>> {
        if !self.pending.is_empty() {
            return Ok(self.pending.pop_front());
        }
        let Some(first) = self.seek_value()? else {
            ensure!(
                !self.in_list,
                "its list does not end, so the file is cut short; fetch it again"
            );
            return Ok(None);
        };
        let line = self.input.line;
        let (position, json) = record(self.read_value(MAX_ROW_BYTES)?, line);
        // If the brackets are unbalanced, the next lines could still belong to this row.
        if let (Err(error), b'{') = (&json, first)
            && self.input.line > line
        {
            anyhow::bail!("line {line}: {error}");
        }
        // Where rows share a line, the line number would not locate one.
        self.count = self.count.saturating_add(1);
        let shares_line = std::mem::replace(&mut self.last_line, line) == line;
        Ok(Some((if shares_line { Position::Row(self.count) } else { position }, json)))
    }
}
