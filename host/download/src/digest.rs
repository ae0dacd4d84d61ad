//! Checks a file against its digest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use sha1_smol::Sha1;
use sha2::{Digest as _, Sha256};

use crate::DownloadError;

/// A file's digest, in lowercase hex.
pub enum Digest {
    /// Also what Git LFS names a file by.
    Sha256(String),
    /// Of the file as a Git blob, or of the file alone.
    Sha1(String),
}

impl Digest {
    /// Tells the kind by the length. `None` if `text` is no digest.
    pub fn parse(text: &str) -> Option<Self> {
        let hex = text.bytes().all(|it| it.is_ascii_hexdigit()).then(|| text.to_ascii_lowercase());
        match text.len() {
            64 => hex.map(Self::Sha256),
            40 => hex.map(Self::Sha1),
            _ => None,
        }
    }

    /// Reads the whole file, and fails unless it has this digest.
    pub fn check(&self, file: &File) -> Result<(), DownloadError> {
        let (wanted, mut found) = match self {
            Self::Sha256(wanted) => {
                let mut hash = Sha256::new();
                read_all(file, |bytes| hash.update(bytes))?;
                (wanted, vec![hash.finalize().iter().map(|it| format!("{it:02x}")).collect()])
            }
            Self::Sha1(wanted) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                let mut hashes = [Sha1::from(header), Sha1::new()];
                read_all(file, |bytes| hashes.iter_mut().for_each(|hash| hash.update(bytes)))?;
                (wanted, hashes.map(|hash| hash.digest().to_string()).to_vec())
            }
        };
        match found.contains(wanted) {
            true => Ok(()),
            false => {
                Err(DownloadError::WrongDigest { found: found.remove(0), wanted: wanted.clone() })
            }
        }
    }
}

fn read_all(mut file: &File, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    file.rewind()?;
    let mut reader = BufReader::with_capacity(1 << 18, file);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        take(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(())
}
