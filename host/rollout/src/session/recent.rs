//! A cache of validated tasks. A group's episodes arrive one by one, and need only one validation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use roundpen_core::{Locked, Task};

/// The cache is cleared when it grows past this.
const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_ENTRY: usize = 256;

#[derive(Default)]
pub(crate) struct RecentTasks(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    tasks: HashMap<(String, u64), Arc<Task>>,
    bytes: usize,
}

impl RecentTasks {
    pub fn get(&self, split: &str, index: u64) -> Option<Arc<Task>> {
        self.0.locked().tasks.get(&(split.into(), index)).cloned()
    }

    /// Keeps a task that has passed its check.
    pub fn put(&self, split: &str, index: u64, task: &Arc<Task>) {
        let mut entries = self.0.locked();
        if entries.bytes > MAX_BYTES {
            *entries = Entries::default();
        }
        entries.bytes += task.row.get().len() + BYTES_PER_ENTRY;
        entries.tasks.insert((split.into(), index), task.clone());
    }
}
