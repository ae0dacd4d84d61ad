//! What a run file says about a server.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use roundpen_core::config::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where a model is served, and how it is asked.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ServerConfig {
    /// What comes before `/chat/completions`.
    pub url: String,
    /// The server's name for the model. Without it, the server must have only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The environment variable that holds the key. Without it, no key is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_env: Option<String>,
    /// The most calls at a time.
    #[serde(default = "concurrency")]
    pub concurrency: NonZeroUsize,
    /// For one request. Time in the queue does not count.
    #[serde(default = "timeout")]
    pub timeout: Time,
    /// How often a request that failed is sent again.
    #[serde(default = "retries")]
    pub retries: u32,
    /// Further fields of each request.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub body: Map<String, Value>,
}

fn concurrency() -> NonZeroUsize {
    const { NonZeroUsize::new(16).unwrap() }
}

fn timeout() -> Time {
    Time(Duration::from_secs(300))
}

fn retries() -> u32 {
    4
}

impl ServerConfig {
    /// The defaults for the server at `url`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            model: None,
            key_env: None,
            concurrency: concurrency(),
            timeout: timeout(),
            retries: retries(),
            body: Map::new(),
        }
    }

    /// The URL that routes are appended to. No error repeats it, since it may hold a secret.
    pub(crate) fn base(&self) -> Result<Url> {
        const REMEDY: &str =
            "put the key in an environment variable, and give that variable's name as `key_env`";
        let url = Url::parse(self.url.trim()).ok();
        let mut url = url
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("`url` must be one HTTP or HTTPS address such as http://localhost:8000/v1")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "`url` holds credentials, which would be saved with the run; {REMEDY}"
        );
        ensure!(
            url.query_pairs().all(|(name, _)| name == "api-version") && url.fragment().is_none(),
            "`url` may have no query but `api-version`, since it is saved with the run; {REMEDY}"
        );
        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix("/chat/completions").or(path.strip_suffix("/completions"));
        let path = match (path, url.path().trim_end_matches('/')) {
            (None, "") => "/v1".to_owned(),
            (Some(path), _) | (None, path) => path.to_owned(),
        };
        url.set_path(&path);
        Ok(url)
    }

    pub(crate) fn check_ranges(&self) -> Result<()> {
        ensure!(!self.timeout.0.is_zero(), "`timeout` must be above 0, such as \"300s\"");
        for field in self.body.keys() {
            let remedy = match field.as_str() {
                "max_tokens" | "max_completion_tokens" => "set `max_new_tokens`",
                "temperature" => "set `temperature` outside of `body`",
                "model" => "name the model beside `url`",
                "messages" | "prompt" | "tools" | "stream" | "n" => "remove it",
                _ => continue,
            };
            bail!("`body.{field}` is for roundpen to fill; {remedy}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_way_to_write_a_url_gives_its_base() {
        for (written, base) in [
            ("http://localhost:8000", "http://localhost:8000/v1"),
            ("http://localhost:8000/v1/", "http://localhost:8000/v1"),
            ("http://localhost/v1/chat/completions", "http://localhost/v1"),
            ("http://localhost/chat/completions", "http://localhost/"),
            ("https://localhost/a/b?api-version=1", "https://localhost/a/b?api-version=1"),
        ] {
            assert_eq!(ServerConfig::new(written).base().unwrap().as_str(), base);
        }
    }

    #[test]
    fn no_error_repeats_a_secret() {
        for url in [
            "http://me:hunter2@localhost/v1",
            "http://hunter2@localhost/v1",
            "http://localhost/v1?api-version=1&key=hunter2",
            "http://localhost/v1#hunter2",
            "me:hunter2@localhost",
            "hunter2",
        ] {
            let error = ServerConfig::new(url).base().unwrap_err();
            assert!(!format!("{error:#}").contains("hunter2"), "{error:#}");
        }
    }
}
