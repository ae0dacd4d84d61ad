//! The settings of one server.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use roundpen_core::config::ServerSettings;
use serde_json::{Value, json};

/// Where a model is served, and how its client behaves.
#[derive(Clone, Debug, Default)]
pub struct ServerConfig {
    /// What comes before `/chat/completions`.
    pub url: String,
    /// The server's name for the model. Without it, the server must have only one.
    pub model: Option<String>,
    /// The methods below fill in its defaults.
    pub settings: ServerSettings,
}

impl ServerConfig {
    /// The server of a table in which `url` is optional. Without a `url`, its settings are an error.
    pub fn from_table(
        url: Option<&str>,
        model: Option<&str>,
        settings: ServerSettings,
    ) -> Result<Option<Self>> {
        if let (None, Value::Object(keys)) = (url, json!(settings))
            && let Some((key, _)) = keys.iter().find(|(_, value)| !value.is_null())
        {
            bail!("`{key}` is for a server; set `url`, or remove it");
        }
        let model = model.filter(|name| !name.is_empty()).map(String::from);
        Ok(url.map(|url| Self { url: url.into(), model, settings }))
    }

    /// The most requests at a time.
    pub fn concurrency(&self) -> usize {
        self.settings.concurrency.map_or(16, NonZeroUsize::get)
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.settings.timeout.map_or(Duration::from_secs(300), |time| time.0)
    }

    pub(crate) fn retries(&self) -> u32 {
        self.settings.retries.unwrap_or(4)
    }

    /// The fields that `body` adds to each request.
    pub(crate) fn extra_body(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.settings.body.iter().flatten()
    }

    /// The base URL of all routes. Errors never quote it, since it may hold a secret.
    pub(crate) fn base(&self) -> Result<Url> {
        const REMEDY: &str =
            "put the key in an environment variable, and give that variable's name as `key_env`";
        let mut url = crate::transport::parse_http_url(&self.url)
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
        ensure!(!self.timeout().is_zero(), "`timeout` must be above 0, such as \"300s\"");
        for (field, _) in self.extra_body() {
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

    fn base_of(url: &str) -> Result<Url> {
        ServerConfig { url: url.into(), ..ServerConfig::default() }.base()
    }

    #[test]
    fn each_usual_way_to_write_a_url_gives_its_base() {
        for (written, base) in [
            ("http://localhost:8000", "http://localhost:8000/v1"),
            ("http://localhost:8000/v1/", "http://localhost:8000/v1"),
            ("http://localhost/v1/chat/completions", "http://localhost/v1"),
            ("http://localhost/chat/completions", "http://localhost/"),
            ("https://localhost/a/b?api-version=1", "https://localhost/a/b?api-version=1"),
        ] {
            assert_eq!(base_of(written).unwrap().as_str(), base);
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
            let error = base_of(url).unwrap_err();
            assert!(!format!("{error:#}").contains("hunter2"), "{error:#}");
        }
    }
}
