//! All access to a run's files. Reads only regular files, and nothing outside the folder.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use cap_std::fs::{Dir, MetadataExt};

pub(crate) struct RunFolder(Dir);

/// Differs once a file has been written to or replaced.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) struct FileStamp {
    pub length: u64,
    pub modified: Option<SystemTime>,
    pub inode: u64,
}

impl RunFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    /// `None` unless it is a regular file.
    pub fn stamp(&self, name: &str) -> Option<FileStamp> {
        let found = self.0.metadata(name).ok().filter(|it| it.is_file())?;
        let modified = found.modified().ok().map(|time| time.into_std());
        Some(FileStamp { length: found.len(), modified, inode: found.ino() })
    }

    pub fn modified(&self, name: &str) -> Option<SystemTime> {
        Some(self.0.metadata(name).ok()?.modified().ok()?.into_std())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.exists(name)
    }

    pub fn file(&self, name: &str) -> io::Result<File> {
        // Opening a named pipe would block forever.
        self.stamp(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(self.0.open(name)?.into_std())
    }

    /// Up to `length` bytes from `start` on.
    pub fn read(&self, name: &str, start: u64, length: u64) -> io::Result<Vec<u8>> {
        read_part(&self.file(name)?, start, length)
    }

    /// The names in a subfolder, unsorted.
    pub fn names_in(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let entries = self.0.read_dir(folder).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok())
    }
}

pub(crate) fn read_part(mut file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 16) as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
