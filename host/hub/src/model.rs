//! A model on the hub.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hf_hub::{HFError, RepoTypeModel};

use crate::repository::{Repository, is_not_found};

/// One commit of a model, whose files are downloaded on demand.
pub struct Snapshot {
    repository: Repository,
    /// The commit that the revision resolved to.
    pub commit: String,
    /// Its folder in the cache.
    pub folder: PathBuf,
}

impl Snapshot {
    /// Downloads `config.json`, which pins the commit for all other files.
    pub fn open(name: &str, revision: Option<&str>) -> Result<Self> {
        let (repository, revision) = (Repository::new(name)?, revision.unwrap_or("main"));
        let config = match repository.download(RepoTypeModel, revision, "config.json") {
            Ok(path) => path,
            Err(HFError::LocalEntryNotFound { .. }) => bail!(
                "the model `{name}` is neither a folder nor in the cache at revision `{revision}`; unset HF_HUB_OFFLINE"
            ),
            Err(error) if is_not_found(&error) => bail!(
                "the model `{name}` is neither a folder nor on the hub at revision `{revision}`; check `model.name`, \
                 and set HF_TOKEN if it is gated or private"
            ),
            Err(error) => return Err(repository.outage("config.json", error)),
        };
        let folder = config.parent().map(Path::to_owned).unwrap_or_default();
        let commit = folder.file_name().unwrap_or_default().display().to_string();
        Ok(Self { repository, commit, folder })
    }

    /// Downloads a file into the folder, if the model has it.
    pub fn fetch(&self, file: &str) -> Result<()> {
        match self.repository.download(RepoTypeModel, &self.commit, file) {
            Err(error) if !is_not_found(&error) => Err(self.repository.outage(file, error)),
            _ => Ok(()),
        }
    }
}
