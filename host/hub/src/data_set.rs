//! A data set on the hub.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hf_hub::{HFError, RepoTypeDataset};
use roundpen_core::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::repository::{Repository, is_hub_name, is_not_found, is_offline};

/// One commit of a data set.
pub struct DataSet {
    repository: Repository,
    info: RepoInfo,
}

/// The hub's metadata for a commit. It is cached for offline use.
#[derive(Deserialize, Serialize)]
struct RepoInfo {
    /// As the hub spells it.
    name: String,
    commit: String,
    files: Vec<String>,
    card: Value,
}

impl DataSet {
    /// Lists a revision's files. `None` means that it does not exist, or that we lack access.
    pub fn open(name: &str, revision: &str) -> Result<Option<Self>> {
        let mut repository = Repository::new(name)?;
        let cached = RepoInfo::read_cache(name, revision);
        let info = match cached {
            Some(cached) if is_offline() || cached.commit == revision => cached,
            None if is_offline() => bail!(
                "the data set `{name}` is not in the cache at revision `{revision}`; run once without HF_HUB_OFFLINE"
            ),
            cached => match (RepoInfo::fetch(&repository, revision), cached) {
                (Ok(info), _) => info.validated()?.write_cache(name, revision),
                (Err(error), _) if is_not_found(&error) => return Ok(None),
                (Err(_), Some(cached)) => {
                    tracing::warn!("the hub does not answer, so `{name}` is read from the cache");
                    cached
                }
                (Err(error), None) => return Err(repository.outage("the list of files", error)),
            },
        };
        repository.name.clone_from(&info.name);
        Ok(Some(Self { repository, info }))
    }

    /// The commit that the revision resolved to.
    pub fn commit(&self) -> &str {
        &self.info.commit
    }

    /// The paths of all its files.
    pub fn files(&self) -> &[String] {
        &self.info.files
    }

    /// The YAML header of its README, which may declare subsets and splits.
    pub fn card(&self) -> &Value {
        &self.info.card
    }

    /// Downloads one of its files into the cache.
    pub fn fetch(&self, file: &str) -> Result<PathBuf> {
        let name = &self.info.name;
        match self.repository.download(RepoTypeDataset, self.commit(), file) {
            Ok(path) => Ok(path),
            Err(HFError::LocalEntryNotFound { .. }) => {
                bail!("{file} of `{name}` is not in the cache; run once without HF_HUB_OFFLINE")
            }
            Err(error) if is_not_found(&error) => bail!(
                "the hub refuses {file} of `{name}`; if the data set is gated, accept its terms and set HF_TOKEN"
            ),
            Err(error) => Err(self.repository.outage(file, error)),
        }
    }
}

impl RepoInfo {
    fn fetch(repository: &Repository, revision: &str) -> Result<Self, HFError> {
        let (owner, name) = hf_hub::split_id(&repository.name);
        let info = repository.client.dataset(owner, name).info().revision(revision).send()?;
        Ok(Self {
            name: info.id,
            commit: info.sha.unwrap_or_default(),
            files: info.siblings.into_iter().flatten().map(|file| file.rfilename).collect(),
            card: info.card_data.unwrap_or_default(),
        })
    }

    /// The name, commit and files become paths in the cache, so they must not escape it.
    fn validated(self) -> Result<Self> {
        let inside = |file: &String| {
            Path::new(file).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let is_commit =
            !self.commit.is_empty() && self.commit.bytes().all(|c| c.is_ascii_hexdigit());
        ensure!(
            is_hub_name(&self.name) && is_commit && self.files.iter().all(inside),
            "the hub's list of files is malformed; check HF_ENDPOINT"
        );
        Ok(self)
    }

    fn path(name: &str, revision: &str) -> PathBuf {
        let folder = format!("datasets--{}/.roundpen", name.replace('/', "--"));
        hf_hub::resolve_cache_dir().join(folder).join(revision.replace('/', "--") + ".json")
    }

    fn read_cache(name: &str, revision: &str) -> Option<Self> {
        text::read_json(&Self::path(name, revision)).ok()
    }

    /// A cache that cannot be written only costs a request next time.
    fn write_cache(self, name: &str, revision: &str) -> Self {
        let write = |path: PathBuf| -> Result<()> {
            let folder = path.parent().context("the cache has no folder")?;
            std::fs::create_dir_all(folder)?;
            let partial = tempfile::NamedTempFile::new_in(folder)?;
            std::fs::write(&partial, serde_json::to_vec(&self)?)?;
            partial.persist(path)?;
            Ok(())
        };
        for revision in [revision, &self.commit] {
            if let Err(error) = write(Self::path(name, revision)) {
                tracing::debug!("cannot cache the list of files of `{name}`: {error:#}");
            }
        }
        self
    }
}
