//! One HTTP request, and what became of it.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::{Client, StatusCode, Url};
use roundpen_core::config::Time;
use roundpen_core::text::excerpt;
use serde_json::Value;

use crate::complaint::Complaint;
use crate::key::Key;
use crate::{ServerConfig, transport};

const MAX_ANSWER_MIB: usize = 16;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Why a request gave nothing. Each text goes on from "the server at …".
pub(crate) enum Fault {
    /// The same request may work later, after the pause that the server asks for.
    Passing { why: String, status: Option<StatusCode>, pause: Option<Duration>, cause: Cause },
    /// The server objects to something in the request.
    Objection { why: String, complaint: Complaint },
    /// No request will work until a person acts.
    Lasting { why: String, status: Option<StatusCode> },
}

/// What is behind a failure that may pass.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The server is away, busy or slow.
    Load,
    /// It has taken the request, and broken on it.
    Error,
}

impl Fault {
    pub fn passing(why: impl Into<String>) -> Self {
        Self::Passing { why: why.into(), status: None, pause: None, cause: Cause::Load }
    }

    pub fn broken(why: String) -> Self {
        Self::Passing { why, status: None, pause: None, cause: Cause::Error }
    }

    /// Whether the text of the request could be to blame.
    pub fn may_be_provoked(&self) -> bool {
        matches!(self, Self::Passing { cause: Cause::Error, .. })
    }

    pub fn why(&self) -> &str {
        let (Self::Passing { why, .. } | Self::Objection { why, .. } | Self::Lasting { why, .. }) =
            self;
        why
    }
}

pub(crate) struct Endpoint {
    client: Client,
    pub base: Url,
    pub key: Option<Key>,
}

impl Endpoint {
    pub fn new(config: &ServerConfig) -> Result<Self> {
        let base = config.base()?;
        let key = config.settings.key_env.as_deref().map(Key::from_env).transpose()?;
        Ok(Self { client: transport::client(&base)?, base, key })
    }

    /// Posts `body` to a route, or gets the route if there is none. An answer that is no JSON is
    /// given as one string.
    pub async fn send(
        &self,
        route: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Value, Fault> {
        let late = |_| Fault::passing(format!("gave no answer within {}", Time(timeout)));
        let (status, headers, bytes) =
            tokio::time::timeout(timeout, self.exchange(route, body)).await.map_err(late)??;
        let mut answer = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
        if !status.is_success() {
            return Err(self.fault(status, &headers, &answer));
        }
        self.key.iter().for_each(|key| key.hide_in(&mut answer));
        Ok(answer)
    }

    /// The server's words, fit for a message.
    pub fn quote(&self, text: &str) -> String {
        let text = self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.hide(text));
        excerpt(&text.split_whitespace().take(300).collect::<Vec<_>>().join(" "), 300)
    }

    async fn exchange(
        &self,
        route: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>), Fault> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{route}", self.base.path().trim_end_matches('/')));
        let mut request = match body {
            Some(body) => self
                .client
                .post(url)
                .header(CONTENT_TYPE, "application/json")
                .body(body.to_string()),
            None => self.client.get(url),
        };
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, key.header.clone());
        }
        let broke = |error: reqwest::Error| {
            let fault = if error.is_connect() { Fault::passing } else { Fault::broken };
            let (what, cause) = transport::breakdown(error);
            fault(format!("{what} ({})", self.quote(&cause)))
        };
        let mut response = request.send().await.map_err(broke)?;
        let body = transport::read_body(&mut response, MAX_ANSWER_MIB << 20).await;
        let Some(bytes) = body.map_err(broke)? else {
            let why = format!("answers with more than {MAX_ANSWER_MIB} MiB");
            return Err(Fault::Lasting { why, status: None });
        };
        Ok((response.status(), std::mem::take(response.headers_mut()), bytes))
    }

    fn fault(&self, status: StatusCode, headers: &HeaderMap, answer: &Value) -> Fault {
        let complaint = Complaint::read(status, answer);
        let why = match self.quote(&complaint.message) {
            // Servers repeat parts of a key that they refuse.
            said if said.is_empty() || status == 401 => format!("answers {status}"),
            said => format!("answers {status} ({said})"),
        };
        let remedy = match (status.as_u16(), &self.key) {
            (408 | 409 | 425 | 429 | 500.., _) => {
                let pause = retry_after(headers, Timestamp::now());
                let is_error = status.is_server_error() && status != 504 && pause.is_none();
                let cause = if is_error { Cause::Error } else { Cause::Load };
                return Fault::Passing { why, status: Some(status), pause, cause };
            }
            (400 | 413 | 422, _) => return Fault::Objection { why, complaint },
            (401..=403, Some(key)) => format!("check the key in {}", key.variable),
            (401..=403, None) => "set `key_env` to the environment variable with its key".into(),
            (300..400, _) => "redirects are not followed, so set `url` to where it leads".into(),
            _ => "check the model's name, and `url`, which as a rule ends in /v1".into(),
        };
        Fault::Lasting { why: format!("{why}; {remedy}"), status: Some(status) }
    }
}

/// A date counts from the server's own clock where it gives that, since ours may differ.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name: &str| DateTimeParser::new().parse_timestamp(text(name)?).ok();
    let seconds = match text("retry-after")?.parse::<f64>() {
        Ok(seconds) => seconds,
        Err(_) => date("retry-after")?.duration_since(date("date").unwrap_or(now)).as_secs_f64(),
    };
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_RETRY_AFTER.as_secs_f64())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_bounded() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        for (written, seconds) in [
            ("2", Some(2.0)),
            ("0.5", Some(0.5)),
            ("Wed, 21 Oct 2015 07:28:30 GMT", Some(30.0)),
            ("Tue, 20 Oct 2015 07:28:30 GMT", Some(0.0)),
            ("1e99", Some(120.0)),
            ("NaN", None),
            ("soon", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("retry-after", written.parse().unwrap());
            assert_eq!(retry_after(&headers, now).map(|it| it.as_secs_f64()), seconds, "{written}");
        }
    }
}
