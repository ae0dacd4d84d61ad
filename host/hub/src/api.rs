//! The hub's HTTP routes. Only a download is retried here.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result};
use reqwest::Url;
use reqwest::header::HeaderMap;
use roundpen_download::{Client, Digest, Download, DownloadError};
use serde::de::DeserializeOwned;

use crate::settings;

const MAX_JSON_BYTES: u64 = 256 << 20;

pub(crate) struct Api {
    endpoint: Url,
    for_metadata: Client,
    for_content: Client,
}

/// What the hub says of a file. The commit and the ETag are safe as file names.
pub(crate) struct FileInfo {
    pub commit: String,
    pub etag: String,
    url: Url,
    size: Option<u64>,
}

impl Api {
    pub fn new() -> Result<Self> {
        let (endpoint, token) = (settings::endpoint()?, settings::token());
        let client = |timeout| -> Result<Client> {
            let client = Client::new(settings::timeout(timeout), false)
                .context("cannot set up the hub's client")?;
            Ok(client.with_token(&endpoint, token.as_ref().map(|token| &*token.secret)))
        };
        let for_metadata = client("HF_HUB_ETAG_TIMEOUT")?;
        Ok(Self { for_metadata, for_content: client("HF_HUB_DOWNLOAD_TIMEOUT")?, endpoint })
    }

    /// The URL of `before/revision/after`. Slashes in the revision are escaped.
    pub fn url(&self, before: &str, revision: &str, after: &str) -> Url {
        let parts = before.split('/').chain([revision]).chain(after.split_terminator('/'));
        let mut url = self.endpoint.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(parts);
        url
    }

    /// For a file in Git LFS, the hub answers with a redirect that has the file's own size and
    /// digest. The CDN behind it has other ETags.
    pub fn file_info(&self, url: &Url) -> Result<FileInfo, DownloadError> {
        let response =
            self.for_metadata.head(url, |it| it.headers().contains_key("x-repo-commit"))?;
        let text = |name| header(response.headers(), name);
        // Some mirrors give the length of the HEAD response's own body.
        let length =
            text("content-length").filter(|&it| response.status().is_success() && it != "0");
        let size = text("x-linked-size").or(length).and_then(|size| size.parse().ok());
        let etag = text("x-linked-etag").or(text("etag"));
        let etag = etag.map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        match (text("x-repo-commit"), etag) {
            (Some(commit), Some(etag)) if is_commit(commit) && is_file_name(etag) => {
                Ok(FileInfo { commit: commit.into(), etag: etag.into(), url: url.clone(), size })
            }
            _ => Err(DownloadError::transient("the answer lacks a valid X-Repo-Commit or ETag")),
        }
    }

    pub fn download(&self, name: &str, info: &FileInfo, to: &File) -> Result<(), DownloadError> {
        let (url, size, digest) = (&info.url, info.size, Digest::parse(&info.etag));
        Download { name, url, size, max_size: u64::MAX, digest }.write_to(&self.for_content, to)
    }

    /// A page of JSON, and the URL of the next one.
    pub fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Option<Url>), DownloadError> {
        let response = self.for_metadata.get(url, 0)?;
        let next = header(response.headers(), "link").and_then(next_page);
        let next = next.and_then(|next| response.url().join(next).ok());
        match serde_json::from_reader(BufReader::new(response.take(MAX_JSON_BYTES))) {
            Ok(page) => Ok((page, next)),
            Err(error) => Err(DownloadError::transient(format!("an unreadable answer: {error}"))),
        }
    }
}

/// The hub's `X-Error-Code` of a refusal, such as `GatedRepo`.
pub(crate) fn error_code(error: &DownloadError) -> Option<&str> {
    match error {
        DownloadError::Refused { headers, .. } => header(headers, "x-error-code"),
        _ => None,
    }
}

pub(crate) fn has_status(error: &DownloadError, statuses: &[u16]) -> bool {
    matches!(error, DownloadError::Refused { status, .. } if statuses.contains(&status.as_u16()))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|it| it.is_ascii_hexdigit())
}

fn is_file_name(text: &str) -> bool {
    !["", ".", ".."].contains(&text) && !text.contains('/')
}

/// From a header such as `Link: <https://…>; rel="next"`.
fn next_page(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.replace('"', "").contains("rel=next")).map(|(url, _)| url)
}
