//! A buffered text reader that tracks the line number. LF, CRLF and CR all end a line.

use std::io::{BufRead, BufReader, Read, Result};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{ByteStream, MAX_ROW_BYTES, row_text};
use crate::RowError;

pub(super) struct LineReader {
    reader: BufReader<ByteStream>,
    /// The line of the next byte.
    pub line: u32,
    after_cr: bool,
}

impl LineReader {
    /// Decodes UTF-8, or UTF-16 with a byte order mark.
    pub fn new(bytes: impl Read + Send + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let reader = BufReader::with_capacity(1 << 16, Box::new(text) as ByteStream);
        Self { reader, line: 1, after_cr: false }
    }

    /// The buffered bytes. Empty only at the end of the file.
    pub fn fill_buf(&mut self) -> Result<&[u8]> {
        self.reader.fill_buf()
    }

    /// Consumes `count` buffered bytes.
    pub fn advance(&mut self, count: usize) {
        let consumed = &self.reader.buffer()[..count];
        for at in memchr::memchr2_iter(b'\n', b'\r', consumed) {
            let after_cr =
                at.checked_sub(1).map_or(self.after_cr, |before| consumed[before] == b'\r');
            self.line = self.line.saturating_add((consumed[at] == b'\r' || !after_cr).into());
        }
        self.after_cr = consumed.last().map_or(self.after_cr, |&last| last == b'\r');
        self.reader.consume(count);
    }

    /// Consumes the bytes that `skip` accepts, and peeks at the next.
    pub fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            let buffer = self.fill_buf()?;
            let count = buffer.iter().take_while(|&&byte| skip(byte)).count();
            let next = buffer.get(count).copied();
            self.advance(count);
            if next.is_some() || count == 0 {
                return Ok(next);
            }
        }
    }

    /// Skips a `/* */` comment, or else the rest of the line.
    pub fn skip_comment(&mut self) -> Result<()> {
        if !self.fill_buf()?.starts_with(b"/*") {
            return self.read_line().map(drop);
        }
        let line = self.line;
        self.advance(2);
        while self.skip_while(|byte| byte != b'*')?.is_some() {
            if self.skip_while(|byte| byte == b'*')? == Some(b'/') {
                self.advance(1);
                return Ok(());
            }
        }
        let why = format!("line {line}: the comment never ends; close it with */");
        Err(std::io::Error::new(std::io::ErrorKind::InvalidData, why))
    }

    /// Skips blank lines and a Markdown code fence, and for JSON also spaces and comments.
    pub fn skip_preamble(&mut self, is_csv: bool) -> Result<Option<u8>> {
        loop {
            let next = self.skip_while(|byte| {
                matches!(byte, b'\n' | b'\r') || (!is_csv && byte.is_ascii_whitespace())
            })?;
            if next != Some(b'`') && (is_csv || next != Some(b'/')) {
                return Ok(next);
            }
            self.skip_comment()?;
        }
    }

    /// Returns the line number, and the rest of the line without its ending.
    pub fn read_line(&mut self) -> Result<Option<(u32, std::result::Result<String, RowError>)>> {
        if self.after_cr && self.fill_buf()?.first() == Some(&b'\n') {
            self.advance(1);
        }
        let (number, mut line) = (self.line, Vec::new());
        loop {
            let buffer = self.fill_buf()?;
            if buffer.is_empty() && line.is_empty() {
                return Ok(None);
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let piece = &buffer[..end.unwrap_or(buffer.len())];
            let (count, is_last) = (piece.len(), end.is_some() || piece.is_empty());
            // Of a line over the limit, keep only enough to show that it is.
            if line.len() <= MAX_ROW_BYTES {
                line.extend_from_slice(piece);
            }
            self.advance(count + usize::from(end.is_some()));
            if is_last {
                return Ok(Some((number, row_text(line))));
            }
        }
    }
}
