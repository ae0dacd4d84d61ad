//! Downloads with time-outs, retries, resuming and digests. Every call blocks.

mod client;
mod digest;
mod retry;
mod transfer;

use std::time::Duration;

pub use client::Client;
pub use digest::Digest;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
pub use retry::{retry_after, with_retries};
pub use transfer::Download;

/// Why a request or a download failed. No message holds a URL, since those can hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    /// Another try may succeed.
    #[error("{why}")]
    Transient {
        /// What happened.
        why: String,
        /// How long the server asks us to wait.
        retry_after: Option<Duration>,
    },
    /// An answer that another try would get too.
    #[error("the server answers {status}")]
    Refused {
        /// Its status.
        status: StatusCode,
        /// Its headers, which may give the reason.
        headers: Box<HeaderMap>,
    },
    /// The server's certificate is not accepted.
    #[error("{0}")]
    Untrusted(String),
    /// The file is not the one that was wanted.
    #[error("what the server sends has the digest {found}, not {wanted}")]
    #[expect(missing_docs)]
    WrongDigest { found: String, wanted: String },
    /// The file is over [`Download::max_size`].
    #[error("the server sends too large a file")]
    TooLarge,
    /// The file cannot be written.
    #[error(transparent)]
    Disk(#[from] std::io::Error),
}

impl DownloadError {
    /// A failure that is worth another try.
    pub fn transient(why: impl Into<String>) -> Self {
        Self::Transient { why: why.into(), retry_after: None }
    }
}
