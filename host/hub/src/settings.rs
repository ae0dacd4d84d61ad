//! The environment variables of `huggingface_hub`, with its defaults.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;

pub(crate) struct Token {
    pub secret: String,
    /// The variable or file that holds it.
    pub source: String,
}

pub(crate) fn endpoint() -> Result<Url> {
    let written = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let url = Url::parse(&written).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.context("HF_ENDPOINT is not a URL; write it as https://host, or unset it")
}

pub(crate) fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

pub(crate) fn cache_folder() -> PathBuf {
    let named = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    named.unwrap_or_else(|| home().join("hub"))
}

/// The seconds in the variable `name`.
pub(crate) fn timeout(name: &str) -> Duration {
    let seconds = variable(name).and_then(|it| it.trim().parse::<u32>().ok()).filter(|&it| it > 0);
    Duration::from_secs(seconds.unwrap_or(10).into())
}

pub(crate) fn token() -> Option<Token> {
    let token = |secret: String, source: String| {
        Some(Token { secret: secret.trim().into(), source }).filter(|it| !it.secret.is_empty())
    };
    let named = |name: &str| token(variable(name)?, name.into());
    let stored = || {
        let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
        token(std::fs::read_to_string(&file).ok()?, file.display().to_string())
    };
    let found = named("HF_TOKEN").or_else(|| named("HUGGING_FACE_HUB_TOKEN")).or_else(stored);
    found.filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

/// What to do about a repository that the hub hides or refuses.
pub fn access_advice() -> String {
    match token() {
        Some(Token { source, .. }) => {
            format!("check that the token in {source} is valid and may read it")
        }
        None => "set HF_TOKEN to a token that may read it".into(),
    }
}

fn home() -> PathBuf {
    let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| user_home().join(".cache"));
    path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(std::env::temp_dir)
}

fn path(name: &str) -> Option<PathBuf> {
    let written = std::env::var_os(name).filter(|it| !it.is_empty())?;
    let path = Path::new(&written);
    Some(path.strip_prefix("~").map_or_else(|_| path.into(), |rest| user_home().join(rest)))
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
