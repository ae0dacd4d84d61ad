//! What validating each task has found. That may run a reference solution, and many completions
//! share a task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use roundpen_core::{Locked, Outcome, Task, blob};
use tokio::sync::OnceCell;

use crate::episode_error::EpisodeError;

/// Beyond this, all are forgotten.
const MAX_TASKS: usize = 1 << 16;

type Checked = Result<(), EpisodeError>;

#[derive(Default)]
pub(crate) struct CheckedTasks(Mutex<HashMap<String, Arc<OnceCell<Checked>>>>);

impl CheckedTasks {
    /// Awaits `validate` unless this row has had a verdict. A failure of ours is not one.
    pub async fn get_or(&self, task: &Task, validate: impl Future<Output = Checked>) -> Checked {
        let digest = blob::sha256([task.row.get().as_bytes()]);
        let cell = {
            let mut all = self.0.locked();
            if all.len() >= MAX_TASKS {
                all.clear();
            }
            all.entry(digest).or_default().clone()
        };
        let verdict = || async {
            match validate.await {
                Err(error) if error.outcome == Outcome::Failed => Err(error),
                verdict => Ok(verdict),
            }
        };
        cell.get_or_try_init(verdict).await?.clone()
    }
}
