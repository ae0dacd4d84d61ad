//! JSON Lines, a JSON list, and objects that follow each other over several lines.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use roundpen_core::text::trim_line;

use super::document::{self, Layout};
use super::input::Input;
use super::{MAX_DOCUMENT_BYTES, MAX_ROW_BYTES, Reader, Record, Records, Spot, lenient};
use crate::Flaw;

/// `is_document` says that the file's name promises one JSON value, which is often not so.
pub(super) fn open(mut input: Input, is_document: bool, layout: &Layout) -> Result<Reader> {
    let ahead = input.ahead()?;
    let first_line = ahead.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    // In JSON Lines, a list of anything but objects is one wrong row.
    let is_list = first_line.strip_prefix(b"[").is_some_and(|inside| {
        is_document || inside.trim_ascii_start().first().is_none_or(|next| b"{/".contains(next))
    });
    let is_object = first_line.starts_with(b"{") && is_document || first_line.trim_ascii() == b"{";
    if !is_list && !is_object {
        return Ok(Box::new(Lines { input, first: None }));
    }
    let mut values =
        Values { input, in_list: false, taken: 0, last_line: 0, waiting: VecDeque::new() };
    if is_list {
        return Ok(Box::new(values));
    }
    let line = values.input.line;
    let first = values.take_value(MAX_DOCUMENT_BYTES)?;
    ensure!(
        first.len() <= MAX_DOCUMENT_BYTES,
        "it is one JSON object of over 256 MiB; save its rows as a list, or as JSON Lines"
    );
    let is_one_line = values.input.line == line;
    if values.next_value()?.is_none() {
        let text = String::from_utf8(first).map_err(|_| Flaw::not_text());
        match text.and_then(|text| lenient::check(text, line)) {
            Ok(json) => values.waiting = document::rows(&json, line, layout)?.into(),
            Err(flaw) => values.waiting.push_back((Spot::Line(line), Err(flaw))),
        }
    } else if is_one_line {
        // Reading by lines finds the next row after a broken one.
        return Ok(Box::new(Lines { input: values.input, first: Some(record(first, line)) }));
    } else {
        values.waiting.push_back(record(first, line));
    }
    Ok(Box::new(values))
}

fn record(bytes: Vec<u8>, line: u32) -> Record {
    let text = match bytes.len() {
        ..=MAX_ROW_BYTES => String::from_utf8(bytes).map_err(|_| Flaw::not_text()),
        _ => Err(Flaw::too_long()),
    };
    (Spot::Line(line), text.and_then(|text| lenient::check(text, line)))
}

struct Lines {
    input: Input,
    first: Option<Record>,
}

impl Records for Lines {
    fn read(&mut self) -> Result<Option<Record>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        while let Some((number, line)) = self.input.read_line()? {
            let line = line.map(|line| match trim_line(&line).trim_end_matches(',') {
                trimmed if trimmed.len() < line.len() => trimmed.into(),
                _ => line,
            });
            let is_filler = |line: &String| {
                line.is_empty() || ["//", "#", "```"].iter().any(|mark| line.starts_with(mark))
            };
            if !line.as_ref().is_ok_and(is_filler) {
                let json = line.and_then(|line| lenient::check(line, number));
                return Ok(Some((Spot::Line(number), json)));
            }
        }
        Ok(None)
    }
}

/// Cuts values out of the stream by their brackets, so that a list of any length takes no memory.
struct Values {
    input: Input,
    in_list: bool,
    /// How many values have been read, and the line of the last.
    taken: u32,
    last_line: u32,
    waiting: VecDeque<Record>,
}

impl Values {
    /// Passes what stands between rows, and gives the first byte of the next.
    fn next_value(&mut self) -> Result<Option<u8>> {
        // The last four are the bytes of a byte order mark, and the end of a DOS file.
        let is_filler =
            |byte: u8| byte.is_ascii_whitespace() || b",\xef\xbb\xbf\x1a".contains(&byte);
        loop {
            match (self.input.skip_while(is_filler)?, self.in_list) {
                (Some(b'/' | b'#' | b'`'), _) => _ = self.input.read_line()?,
                (Some(b'['), false) | (Some(b']'), true) => {
                    self.in_list = !self.in_list;
                    self.input.advance(1);
                }
                (next, _) => return Ok(next),
            }
        }
    }

    /// The next value, or a little more than `limit` bytes of it.
    fn take_value(&mut self, limit: usize) -> Result<Vec<u8>> {
        let (mut value, mut scan) = (Vec::new(), Scan::default());
        loop {
            let ahead = self.input.ahead()?;
            let end = ahead.iter().enumerate().find_map(|(at, &byte)| Some(at + scan.ends(byte)?));
            let count = end.unwrap_or(ahead.len());
            if value.len() <= limit {
                value.extend_from_slice(&ahead[..count]);
            }
            self.input.advance(count);
            if end.is_some() || count == 0 {
                return Ok(value);
            }
        }
    }
}

#[derive(Default)]
struct Scan {
    started: bool,
    depth: usize,
    in_text: bool,
    escaped: bool,
}

impl Scan {
    /// If the value ends at this byte: 1 if the byte belongs to it, else 0.
    fn ends(&mut self, byte: u8) -> Option<usize> {
        let started = std::mem::replace(&mut self.started, true);
        match byte {
            // No text spans lines, so the row is cut short.
            b'\n' | b'\r' if self.in_text => return Some(0),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_text => self.escaped = true,
            b'"' => self.in_text = !self.in_text,
            _ if self.in_text => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth == 1 => return Some(1),
            b'}' | b']' if self.depth > 1 => self.depth -= 1,
            b',' | b']' | b'\n' | b'\r' if self.depth == 0 && started => return Some(0),
            _ => {}
        }
        None
    }
}

impl Records for Values {
    fn read(&mut self) -> Result<Option<Record>> {
        if !self.waiting.is_empty() {
            return Ok(self.waiting.pop_front());
        }
        let Some(first) = self.next_value()? else {
            ensure!(
                !self.in_list,
                "its list does not end, so the file is cut short; fetch it again"
            );
            return Ok(None);
        };
        let line = self.input.line;
        let (spot, json) = record(self.take_value(MAX_ROW_BYTES)?, line);
        // With the brackets in doubt, what follows could be a part of this row.
        if let (Err(flaw), b'{') = (&json, first)
            && self.input.line > line
        {
            anyhow::bail!("line {line}: {flaw}");
        }
        // A line that holds many rows is no help in finding one.
        self.taken = self.taken.saturating_add(1);
        let shares_line = std::mem::replace(&mut self.last_line, line) == line;
        Ok(Some((if shares_line { Spot::Row(self.taken) } else { spot }, json)))
    }
}
