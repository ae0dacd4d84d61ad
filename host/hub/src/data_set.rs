//! A data set on the hub.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use roundpen_core::text;
use roundpen_download::{DownloadError, with_retries};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Api, has_status, is_commit};
use crate::cache::{is_inside, record};
use crate::repository::{Kind, Repository, allows_cache, ask, is_hidden, is_hub_name};
use crate::settings::is_offline;

const LISTING: &str = "the list of files";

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
    /// Not so for the hub's `siblings`, which may be cut short.
    #[serde(default)]
    is_complete: bool,
    card: Value,
}

impl DataSet {
    /// Lists a revision's files. `None` means that it does not exist, or is private.
    pub fn open(name: &str, revision: &str) -> Result<Option<Self>> {
        let repository = Repository::new(Kind::DataSet, name);
        let path = |revision: &str| {
            repository.cache.folder.join(".roundpen").join(revision.replace('/', "--") + ".json")
        };
        let cached: Option<RepoInfo> = text::read_json(&path(revision)).ok();
        let info = match cached {
            Some(it) if is_offline() || (it.commit == revision && it.is_complete) => it,
            None if is_offline() => bail!(
                "the data set `{name}` is not in the cache at revision `{revision}`; run once without HF_HUB_OFFLINE"
            ),
            cached => {
                match (RepoInfo::fetch(repository.api()?, name, revision, cached.as_ref()), cached)
                {
                    (Ok(info), _) => {
                        ensure!(
                            info.is_valid(),
                            "the hub's list of files is malformed; check HF_ENDPOINT"
                        );
                        let json = serde_json::to_vec(&info)?;
                        record(&path(revision), &json);
                        record(&path(&info.commit), &json);
                        info
                    }
                    (Err(error), Some(cached)) if allows_cache(&error) => {
                        repository.warn_of_cache(&error);
                        cached
                    }
                    (Err(error), _) if is_hidden(&error) => return Ok(None),
                    (Err(error), _) => return Err(repository.explain(LISTING, error)),
                }
            }
        };
        let is_renamed = info.name != name;
        let repository =
            if is_renamed { Repository::new(Kind::DataSet, &info.name) } else { repository };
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
        let RepoInfo { name, commit, .. } = &self.info;
        ensure!(
            self.repository.fetch(commit, file)?,
            "the hub lists {file} of `{name}`, but does not have it; check HF_ENDPOINT"
        );
        Ok(self.repository.cache.snapshot(commit).join(file))
    }
}

impl RepoInfo {
    fn fetch(
        api: &Api,
        name: &str,
        revision: &str,
        cached: Option<&Self>,
    ) -> Result<Self, DownloadError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            id: Option<String>,
            sha: String,
            #[serde(default)]
            card_data: Value,
            siblings: Option<Vec<Sibling>>,
        }

        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }

        let url = api.url(&format!("api/datasets/{name}/revision"), revision, "");
        let (Answer { id, sha, card_data, siblings }, _) =
            ask(LISTING, cached.is_some(), || api.json(&url))?;
        let listed = match cached.filter(|it| it.commit == sha && it.is_complete) {
            Some(cached) => Ok(cached.files.clone()),
            None => list_files(api, name, &sha),
        };
        let (files, is_complete) = match (listed, siblings) {
            (Err(error), Some(siblings)) if has_status(&error, &[404]) => {
                tracing::warn!("this hub has no `/tree`, so its list of `{name}` may be cut short");
                (siblings.into_iter().map(|it| it.rfilename).collect(), false)
            }
            (listed, _) => (listed?, true),
        };
        let name = id.unwrap_or_else(|| name.into());
        Ok(Self { name, commit: sha, files, is_complete, card: card_data })
    }

    /// The name, commit and files become paths in the cache, so they must not escape it.
    fn is_valid(&self) -> bool {
        is_hub_name(&self.name)
            && is_commit(&self.commit)
            && self.files.iter().all(|it| is_inside(it))
    }
}

/// Reads every page of the commit's tree.
fn list_files(api: &Api, name: &str, commit: &str) -> Result<Vec<String>, DownloadError> {
    #[derive(Deserialize)]
    struct Entry {
        r#type: String,
        path: String,
    }

    let mut first = api.url(&format!("api/datasets/{name}/tree"), commit, "");
    first.set_query(Some("recursive=true"));
    let (mut files, mut seen, mut next) = (Vec::new(), HashSet::new(), Some(first));
    while let Some(url) = next {
        if !seen.insert(url.clone()) {
            return Err(DownloadError::transient("its pages have no end"));
        }
        let page: Vec<Entry>;
        (page, next) = with_retries(LISTING, || api.json(&url))?;
        files.extend(page.into_iter().filter(|it| it.r#type == "file").map(|it| it.path));
    }
    Ok(files)
}
