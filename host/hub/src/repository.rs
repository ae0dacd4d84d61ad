//! What models and data sets share: a file comes from the cache, or else from the hub.

use std::sync::OnceLock;

use anyhow::{Result, anyhow, bail, ensure};
use roundpen_core::{Outage, text};
use roundpen_download::{DownloadError, with_retries};

use crate::api::{Api, FileInfo, error_code, has_status, header};
use crate::cache::{Cached, RepoCache, is_inside};
use crate::settings::{access_advice, is_offline};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Model,
    DataSet,
}

pub(crate) struct Repository {
    pub name: String,
    pub cache: RepoCache,
    kind: Kind,
    /// Not made for a run from the cache, which must work on a machine without certificates.
    api: OnceLock<Api>,
}

/// Whether `name` could be on the hub, as opposed to a path.
pub fn is_hub_name(name: &str) -> bool {
    let valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').map_or(valid(name), |(owner, rest)| valid(owner) && valid(rest))
}

/// Whether a repository or revision seems not to exist. The hub answers alike for a private one.
pub(crate) fn is_hidden(error: &DownloadError) -> bool {
    has_status(error, &[401, 403, 404]) && error_code(error) != Some("GatedRepo")
}

/// As in `huggingface_hub`, the cache stands in for the hub unless the revision or file is gone.
pub(crate) fn allows_cache(error: &DownloadError) -> bool {
    !matches!(error_code(error), Some("RevisionNotFound" | "EntryNotFound"))
}

/// Retries `request`, unless the cache can stand in for it.
pub(crate) fn ask<T>(
    name: &str,
    is_cached: bool,
    mut request: impl FnMut() -> Result<T, DownloadError>,
) -> Result<T, DownloadError> {
    if is_cached { request() } else { with_retries(name, request) }
}

impl Repository {
    pub fn new(kind: Kind, name: &str) -> Self {
        let folder = match kind {
            Kind::Model => "models",
            Kind::DataSet => "datasets",
        };
        Self { name: name.into(), cache: RepoCache::new(folder, name), kind, api: OnceLock::new() }
    }

    pub fn api(&self) -> Result<&Api> {
        if let Some(api) = self.api.get() {
            return Ok(api);
        }
        let api = Api::new()?;
        Ok(self.api.get_or_init(|| api))
    }

    /// Asks the hub about a file. The inner error is the hub's.
    pub fn file_info(
        &self,
        revision: &str,
        file: &str,
        is_cached: bool,
    ) -> Result<Result<FileInfo, DownloadError>> {
        let prefix = match self.kind {
            Kind::Model => "",
            Kind::DataSet => "datasets/",
        };
        let api = self.api()?;
        let url = api.url(&format!("{prefix}{}/resolve", self.name), revision, file);
        Ok(ask(file, is_cached, || api.file_info(&url)))
    }

    /// Makes sure that a file is intact in the commit's snapshot. False if the commit lacks it.
    pub fn fetch(&self, commit: &str, file: &str) -> Result<bool> {
        let name = &self.name;
        ensure!(is_inside(file), "`{file}` is not a path inside `{name}`");
        match self.cache.look_up(commit, file) {
            Cached::Intact => return Ok(true),
            Cached::Absent => return Ok(false),
            Cached::Unknown if is_offline() => {
                bail!("{file} of `{name}` is not in the cache; run once without HF_HUB_OFFLINE")
            }
            Cached::Damaged if is_offline() => {
                bail!("{file} of `{name}` is damaged in the cache; run once without HF_HUB_OFFLINE")
            }
            Cached::Damaged => tracing::warn!(
                "{file} of `{name}` is damaged or edited in the cache, so it is downloaded again"
            ),
            Cached::Unknown => {}
        }
        match self.file_info(commit, file, false)? {
            Ok(info) => self.download(commit, file, &info).map(|()| true),
            Err(error) if self.note_absence(commit, file, &error) => Ok(false),
            Err(error) => Err(self.explain(file, error)),
        }
    }

    pub fn download(&self, commit: &str, file: &str, info: &FileInfo) -> Result<()> {
        let api = self.api()?;
        let done = self.cache.insert((commit, file), &info.etag, |to| api.download(file, info, to));
        done.map_err(|error| self.explain(file, error))
    }

    /// Whether `error` says that the commit lacks the file. A mirror's bare 404 is believed, but not
    /// recorded, since transformers would trust that record for good.
    pub fn note_absence(&self, commit: &str, file: &str, error: &DownloadError) -> bool {
        let is_certain = error_code(error) == Some("EntryNotFound");
        if is_certain {
            self.cache.set_absent(commit, file);
        }
        is_certain || (has_status(error, &[404]) && error_code(error).is_none())
    }

    pub fn warn_of_cache(&self, error: &DownloadError) {
        tracing::warn!("the hub fails ({error}), so `{}` is read from the cache", self.name);
    }

    /// The error for a user, with its remedy. All but a refusal of access is an outage.
    pub fn explain(&self, what: &str, error: DownloadError) -> anyhow::Error {
        let name = &self.name;
        let remedy = match &error {
            DownloadError::Refused { status, headers } if has_status(&error, &[401, 403]) => {
                let said = header(headers, "x-error-message").map(|it| text::excerpt(it, 300));
                let said = said.map(|said| format!(": {said}")).unwrap_or_default();
                let terms = match error_code(&error) {
                    Some("GatedRepo") => "it is gated, so accept the terms on its page, and ",
                    _ => "",
                };
                let advice = access_advice();
                return anyhow!(
                    "the hub refuses {what} of `{name}` ({status}{said}); {terms}{advice}"
                );
            }
            DownloadError::Disk(_) => format!(
                "check that {} can be written and has room, or set HF_HUB_CACHE",
                self.cache.folder.display()
            ),
            _ => {
                "check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to use the cache".into()
            }
        };
        Outage(format!("cannot download {what} of `{name}` ({error}); {remedy}")).into()
    }
}
