//! One repository's folder in the cache, with the layout and the locks of `huggingface_hub`.
//!
//! `blobs/ETAG` holds a file, `snapshots/COMMIT/PATH` links to it, `refs/REVISION` names a commit,
//! and `.no_exist/COMMIT/PATH` marks a file that the commit lacks. `.roundpen/` is our own.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use roundpen_download::{Digest, DownloadError};

use crate::api::is_commit;
use crate::settings;

/// A larger blob is only hashed if the result can be recorded.
const SMALL_BLOB: u64 = 64 << 20;

pub(crate) struct RepoCache {
    pub folder: PathBuf,
    locks: PathBuf,
}

#[derive(PartialEq)]
pub(crate) enum Cached {
    Intact,
    Damaged,
    /// The commit has no such file.
    Absent,
    Unknown,
}

impl RepoCache {
    /// `kind` is `models` or `datasets`.
    pub fn new(kind: &str, name: &str) -> Self {
        let (root, name) =
            (settings::cache_folder(), format!("{kind}--{}", name.replace('/', "--")));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    /// The commit that `revision` last resolved to.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let recorded = || fs::read_to_string(self.folder.join("refs").join(revision)).ok();
        let commit = if is_commit(revision) { revision.into() } else { recorded()? };
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn set_commit(&self, revision: &str, commit: &str) {
        if self.commit(revision).is_none_or(|known| known != commit) {
            record(&self.folder.join("refs").join(revision), commit.as_bytes());
        }
    }

    pub fn set_absent(&self, commit: &str, file: &str) {
        record(&self.absence(commit, file), b"");
    }

    pub fn look_up(&self, commit: &str, file: &str) -> Cached {
        let path = self.snapshot(commit).join(file);
        if !path.is_file() {
            return if self.absence(commit, file).exists() {
                Cached::Absent
            } else {
                Cached::Unknown
            };
        }
        // A plain file, as in a cache that was copied, has no digest to be checked against.
        let target = fs::read_link(&path).unwrap_or_default();
        let etag = target.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let blob = self.blob(etag);
        if !blob.is_file() || self.is_verified(etag) {
            return Cached::Intact;
        }
        // Of the ranks that start together, one hashes the blob.
        let _lock = self.lock(etag, file);
        if self.is_intact(etag) { Cached::Intact } else { Cached::Damaged }
    }

    /// Adds a file to a snapshot. Unless its blob is intact, `download` must complete and verify
    /// the partial file that it is given.
    pub fn insert(
        &self,
        (commit, file): (&str, &str),
        etag: &str,
        download: impl FnOnce(&File) -> Result<(), DownloadError>,
    ) -> Result<(), DownloadError> {
        let _lock = self.lock(etag, file);
        let blob = self.blob(etag);
        if !self.is_intact(etag) {
            let path = blob.with_added_extension("incomplete");
            let partial = open(&path)?;
            download(&partial)?;
            partial.sync_all()?;
            self.keep_damaged(etag, file);
            // Where locks do not reach other machines, one of those may have moved it first.
            fs::rename(&path, &blob).or_else(|error| blob.is_file().then_some(()).ok_or(error))?;
            self.set_verified(etag);
        }
        let link = self.snapshot(commit).join(file);
        let target =
            PathBuf::from(format!("{}blobs/{etag}", "../".repeat(1 + file.split('/').count())));
        let is_linked = || fs::read_link(&link).is_ok_and(|found| found == target);
        if !is_linked() {
            create_parent(&link)?;
            let _ = fs::remove_file(&link);
            symlink(&target, &link).or_else(|error| is_linked().then_some(()).ok_or(error))?;
        }
        Ok(())
    }

    /// Hashes a blob once, and again only when its size or time has changed.
    fn is_intact(&self, etag: &str) -> bool {
        let Ok(blob) = File::open(self.blob(etag)) else { return false };
        let Some(digest) = Digest::parse(etag).filter(|_| !self.is_verified(etag)) else {
            return true;
        };
        let is_large = blob.metadata().is_ok_and(|about| about.len() > SMALL_BLOB);
        if is_large && open(&self.stamp(etag)).is_err() {
            return true;
        }
        digest.check(&blob).inspect(|()| self.set_verified(etag)).is_ok()
    }

    fn is_verified(&self, etag: &str) -> bool {
        fs::read_to_string(self.stamp(etag)).is_ok_and(|it| Some(it) == self.size_and_time(etag))
    }

    fn set_verified(&self, etag: &str) {
        record(&self.stamp(etag), self.size_and_time(etag).unwrap_or_default().as_bytes());
    }

    fn size_and_time(&self, etag: &str) -> Option<String> {
        let about = self.blob(etag).metadata().ok()?;
        Some(format!("{} {}.{:09}", about.len(), about.mtime(), about.mtime_nsec()))
    }

    /// The difference may be an edit by the user, which must not be lost.
    fn keep_damaged(&self, etag: &str, file: &str) {
        let (blob, kept) = (self.blob(etag), self.folder.join(".roundpen/damaged").join(etag));
        if blob.metadata().is_ok_and(|about| about.len() <= SMALL_BLOB)
            && create_parent(&kept).and_then(|_| fs::copy(&blob, &kept)).is_ok()
        {
            tracing::info!("the earlier {file} is kept as {}", kept.display());
        }
    }

    /// Waits for as long as another process holds the blob. `None` on a file system that is
    /// read-only or has no locks.
    fn lock(&self, etag: &str, name: &str) -> Option<File> {
        let path = self.locks.join(format!("{etag}.lock"));
        loop {
            let file = open(&path).or_else(|_| File::open(&path)).ok()?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                tracing::info!("waiting for another process, which is fetching {name}");
            }
            file.lock().ok()?;
            // Some versions of Python's `filelock` delete the file as they release it.
            if file.metadata().ok()?.nlink() > 0 {
                return Some(file);
            }
        }
    }

    fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    fn stamp(&self, etag: &str) -> PathBuf {
        self.folder.join(".roundpen/verified").join(etag)
    }

    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }
}

/// Writes a small file whole or not at all. A cache that cannot be written only costs time.
pub(crate) fn record(path: &Path, bytes: &[u8]) {
    let write = || -> io::Result<()> {
        // As for any new file, the umask decides whether other users of the cache can read it.
        let usual = fs::Permissions::from_mode(0o666);
        let mut file =
            tempfile::Builder::new().permissions(usual).tempfile_in(create_parent(path)?)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    if let Err(error) = write() {
        tracing::debug!("cannot write {}: {error}", path.display());
    }
}

/// Whether `path` stays below the folder that it is joined to.
pub(crate) fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

fn open(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map(|()| folder)
}
