//! All or some of the rows of a user's data, as tasks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use roundpen_core::Task;

use crate::task_file::TaskFile;
use crate::{DataConfig, Purpose};

/// Tasks by their index. Clones share them.
#[derive(Clone)]
pub struct Tasks {
    file: Arc<TaskFile>,
    /// The rows of the file that these are. Absent means all.
    picks: Option<Arc<[u32]>>,
}

impl Tasks {
    /// Reads all that a command-line argument names.
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(&mut DataConfig::of(path), Purpose::Any)
    }

    /// Reads and checks all rows, and reports those that are skipped. What is chosen on the hub is
    /// written to `config`.
    pub fn load(config: &mut DataConfig, purpose: Purpose) -> Result<Self> {
        Ok(Self { file: Arc::new(TaskFile::load(config, purpose)?), picks: None })
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.picks.as_ref().map_or(self.file.count(), |picks| picks.len())
    }

    /// A task's id is its row's `task_id` or `id`, else the row's number from 0.
    pub fn get(&self, index: usize) -> Result<Task> {
        Ok(self.file.get(self.row(index))?.1)
    }

    /// The index of the first task with this id.
    pub fn find(&self, id: &str) -> Option<usize> {
        (0..self.count()).find(|&index| self.get(index).is_ok_and(|task| task.id == id))
    }

    /// The file and line of a task, for messages.
    pub fn place(&self, index: usize) -> String {
        let found = self.file.get(self.row(index));
        found.map_or_else(|_| format!("task {index}"), |(place, _)| place.to_string())
    }

    /// Changes when a row does, or which of them these are.
    pub fn checksum(&self) -> u32 {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.file.checksum);
        for pick in self.picks.iter().flat_map(|picks| picks.iter()) {
            checksum.update(&pick.to_le_bytes());
        }
        checksum.finalize()
    }

    /// The indices of the longest rows.
    pub fn longest(&self, count: usize) -> Vec<usize> {
        let mut longest = BinaryHeap::new();
        for index in 0..self.count() {
            longest.push((Reverse(self.file.size(self.row(index))), index));
            if longest.len() > count {
                longest.pop();
            }
        }
        longest.into_iter().map(|(_, index)| index).collect()
    }

    /// The tasks to train on, and `count` others. Those are the problems with the least
    /// fingerprints, so the choice is random but depends on no seed and no order of the rows.
    pub fn hold_out(&self, count: usize) -> Result<(Self, Self)> {
        let mut held = BTreeMap::new();
        for index in 0..self.count() {
            held.entry(self.fingerprint(index)).or_insert(self.row(index) as u32);
            if held.len() > count {
                held.pop_last();
            }
        }
        let rest = (0..self.count()).filter(|&index| !held.contains_key(&self.fingerprint(index)));
        let rest: Arc<[u32]> = rest.map(|index| self.row(index) as u32).collect();
        ensure!(
            !rest.is_empty(),
            "holding out {count} tasks leaves none to train on, since the {} rows pose {} different problems; lower `held_out`",
            self.count(),
            held.len()
        );
        match self.count() - rest.len() - held.len() {
            0 => {}
            copies => tracing::warn!("{copies} rows repeat a held-out problem, and are left out"),
        }
        let only = |picks| Self { file: self.file.clone(), picks: Some(picks) };
        Ok((only(rest), only(held.into_values().collect())))
    }

    /// Each of the first `count` tasks whose problem is in `others` too, with the index that it has there.
    pub fn shared_with(&self, count: usize, others: &Self) -> Vec<(usize, usize)> {
        let own = 0..count.min(self.count());
        let mut found: HashMap<_, _> =
            own.clone().map(|index| (self.fingerprint(index), None)).collect();
        for other in 0..others.count() {
            if let Some(first) = found.get_mut(&others.fingerprint(other)) {
                first.get_or_insert(other);
            }
        }
        own.filter_map(|index| Some((index, found[&self.fingerprint(index)]?))).collect()
    }

    fn row(&self, index: usize) -> usize {
        self.picks.as_ref().map_or(index, |picks| picks[index] as usize)
    }

    fn fingerprint(&self, index: usize) -> u64 {
        self.file.fingerprints[self.row(index)]
    }
}
