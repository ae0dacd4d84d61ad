//! Downloads plugins over HTTPS. The digest is verified, so neither server nor cache must be trusted.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::Outage;
use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;

use crate::source::MAX_BYTES;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The bytes behind `url`, whose digest is `wanted` or stands after `#sha256=`. It blocks.
pub(crate) fn download(url: &str, wanted: Option<&str>, cache: &Cache) -> Result<Vec<u8>> {
    let shown = without_secrets(url);
    let parsed = reqwest::Url::parse(url).with_context(|| format!("{shown} is not a valid URL"))?;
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
    let bytes = fetch(parsed, &shown, true)?;
    let found = sha256([&bytes[..]]);
    ensure!(
        found == wanted,
        "{shown} has the digest {found}, not {wanted}, and is refused; ask its author which is right"
    );
    cache.put(&name, &bytes);
    Ok(bytes)
}

/// A failure that may pass is an [`Outage`]. The time-out holds for each read.
pub(crate) fn fetch(url: reqwest::Url, shown: &str, https_only: bool) -> Result<Vec<u8>> {
    let outage =
        |error: anyhow::Error| Outage(format!("cannot download {shown}: {}", error.root_cause()));
    let client =
        reqwest::blocking::Client::builder().https_only(https_only).timeout(TIMEOUT).build();
    let response = client.and_then(|client| client.get(url).send());
    let response = response.map_err(|error| outage(error.without_url().into()))?;
    match response.status() {
        status if status.is_success() => {}
        status if status.is_server_error() || status.as_u16() == 429 => {
            bail!(Outage(format!("{shown} answers {status}; try again later")))
        }
        status => bail!("{shown} answers {status}; check the URL"),
    }
    let too_large = || format!("{shown} is over the limit of 128 MiB");
    ensure!(response.content_length().is_none_or(|length| length <= MAX_BYTES), too_large());
    let mut bytes = Vec::new();
    response.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| outage(error.into()))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}

/// A URL for messages: a password or a signed query has no place in a log.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}
