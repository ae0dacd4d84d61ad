//! The lines of files of any length, one at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use roundpen_core::{MAX_ROW_BYTES, text};

pub struct Line {
    /// The file and the number of the line.
    pub place: String,
    pub text: Result<String>,
    /// About how many bytes have been read with it.
    pub end: u64,
}

pub struct Lines {
    waiting: VecDeque<PathBuf>,
    /// The file that is being read, and its name.
    open: Option<(Box<dyn BufRead + Send>, String)>,
    number: usize,
    read: u64,
}

impl Lines {
    /// A file, standard input for `-`, or the traces of a run's folder.
    pub fn open(path: &Path) -> Result<Self> {
        let mut files = vec![path.to_owned()];
        if path.is_dir() {
            let traces =
                if path.join("traces").is_dir() { path.join("traces") } else { path.into() };
            files = traces.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
            files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
            files.sort();
            ensure!(
                !files.is_empty(),
                "{} holds no .jsonl file; name one, or a run's folder",
                traces.display()
            );
        }
        let mut lines = Self { waiting: files.into(), open: None, number: 0, read: 0 };
        lines.open_next()?;
        Ok(lines)
    }

    /// How many bytes there are, if that is known.
    pub fn bytes(&self) -> Option<u64> {
        let first = self.open.iter().map(|(_, name)| Path::new(name));
        first
            .chain(self.waiting.iter().map(PathBuf::as_path))
            .map(|path| Some(path.metadata().ok()?.len()))
            .sum()
    }

    fn open_next(&mut self) -> Result<()> {
        (self.open, self.number) = (None, 0);
        if let Some(path) = self.waiting.pop_front() {
            let (bytes, name): (Box<dyn Read + Send>, _) = match path.to_str() {
                Some("-") => (Box::new(std::io::stdin()), "standard input".into()),
                _ => (
                    Box::new(
                        File::open(&path)
                            .with_context(|| format!("cannot read {}", path.display()))?,
                    ),
                    path.display().to_string(),
                ),
            };
            let decoded =
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
            self.open = Some((Box::new(BufReader::with_capacity(1 << 16, decoded)), name));
        }
        Ok(())
    }

    fn read_line(&mut self) -> Result<Option<Line>> {
        while let Some((reader, name)) = &mut self.open {
            let mut bytes = Vec::new();
            let mut length = reader
                .take(MAX_ROW_BYTES as u64 + 1)
                .read_until(b'\n', &mut bytes)
                .with_context(|| format!("cannot read {name}"))?;
            if length == 0 {
                self.open_next()?;
                continue;
            }
            self.number += 1;
            let text = if length > MAX_ROW_BYTES {
                length += if bytes.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
                Err(anyhow!("the row is over the limit of 32 MiB; shorten or remove it"))
            } else {
                String::from_utf8(bytes)
                    .map_err(|_| anyhow!("this is not UTF-8 text; save the file as UTF-8"))
            };
            self.read += length as u64;
            let text = text.map(|text| text::trim_line(&text).to_owned());
            if !text.as_ref().is_ok_and(String::is_empty) {
                return Ok(Some(Line {
                    place: format!("{name}, line {}", self.number),
                    text,
                    end: self.read,
                }));
            }
        }
        Ok(None)
    }
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}
