//! The tasks that sessions have lately begun. Those of a group come one by one, and need only one check.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use roundpen_core::Task;

/// Beyond this, all are forgotten.
const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_ENTRY: usize = 256;

#[derive(Default)]
pub(crate) struct RecentTasks(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    tasks: HashMap<(String, u64), Arc<Task>>,
    bytes: usize,
}

impl RecentTasks {
    pub fn get(&self, split: &str, index: u64) -> Option<Arc<Task>> {
        self.lock().tasks.get(&(split.into(), index)).cloned()
    }

    /// Keeps a task that has passed its check.
    pub fn put(&self, split: &str, index: u64, task: &Arc<Task>) {
        let mut kept = self.lock();
        if kept.bytes > MAX_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += task.row.get().len() + BYTES_PER_ENTRY;
        kept.tasks.insert((split.into(), index), task.clone());
    }

    fn lock(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
