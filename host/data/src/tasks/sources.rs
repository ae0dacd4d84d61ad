//! Takes tasks apart by their sources, holds some of each out, and puts them together again.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{EvalRows, Pick, Tasks};

impl Tasks {
    /// The source of a task, if its data has sources.
    pub fn source(&self, index: usize) -> Option<&str> {
        let (file, row) = self.row(index);
        file.labels.of(row)
    }

    /// The tasks of each source, in the order of the names.
    pub fn by_source(&self) -> Vec<(String, Self)> {
        let mut picks = BTreeMap::<&str, Vec<Pick>>::new();
        for index in 0..self.count() {
            if let Some(source) = self.source(index) {
                picks.entry(source).or_default().push(self.pick(index));
            }
        }
        picks.into_iter().map(|(name, picks)| (name.into(), self.only(picks))).collect()
    }

    /// All tasks of `parts`, if there are any. The first of each part come first, and then any
    /// number of first tasks has the parts in proportion.
    pub fn mixed(parts: &[Self]) -> Option<Self> {
        if parts.len() < 2 {
            return parts.first().cloned();
        }
        let (mut files, mut placed) = (Vec::new(), Vec::new());
        for part in parts {
            placed.extend((0..part.count()).map(|index| {
                let Pick { file, row } = part.pick(index);
                (index as f32 / part.count() as f32, Pick { file: file + files.len() as u32, row })
            }));
            files.extend(part.files.iter().cloned());
        }
        placed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let picks = placed.into_iter().map(|(_, pick)| pick).collect();
        Some(Self { files: files.into(), picks: Some(picks) })
    }

    /// Takes so many problems out of each named part. Gives what is left of each, and all that was
    /// taken. A problem that one part holds out is left in no other.
    pub fn hold_out(parts: &[(String, Self, usize)]) -> Result<(Vec<Self>, Option<Self>)> {
        let taken = parts.iter().filter(|(.., count)| *count > 0);
        let held: Vec<_> = taken.map(|(_, part, count)| part.least(*count)).collect();
        let Some(held) = Self::mixed(&held) else {
            return Ok((parts.iter().map(|(_, part, _)| part.clone()).collect(), None));
        };
        let mut problems = EvalRows::default();
        problems.add(&held, usize::MAX);
        let (mut rests, mut gone) = (Vec::new(), 0);
        for (name, part, count) in parts {
            let rest = part.without(&problems.find_in(part));
            ensure!(
                rest.count() > 0,
                "holding out {count} tasks leaves none of {name} to train on, since its {} rows pose {} different problems; lower `held_out`",
                part.count(),
                part.least(usize::MAX).count()
            );
            gone += part.count() - rest.count();
            rests.push(rest);
        }
        match gone - held.count() {
            0 => {}
            copies => tracing::warn!("{copies} rows repeat a held-out problem, and are left out"),
        }
        Ok((rests, Some(held)))
    }

    /// All but those at these indices. There may be none left.
    pub fn without(&self, indices: &HashSet<usize>) -> Self {
        let rest = (0..self.count()).filter(|index| !indices.contains(index));
        self.only(rest.map(|index| self.pick(index)).collect())
    }

    /// The problems with the least fingerprints: a choice that is random, but depends on no seed and
    /// no order of the rows.
    fn least(&self, count: usize) -> Self {
        let mut least = BTreeMap::new();
        for index in 0..self.count() {
            least.entry(self.fingerprint(index)).or_insert(self.pick(index));
            if least.len() > count {
                least.pop_last();
            }
        }
        self.only(least.into_values().collect())
    }

    fn only(&self, picks: Vec<Pick>) -> Self {
        Self { files: Arc::clone(&self.files), picks: Some(picks.into()) }
    }
}
