//! Sends one request, follows its redirects, and classifies its failure.

use std::io::Read;
use std::time::Duration;

use reqwest::blocking::Response;
use reqwest::header::{ACCEPT_ENCODING, LOCATION, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Method, Url};

use crate::DownloadError;
use crate::retry::{rate_limit_reset, retry_after};

const MAX_REDIRECTS: usize = 10;

/// An HTTP client that gives up on a silent server.
pub struct Client {
    http: reqwest::blocking::Client,
    timeout: Duration,
    token: Option<(Url, String)>,
}

impl Client {
    /// `timeout` bounds each wait for the server, and not the whole of a download.
    pub fn new(timeout: Duration, https_only: bool) -> reqwest::Result<Self> {
        let http = reqwest::blocking::Client::builder()
            .user_agent(concat!("roundpen/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .https_only(https_only)
            .timeout(timeout)
            .build()?;
        Ok(Self { http, timeout, token: None })
    }

    /// Sends a bearer token to the scheme, host and port of `server`, and nowhere else.
    pub fn with_token(self, server: &Url, token: Option<&str>) -> Self {
        Self { token: token.map(|token| (server.clone(), token.into())), ..self }
    }

    /// One HEAD request. It does not follow a redirect to another server if that `is_final`.
    pub fn head(
        &self,
        url: &Url,
        is_final: fn(&Response) -> bool,
    ) -> Result<Response, DownloadError> {
        self.send(&Method::HEAD, url, 0, is_final)
    }

    /// One GET request, for the bytes from `offset` on.
    pub fn get(&self, url: &Url, offset: u64) -> Result<Response, DownloadError> {
        self.send(&Method::GET, url, offset, |_| false)
    }

    /// Reads from a response's body.
    pub(crate) fn read(&self, body: &mut Response, to: &mut [u8]) -> Result<usize, DownloadError> {
        body.read(to).map_err(|error| {
            let timed_out = (error.get_ref())
                .and_then(|inner| inner.downcast_ref::<reqwest::Error>())
                .is_some_and(reqwest::Error::is_timeout);
            self.broken(body.url(), timed_out, error.into())
        })
    }

    fn send(
        &self,
        method: &Method,
        first: &Url,
        offset: u64,
        is_final: fn(&Response) -> bool,
    ) -> Result<Response, DownloadError> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            // Sizes, offsets and ETags must be those of the file itself.
            let mut request =
                self.http.request(method.clone(), url.clone()).header(ACCEPT_ENCODING, "identity");
            if offset > 0 {
                request = request.header(RANGE, format!("bytes={offset}-"));
            }
            if let Some((server, token)) = &self.token
                && server.origin() == url.origin()
            {
                request = request.bearer_auth(token);
            }
            let response = request.send().map_err(|error| {
                self.broken(&url, error.is_timeout(), error.without_url().into())
            })?;
            let location = response.headers().get(LOCATION);
            let next = location.and_then(|it| url.join(it.to_str().ok()?).ok());
            match next.filter(|_| response.status().is_redirection()) {
                Some(next) if next.origin() != url.origin() && is_final(&response) => {
                    return Ok(response);
                }
                Some(next) => url = next,
                None => return check_status(response, url.origin() != first.origin()),
            }
        }
        Err(DownloadError::transient(format!("{} redirects without end", host(first))))
    }

    fn broken(&self, url: &Url, timed_out: bool, error: anyhow::Error) -> DownloadError {
        let (host, cause) = (host(url), error.root_cause().to_string());
        if timed_out {
            DownloadError::transient(format!(
                "{host} sent nothing for {} s",
                self.timeout.as_secs()
            ))
        } else if cause.contains("certificate") {
            // The TLS library's error is wrapped too deeply to be told by its type.
            DownloadError::Untrusted(format!("{host}: {cause}"))
        } else {
            DownloadError::transient(format!("{host}: {cause}"))
        }
    }
}

fn check_status(response: Response, is_other_server: bool) -> Result<Response, DownloadError> {
    let (status, headers) = (response.status(), response.headers());
    // A signed link to a CDN expires, and the next try gets a new one.
    let has_expired = is_other_server && status == 403;
    if status.is_success() {
        Ok(response)
    } else if has_expired || matches!(status.as_u16(), 408 | 429 | 500 | 502..) {
        Err(DownloadError::Transient {
            why: format!("{} answers {status}", host(response.url())),
            retry_after: retry_after(headers).or(rate_limit_reset(headers)),
        })
    } else {
        Err(DownloadError::Refused { status, headers: headers.clone().into() })
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or("the server")
}
