//! Fetches a model's files from the Hugging Face hub into its usual cache.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError};
use roundpen_core::Outage;

/// One commit of a model, as far as it is in the cache.
pub(crate) struct Snapshot {
    client: HFClientSync,
    name: String,
    pub commit: String,
    pub folder: PathBuf,
}

/// Whether `name` could be a model on the hub, as opposed to a path.
pub(crate) fn is_hub_name(name: &str) -> bool {
    let valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').map_or(valid(name), |(owner, model)| valid(owner) && valid(model))
}

impl Snapshot {
    /// Fetches `config.json`, which settles the commit that all other files come from.
    pub fn open(name: &str, revision: Option<&str>) -> Result<Self> {
        let client = HFClient::builder()
            .retry_max_attempts(3)
            .build_sync()
            .context("cannot set up the hub's client; check HF_ENDPOINT")?;
        let mut snapshot = Self {
            client,
            name: name.into(),
            commit: revision.unwrap_or("main").into(),
            folder: PathBuf::new(),
        };
        let config = match snapshot.download("config.json") {
            Ok(path) => path,
            Err(HFError::LocalEntryNotFound { .. }) => bail!(
                "the model `{name}` is neither a folder nor in the cache at revision `{}`; unset HF_HUB_OFFLINE",
                snapshot.commit
            ),
            Err(error) if is_absence(&error) => bail!(
                "the model `{name}` is neither a folder nor on the hub at revision `{}`; check `model.name`, \
                 and set HF_TOKEN if it is gated or private",
                snapshot.commit
            ),
            Err(error) => return Err(snapshot.outage("config.json", error)),
        };
        snapshot.folder = config.parent().map(Path::to_owned).unwrap_or_default();
        snapshot.commit = snapshot.folder.file_name().unwrap_or_default().display().to_string();
        Ok(snapshot)
    }

    /// Brings a file into the folder, if the model has it.
    pub fn fetch(&self, file: &str) -> Result<()> {
        match self.download(file) {
            Err(error) if !is_absence(&error) => Err(self.outage(file, error)),
            _ => Ok(()),
        }
    }

    fn download(&self, file: &str) -> Result<PathBuf, HFError> {
        let offline = std::env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        let (owner, model) = hf_hub::split_id(&self.name);
        let report = Report { file: file.into(), tenths: AtomicU64::new(0) };
        let repository = self.client.model(owner, model);
        repository
            .download_file()
            .filename(file)
            .revision(&self.commit)
            .local_files_only(offline)
            .progress(report)
            .send()
    }

    fn outage(&self, file: &str, error: HFError) -> anyhow::Error {
        let cause = anyhow!(error).root_cause().to_string();
        Outage(format!(
            "cannot download {file} of `{}` ({cause}); check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to use the cache",
            self.name
        ))
        .into()
    }
}

/// The hub answers for a private model as for one that does not exist.
fn is_absence(error: &HFError) -> bool {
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

/// Logs each tenth of a large download.
struct Report {
    file: String,
    tenths: AtomicU64,
}

impl ProgressHandler for Report {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, total) = match event {
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (*bytes_completed, *total_bytes),
            ProgressEvent::Download(DownloadEvent::Progress { files }) if files.len() == 1 => {
                (files[0].bytes_completed, files[0].total_bytes)
            }
            _ => return,
        };
        let tenths = done * 10 / total.max(1);
        if total > 20_000_000 && self.tenths.fetch_max(tenths + 1, Ordering::Relaxed) <= tenths {
            tracing::info!(
                "downloading {}: {}% of {} MB",
                self.file,
                tenths * 10,
                total / 1_000_000
            );
        }
    }
}
