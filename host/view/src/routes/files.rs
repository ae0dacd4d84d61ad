//! Serves traces and blobs as they are stored.

use axum::http::Uri;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::Deserialize;

use super::episodes::in_group;
use super::{ApiError, ApiResult, query};
use crate::run::Run;

/// The media type follows from the file's name alone, so a plugin cannot have markup served as a page.
const BLOBS: [(&str, &str, &str); 4] = [
    ("images", "png", "image/png"),
    ("images", "jpg", "image/jpeg"),
    ("images", "webp", "image/webp"),
    ("bodies", "bin", "application/octet-stream"),
];
const MAX_BLOB_BYTES: u64 = 64 << 20;

/// The line of one episode.
pub(super) fn trace(run: &Run, uri: &Uri) -> ApiResult {
    let folder = run.folder()?;
    let line = in_group(run, &folder, uri)?[0].line(&folder)?;
    Ok(([(CONTENT_TYPE, "application/json")], line).into_response())
}

/// An image or a service's response, by its digest.
pub(super) fn blob(run: &Run, uri: &Uri) -> ApiResult {
    #[derive(Deserialize)]
    struct BlobQuery {
        sha256: String,
    }

    let (folder, BlobQuery { sha256 }) = (run.folder()?, query(uri)?);
    let is_digest = sha256.len() == 64 && sha256.bytes().all(|it| it.is_ascii_hexdigit());
    let found = BLOBS.into_iter().filter(|_| is_digest).find_map(|(dir, ext, media_type)| {
        let name = format!("{dir}/{sha256}.{ext}");
        folder.stamp(&name).filter(|it| it.length <= MAX_BLOB_BYTES).map(|_| (name, media_type))
    });
    let missing = || ApiError::missing("the run has no file of up to 64 MiB with this digest");
    let (name, media_type) = found.ok_or_else(missing)?;
    let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "private, max-age=86400")];
    Ok((headers, folder.read(&name, 0, MAX_BLOB_BYTES)?).into_response())
}
