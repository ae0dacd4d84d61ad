//! Splits tasks by source, holds some out, and interleaves sources.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{EvalRows, RowRef, Tasks};

impl Tasks {
    /// The source of a task, if its data has sources.
    pub fn source(&self, index: usize) -> Option<&str> {
        let (file, row) = self.row(index);
        file.labels.of(row)
    }

    /// The tasks of each source, in the order of the names.
    pub fn by_source(&self) -> Vec<(String, Self)> {
        let mut subset = BTreeMap::<&str, Vec<RowRef>>::new();
        for index in 0..self.count() {
            if let Some(source) = self.source(index) {
                subset.entry(source).or_default().push(self.row_ref(index));
            }
        }
        subset.into_iter().map(|(name, subset)| (name.into(), self.with_subset(subset))).collect()
    }

    /// Interleaves `parts`, starting with the first task of each, so that every prefix has them in
    /// proportion. `None` if there are no parts.
    pub fn mixed(parts: &[Self]) -> Option<Self> {
        if parts.len() < 2 {
            return parts.first().cloned();
        }
        let (mut stores, mut ranked) = (Vec::new(), Vec::new());
        for part in parts {
            ranked.extend((0..part.count()).map(|index| {
                let RowRef { file, row } = part.row_ref(index);
                (
                    index as f32 / part.count() as f32,
                    RowRef { file: file + stores.len() as u32, row },
                )
            }));
            stores.extend(part.stores.iter().cloned());
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let subset = ranked.into_iter().map(|(_, row_ref)| row_ref).collect();
        Some(Self { stores: stores.into(), subset: Some(subset) })
    }

    /// Holds out the given number of problems from each named part. Returns the remainder of each,
    /// and the held-out tasks. A problem held out of one part is removed from all.
    pub fn hold_out(parts: &[(String, Self, usize)]) -> Result<(Vec<Self>, Option<Self>)> {
        let taken = parts.iter().filter(|(.., count)| *count > 0);
        let held: Vec<_> = taken.map(|(_, part, count)| part.lowest_fingerprints(*count)).collect();
        let Some(held) = Self::mixed(&held) else {
            return Ok((parts.iter().map(|(_, part, _)| part.clone()).collect(), None));
        };
        let mut problems = EvalRows::default();
        problems.add(&held, usize::MAX);
        let (mut remainders, mut removed) = (Vec::new(), 0);
        for (name, part, count) in parts {
            let rest = part.without(&problems.find_in(part));
            ensure!(
                rest.count() > 0,
                "holding out {count} tasks leaves none of {name} to train on, since its {} rows have {} distinct problems; lower `held_out`",
                part.count(),
                part.lowest_fingerprints(usize::MAX).count()
            );
            removed += part.count() - rest.count();
            remainders.push(rest);
        }
        match removed - held.count() {
            0 => {}
            copies => tracing::warn!("{copies} rows repeat a held-out problem, and are left out"),
        }
        Ok((remainders, Some(held)))
    }

    /// All but those at these indices. There may be none left.
    pub fn without(&self, indices: &HashSet<usize>) -> Self {
        let rest = (0..self.count()).filter(|index| !indices.contains(index));
        self.with_subset(rest.map(|index| self.row_ref(index)).collect())
    }

    /// One task for each of the lowest fingerprints: a random sample that depends on neither a seed
    /// nor the order of the rows.
    fn lowest_fingerprints(&self, count: usize) -> Self {
        let mut lowest = BTreeMap::new();
        for index in 0..self.count() {
            lowest.entry(self.fingerprint(index)).or_insert(self.row_ref(index));
            if lowest.len() > count {
                lowest.pop_last();
            }
        }
        self.with_subset(lowest.into_values().collect())
    }

    fn with_subset(&self, subset: Vec<RowRef>) -> Self {
        Self { stores: Arc::clone(&self.stores), subset: Some(subset.into()) }
    }
}
