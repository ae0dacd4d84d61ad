//! A model on the hub.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};

use crate::api::is_commit;
use crate::cache::{Cached, is_inside};
use crate::repository::{Kind, Repository, allows_cache, is_hidden};
use crate::settings::{access_advice, is_offline};

const CONFIG: &str = "config.json";
const PARALLEL_DOWNLOADS: usize = 4;

/// One commit of a model, whose files are downloaded on demand.
pub struct Snapshot {
    repository: Repository,
    /// The commit that the revision resolved to.
    pub commit: String,
    /// Its folder in the cache.
    pub folder: PathBuf,
    /// Whether the hub has failed, so that only what is needed is worth asking for.
    has_failed: AtomicBool,
}

impl Snapshot {
    /// Downloads `config.json`, which pins the commit for all other files.
    pub fn open(name: &str, revision: Option<&str>) -> Result<Self> {
        let (repository, revision) =
            (Repository::new(Kind::Model, name), revision.unwrap_or("main"));
        ensure!(
            is_inside(revision),
            "`{revision}` is no branch, tag or commit; check `model.revision`"
        );
        let cache = &repository.cache;
        let cached = cache.commit(revision).filter(|it| cache.snapshot(it).join(CONFIG).is_file());
        let (commit, has_failed) = match cached {
            Some(commit) if is_offline() || is_commit(revision) => (commit, false),
            None if is_offline() => bail!(
                "the model `{name}` is neither a folder nor in the cache at revision `{revision}`; unset HF_HUB_OFFLINE"
            ),
            cached => match (repository.file_info(revision, CONFIG, cached.is_some())?, cached) {
                (Ok(info), _) => {
                    if cache.look_up(&info.commit, CONFIG) == Cached::Unknown {
                        repository.download(&info.commit, CONFIG, &info)?;
                    }
                    cache.set_commit(revision, &info.commit);
                    (info.commit, false)
                }
                (Err(error), Some(commit)) if allows_cache(&error) => {
                    repository.warn_of_cache(&error);
                    (commit, true)
                }
                (Err(error), _) if is_hidden(&error) => bail!(
                    "the model `{name}` is neither a folder nor on the hub at revision `{revision}`; \
                     check `model.name`, and if it is private, {}",
                    access_advice()
                ),
                (Err(error), _) => return Err(repository.explain(CONFIG, error)),
            },
        };
        repository.fetch(&commit, CONFIG)?;
        let folder = cache.snapshot(&commit);
        Ok(Self { repository, commit, folder, has_failed: has_failed.into() })
    }

    /// Makes sure that each of these files that the model has is intact in the folder.
    pub fn fetch(&self, files: &[&str]) -> Result<()> {
        let fetch = |file| self.repository.fetch(&self.commit, file).map(drop);
        files.chunks(PARALLEL_DOWNLOADS).try_for_each(|files| {
            std::thread::scope(|scope| {
                let threads: Vec<_> = files.iter().map(|it| scope.spawn(|| fetch(it))).collect();
                threads.into_iter().try_for_each(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })
        })
    }

    /// Like [`Self::fetch`], for files that the model may lack. Where the hub cannot be asked about
    /// one, it counts as absent if we are offline or the cached model `looks_whole`.
    pub fn fetch_optional(&self, files: &[&str], looks_whole: bool) -> Result<()> {
        let Self { repository, commit, has_failed, .. } = self;
        for &file in files {
            let is_unknown = repository.cache.look_up(commit, file) == Cached::Unknown;
            if !(is_unknown && (looks_whole || is_offline())) {
                repository.fetch(commit, file)?;
            } else if !(is_offline() || has_failed.load(Ordering::Relaxed)) {
                match repository.file_info(commit, file, true)? {
                    Ok(info) => repository.download(commit, file, &info)?,
                    Err(error) if repository.note_absence(commit, file, &error) => {}
                    Err(error) => {
                        repository.warn_of_cache(&error);
                        has_failed.store(true, Ordering::Relaxed);
                    }
                }
            }
        }
        Ok(())
    }
}
