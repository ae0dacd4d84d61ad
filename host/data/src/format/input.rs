//! A stream of text that knows its line. LF, CRLF and CR all end a line.

use std::io::{BufRead, BufReader, Read, Result};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Bytes, MAX_ROW_BYTES};
use crate::Flaw;

pub(super) struct Input {
    reader: BufReader<Bytes>,
    /// The line of the next byte.
    pub line: u32,
    after_cr: bool,
}

impl Input {
    /// UTF-8 or, given its byte order mark, UTF-16.
    pub fn new(bytes: impl Read + Send + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let reader = BufReader::with_capacity(1 << 16, Box::new(text) as Bytes);
        Self { reader, line: 1, after_cr: false }
    }

    /// Some of what comes next. It is empty only at the end.
    pub fn ahead(&mut self) -> Result<&[u8]> {
        self.reader.fill_buf()
    }

    /// Passes `count` of the bytes ahead.
    pub fn advance(&mut self, count: usize) {
        let passed = &self.reader.buffer()[..count];
        for at in memchr::memchr2_iter(b'\n', b'\r', passed) {
            let after_cr =
                at.checked_sub(1).map_or(self.after_cr, |before| passed[before] == b'\r');
            self.line = self.line.saturating_add((passed[at] == b'\r' || !after_cr).into());
        }
        self.after_cr = passed.last().map_or(self.after_cr, |&last| last == b'\r');
        self.reader.consume(count);
    }

    /// Passes the bytes that `skip` accepts, and gives the next.
    pub fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            let ahead = self.ahead()?;
            let count = ahead.iter().take_while(|&&byte| skip(byte)).count();
            let next = ahead.get(count).copied();
            self.advance(count);
            if next.is_some() || count == 0 {
                return Ok(next);
            }
        }
    }

    /// Passes blank lines and the fence of a code block, and for JSON also spaces and comments.
    pub fn skip_preamble(&mut self, is_table: bool) -> Result<Option<u8>> {
        loop {
            let next = self.skip_while(|byte| {
                matches!(byte, b'\n' | b'\r') || (!is_table && byte.is_ascii_whitespace())
            })?;
            if next != Some(b'`') && (is_table || next != Some(b'/')) {
                return Ok(next);
            }
            self.read_line()?;
        }
    }

    /// The rest of the line without its end, after its number.
    pub fn read_line(&mut self) -> Result<Option<(u32, std::result::Result<String, Flaw>)>> {
        if self.after_cr && self.ahead()?.first() == Some(&b'\n') {
            self.advance(1);
        }
        let (number, mut line, mut length) = (self.line, Vec::new(), 0);
        loop {
            let ahead = self.ahead()?;
            if ahead.is_empty() && length == 0 {
                return Ok(None);
            }
            let end = memchr::memchr2(b'\n', b'\r', ahead);
            let piece = &ahead[..end.unwrap_or(ahead.len())];
            let (count, is_last) = (piece.len(), end.is_some() || piece.is_empty());
            length += count;
            if length <= MAX_ROW_BYTES {
                line.extend_from_slice(piece);
            }
            self.advance(count + usize::from(end.is_some()));
            if is_last {
                let text = match length {
                    ..=MAX_ROW_BYTES => String::from_utf8(line).map_err(|_| Flaw::not_text()),
                    _ => Err(Flaw::too_long()),
                };
                return Ok(Some((number, text)));
            }
        }
    }
}
