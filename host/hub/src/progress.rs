//! Logs each tenth of a large download.

use std::sync::atomic::{AtomicU64, Ordering};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};

pub(crate) struct DownloadProgress {
    file: String,
    tenths: AtomicU64,
}

impl DownloadProgress {
    pub fn new(file: &str) -> Self {
        Self { file: file.into(), tenths: AtomicU64::new(0) }
    }
}

impl ProgressHandler for DownloadProgress {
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
