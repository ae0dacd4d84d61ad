//! Brings one file to the disk, over as many connections as it takes.

use std::fs::File;
use std::os::unix::fs::FileExt;

use reqwest::blocking::Response;
use reqwest::header::{CONTENT_RANGE, CONTENT_TYPE};
use reqwest::{StatusCode, Url};

use crate::retry::Backoff;
use crate::{Client, Digest, DownloadError};

/// Each tenth of a larger file is logged.
const LOGGED_SIZE: u64 = 20_000_000;

/// A file to download, and what is known of it.
pub struct Download<'a> {
    /// For the log.
    pub name: &'a str,
    /// Where it is.
    pub url: &'a Url,
    /// Its size in bytes.
    pub size: Option<u64>,
    /// More than this is never written.
    pub max_size: u64,
    /// Without one, only the size is checked.
    pub digest: Option<Digest>,
}

impl Download<'_> {
    /// Completes `file`, which may hold the start of the download, and verifies it. After a
    /// failure, a later call can resume from what it holds.
    pub fn write_to(&self, client: &Client, file: &File) -> Result<(), DownloadError> {
        let Some(digest) = &self.digest else {
            // Nothing would show that an earlier start was wrong.
            file.set_len(0)?;
            return self.complete(client, file);
        };
        let attempt = || {
            self.complete(client, file)?;
            digest.check(file).or_else(|error| file.set_len(0).map_err(Into::into).and(Err(error)))
        };
        match attempt() {
            Err(error @ DownloadError::WrongDigest { .. }) => {
                tracing::warn!("downloading {}: {error}; starting over", self.name);
                attempt()
            }
            done => done,
        }
    }

    fn complete(&self, client: &Client, file: &File) -> Result<(), DownloadError> {
        let (mut backoff, mut furthest) = (Backoff::default(), file.metadata()?.len());
        while let Err(error) = self.resume(client, file) {
            // A connection that brought new bytes does not count as a failure.
            let length = file.metadata()?.len();
            if length > furthest {
                (backoff, furthest) = (Backoff::default(), length);
            }
            backoff.wait(self.name, error)?;
        }
        Ok(())
    }

    /// Asks once for what `file` lacks.
    fn resume(&self, client: &Client, file: &File) -> Result<(), DownloadError> {
        let start_over = |why: &str| {
            file.set_len(0)?;
            Err(DownloadError::transient(why))
        };
        let held = file.metadata()?.len();
        if self.size == Some(held) {
            return Ok(());
        }
        let mut response = match client.get(self.url, held) {
            Err(DownloadError::Refused { status, .. })
                if held > 0 && matches!(status.as_u16(), 400 | 416 | 501) =>
            {
                return start_over("the server cannot resume");
            }
            other => other?,
        };
        let Some(mut offset) = first_byte(&response).filter(|&first| first <= held) else {
            return start_over("the server resumes at the wrong place");
        };
        let is_page = (response.headers().get(CONTENT_TYPE))
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if is_page && self.digest.is_none() && self.size.is_none() {
            return Err(DownloadError::transient("the server sends a web page"));
        }
        let announced = response.content_length().map(|length| offset.saturating_add(length));
        let size = self.size.or(announced);
        if size.is_some_and(|size| size > self.max_size) {
            return Err(DownloadError::TooLarge);
        }
        // A proxy's error page can come with the status 200.
        if let Some(announced) = announced.filter(|&it| Some(it) != size) {
            return Err(wrong_size(announced, size));
        }
        if offset < held {
            file.set_len(offset)?;
        }

        let mut buffer = vec![0; 1 << 18];
        while let length @ 1.. = client.read(&mut response, &mut buffer)? {
            let end = offset + length as u64;
            if end > self.max_size {
                return Err(DownloadError::TooLarge);
            } else if size.is_some_and(|size| end > size) {
                return start_over("the server sends more than the file holds");
            }
            file.write_all_at(&buffer[..length], offset)?;
            if let Some(size) = size.filter(|&size| size > LOGGED_SIZE)
                && (offset == 0 || end * 10 / size > offset * 10 / size)
            {
                let (percent, megabytes) = (end * 10 / size * 10, size / 1_000_000);
                tracing::info!("downloading {}: {percent}% of {megabytes} MB", self.name);
            }
            offset = end;
        }
        if size.is_some_and(|size| offset < size) { Err(wrong_size(offset, size)) } else { Ok(()) }
    }
}

/// Where in the file a response starts. A server may ignore `Range`.
fn first_byte(response: &Response) -> Option<u64> {
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return Some(0);
    }
    let range = response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
    range.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()
}

fn wrong_size(found: u64, size: Option<u64>) -> DownloadError {
    let size = size.unwrap_or_default();
    DownloadError::transient(format!("the server sends {found} bytes, not {size}"))
}
