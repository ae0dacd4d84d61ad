//! HTTP settings that all clients share: no redirects, no proxy for loopback, and a bounded response.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Response, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// vLLM and llama-server close a connection after five idle seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) fn parse_http_url(url: &str) -> Option<Url> {
    Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn route_url(base: &Url, route: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{route}", base.path().trim_end_matches('/')));
    url
}

pub(crate) fn client(base: &Url) -> Result<Client> {
    let mut client = Client::builder()
        .user_agent(concat!("roundpen/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    if is_loopback(base) {
        client = client.no_proxy();
    }
    if base.scheme() == "http" && is_loopback(base) {
        // A machine without root certificates can still reach its own server.
        client = client.tls_certs_only([]);
    }
    client.build().context("cannot set up an HTTP client")
}

/// The body, unless it has more than `most` bytes.
pub(crate) async fn read_body(
    response: &mut Response,
    most: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > most {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// What went wrong and its root cause, without the URL.
pub(crate) fn describe_error(error: reqwest::Error) -> (&'static str, String) {
    let what = if error.is_connect() { "cannot be reached" } else { "broke off" };
    (what, anyhow!(error.without_url()).root_cause().to_string())
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
