//! The hub client, shared by models and data sets.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use hf_hub::{HFClient, HFClientSync, HFError, RepoType};
use roundpen_core::Outage;

use crate::progress::DownloadProgress;

pub(crate) struct Repository {
    pub client: HFClientSync,
    pub name: String,
}

/// Whether `name` could be on the hub, as opposed to a path.
pub fn is_hub_name(name: &str) -> bool {
    let valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').map_or(valid(name), |(owner, rest)| valid(owner) && valid(rest))
}

pub(crate) fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
}

/// Includes refusals, since the hub treats a private repository like a missing one.
pub(crate) fn is_not_found(error: &HFError) -> bool {
    use HFError::{
        AuthRequired, EntryNotFound, Forbidden, LocalEntryNotFound, RepoNotFound, RevisionNotFound,
    };
    matches!(
        error,
        AuthRequired { .. }
            | EntryNotFound { .. }
            | Forbidden { .. }
            | LocalEntryNotFound { .. }
            | RepoNotFound { .. }
            | RevisionNotFound { .. }
    )
}

impl Repository {
    pub fn new(name: &str) -> Result<Self> {
        let client = HFClient::builder()
            .retry_max_attempts(3)
            .build_sync()
            .context("cannot set up the hub's client; check HF_ENDPOINT")?;
        Ok(Self { client, name: name.into() })
    }

    pub fn download(
        &self,
        kind: impl RepoType,
        revision: &str,
        file: &str,
    ) -> Result<PathBuf, HFError> {
        let (owner, name) = hf_hub::split_id(&self.name);
        self.client
            .repository(kind, owner, name)
            .download_file()
            .filename(file)
            .revision(revision)
            .local_files_only(is_offline())
            .progress(DownloadProgress::new(file))
            .send()
    }

    pub fn outage(&self, what: &str, error: HFError) -> anyhow::Error {
        let cause = anyhow!(error).root_cause().to_string();
        Outage(format!(
            "cannot download {what} of `{}` ({cause}); check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to use the cache",
            self.name
        ))
        .into()
    }
}
