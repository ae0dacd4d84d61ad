//! Follows a growing file of lines, like `tail -f`. A resumed run may truncate or replace it.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use crate::folder::{FileStamp, RunFolder, read_part};

/// A longer line is skipped, so that a file without line endings cannot exhaust memory.
const MAX_LINE_BYTES: u64 = 64 << 20;
/// Reading resumes only if this many bytes before the offset are unchanged.
const CHECKED_BYTES: u64 = 4096;

/// Consumes the lines of a file.
pub(crate) trait LineSink: Default {
    /// Adds a line, without its ending. A line that was too long is passed as empty.
    fn add(&mut self, offset: u64, line: &mut [u8]);
}

#[derive(Default)]
pub(crate) struct Tail<D> {
    sink: D,
    stamp: Option<FileStamp>,
    /// Where the first line that has not been read starts.
    offset: u64,
    checksum: u64,
}

impl<D: LineSink> Tail<D> {
    /// Catches up with the file. A last line without its end is left for later.
    pub fn follow(&mut self, folder: &RunFolder, name: &str) -> io::Result<&mut D> {
        let stamp = folder.stamp(name);
        if stamp != self.stamp {
            // After an error, the next call starts afresh.
            let before = std::mem::take(self);
            if let Some(stamp) = stamp {
                *self = before.read_new_lines(&folder.file(name)?, stamp)?;
            }
        }
        Ok(&mut self.sink)
    }

    fn read_new_lines(mut self, mut file: &File, stamp: FileStamp) -> io::Result<Self> {
        let has_grown = |old: FileStamp| old.inode == stamp.inode && old.length < stamp.length;
        if !self.stamp.is_some_and(has_grown) || checksum(file, self.offset)? != self.checksum {
            self = Self::default();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 17, file), Vec::new());
        while let Some(length) = read_line(&mut reader, &mut line)? {
            self.sink.add(self.offset, &mut line);
            self.offset += length;
        }
        Ok(Self { stamp: Some(stamp), checksum: checksum(file, self.offset)?, ..self })
    }
}

/// Returns the length of the next complete line, with its ending. `read_until` is slower.
fn read_line(reader: &mut BufReader<impl Read>, line: &mut Vec<u8>) -> io::Result<Option<u64>> {
    let mut length = 0;
    line.clear();
    loop {
        let ready = reader.fill_buf()?;
        if ready.is_empty() {
            return Ok(None);
        }
        let end = memchr::memchr(b'\n', ready);
        let used = end.map_or(ready.len(), |end| end + 1);
        length += used as u64;
        match length > MAX_LINE_BYTES {
            true => *line = Vec::new(),
            false => line.extend_from_slice(&ready[..end.unwrap_or(used)]),
        }
        reader.consume(used);
        if end.is_some() {
            return Ok(Some(length));
        }
    }
}

fn checksum(file: &File, end: u64) -> io::Result<u64> {
    let (start, mut hasher) = (end.saturating_sub(CHECKED_BYTES), DefaultHasher::new());
    hasher.write(&read_part(file, start, end - start)?);
    Ok(hasher.finish())
}
