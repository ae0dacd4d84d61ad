//! Follows a file of lines that grows, and that a resumed run may cut back or replace.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use crate::folder::{Folder, Stamp, read_part};

/// A longer line is passed over, so that a file without line ends cannot fill the memory.
const LONGEST_LINE: u64 = 64 << 20;
/// So many bytes before the place reached must be unchanged for reading to go on from there.
const CHECKED_BYTES: u64 = 4096;

/// What is made of a file's lines.
pub(crate) trait Digest: Default {
    /// Takes in a whole line, without its end. It is empty if it was too long.
    fn add(&mut self, offset: u64, line: &mut [u8]);
}

#[derive(Default)]
pub(crate) struct Tail<D> {
    digest: D,
    stamp: Option<Stamp>,
    /// Where the first line that has not been read starts.
    offset: u64,
    checksum: u64,
}

impl<D: Digest> Tail<D> {
    /// Catches up with the file. A last line without its end is left for later.
    pub fn follow(&mut self, folder: &Folder, name: &str) -> io::Result<&mut D> {
        let stamp = folder.stamp(name);
        if stamp != self.stamp {
            // After an error, the next call starts afresh.
            let before = std::mem::take(self);
            if let Some(stamp) = stamp {
                *self = before.read_on(&folder.file(name)?, stamp)?;
            }
        }
        Ok(&mut self.digest)
    }

    fn read_on(mut self, mut file: &File, stamp: Stamp) -> io::Result<Self> {
        let has_grown = |old: Stamp| old.inode == stamp.inode && old.length < stamp.length;
        if !self.stamp.is_some_and(has_grown) || checksum(file, self.offset)? != self.checksum {
            self = Self::default();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 17, file), Vec::new());
        while let Some(length) = read_line(&mut reader, &mut line)? {
            self.digest.add(self.offset, &mut line);
            self.offset += length;
        }
        Ok(Self { stamp: Some(stamp), checksum: checksum(file, self.offset)?, ..self })
    }
}

/// Gives the length of the next whole line, with its end. The standard library's search is slower.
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
        match length > LONGEST_LINE {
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
