//! Downloads plugins over HTTPS. The digest is verified, so neither server nor cache must be trusted.

use std::fmt::Display;
use std::io::{Read, Seek};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use roundpen_core::Outage;
use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;
use roundpen_download::{Client, Digest, Download, DownloadError};

use crate::source::MAX_BYTES;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The bytes behind `url`, whose digest is `wanted` or stands after `#sha256=`. It blocks.
pub(crate) fn download(url: &str, wanted: Option<&str>, cache: &Cache) -> Result<Vec<u8>> {
    let shown = without_secrets(url);
    let parsed = Url::parse(url).with_context(|| format!("{shown} is not a valid URL"))?;
    ensure!(parsed.scheme() == "https", "{shown} is not an HTTPS URL; use one, or a file");
    let Some(wanted) = parsed.fragment().and_then(|it| it.strip_prefix("sha256=")).or(wanted)
    else {
        bail!(
            "{shown} needs a digest; end it with `#sha256=` and the digest that its author publishes, \
             or set `sha256` beside it in the run file"
        );
    };
    let wanted = wanted.to_ascii_lowercase();
    ensure!(
        wanted.len() == 64 && wanted.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the digest of {shown} must be 64 hexadecimal digits"
    );
    let name = format!("{wanted}.download");
    if let Some(cached) = cache.get(&name).filter(|cached| sha256([&cached[..]]) == wanted) {
        return Ok(cached);
    }
    tracing::info!("downloading {shown}");
    let bytes = fetch(&parsed, &wanted, true)?;
    cache.put(&name, &bytes);
    Ok(bytes)
}

/// The bytes behind `url`, which must have the digest `sha256`. A failure that may pass is an
/// [`Outage`].
pub(crate) fn fetch(url: &Url, sha256: &str, https_only: bool) -> Result<Vec<u8>> {
    let shown = without_secrets(url.as_str());
    let outage = |why: &dyn Display| Outage(format!("cannot download {shown}: {why}"));
    let client = Client::new(TIMEOUT, https_only).map_err(|error| outage(&error))?;
    let mut file = tempfile::tempfile().map_err(|error| outage(&error))?;
    let digest = Some(Digest::Sha256(sha256.into()));
    let download = Download { name: &shown, url, size: None, max_size: MAX_BYTES, digest };
    match download.write_to(&client, &file) {
        Ok(()) => {}
        Err(DownloadError::WrongDigest { found, wanted }) => bail!(
            "{shown} has the digest {found}, not {wanted}, and is refused; ask its author which is right"
        ),
        Err(DownloadError::TooLarge) => bail!("{shown} is over the limit of 128 MiB"),
        Err(DownloadError::Refused { status, .. }) => {
            bail!("{shown} answers {status}; check the URL")
        }
        Err(error) => bail!(outage(&error)),
    }
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(|error| outage(&error))?;
    Ok(bytes)
}

/// A URL for messages: a password or a signed query has no place in a log.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}
