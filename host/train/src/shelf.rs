//! The checkpoints of a run: which is the last good one, which the best, and which are kept.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::checkpoint::{Checkpoint, Damaged, Saved, sync_names};
use crate::{Metrics, Run};

pub(crate) const CHECKPOINTS: &str = "checkpoints";
/// A checkpoint has this name while it is written or removed, so one with its own is always whole.
const PARTIAL: &str = "checkpoints/.partial";

pub(crate) fn folder(run: &Path, step: u64) -> PathBuf {
    run.join(format!("{CHECKPOINTS}/step-{step}"))
}

/// The steps that have a checkpoint, in rising order.
pub(crate) fn steps(run: &Path) -> Vec<u64> {
    let names =
        run.join(CHECKPOINTS).read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    let mut steps: Vec<u64> =
        names.filter_map(|it| it.to_str()?.strip_prefix("step-")?.parse().ok()).collect();
    steps.retain(|&step| folder(run, step).exists());
    steps.sort_unstable();
    steps.dedup();
    steps
}

/// Passes over damaged checkpoints, unless there is no other.
pub(crate) fn last_good(run: &Path) -> Result<Option<Saved>> {
    let mut steps = steps(run);
    while let Some(step) = steps.pop() {
        match Saved::open(&folder(run, step)) {
            Err(error) if error.is::<Damaged>() && !steps.is_empty() => {
                tracing::warn!("{error:#}; the one before it is used");
            }
            Err(error) if error.is::<Damaged>() => anyhow::bail!(
                "{error:#}. No good one is left; restore it from a copy, or move {} away to start again",
                run.join(CHECKPOINTS).display()
            ),
            opened => return opened.map(Some),
        }
    }
    Ok(None)
}

pub(crate) struct Shelf {
    run: PathBuf,
    keep: usize,
    pub best_by: String,
    /// That metric, by the step whose model it measured.
    scores: BTreeMap<u64, f64>,
    /// The checkpoints that were saved only in case they are the best.
    hopefuls: Vec<u64>,
}

impl Shelf {
    pub fn new(run: &Path, keep: usize, best_by: String) -> Self {
        Self { run: run.into(), keep, best_by, scores: BTreeMap::new(), hopefuls: Vec::new() }
    }

    /// Takes note of a line of metrics, and tells whether it beats all checkpoints.
    pub fn note(&mut self, step: u64, metrics: &Metrics) -> bool {
        let Some(score) = metrics.get(&self.best_by).and_then(|it| it.as_f64()) else {
            return false;
        };
        let step = metrics.get("eval/step").and_then(|it| it.as_u64()).unwrap_or(step);
        let is_best = self.best().is_none_or(|best| score > self.scores[&best]);
        self.scores.insert(step, score);
        is_best
    }

    pub fn has_scores(&self) -> bool {
        !self.scores.is_empty()
    }

    /// Does nothing if that step is saved already. A `hopeful` one stays only while it is the best.
    pub fn save(&mut self, run: &Run, state: &Checkpoint, hopeful: bool) -> Result<PathBuf> {
        let step = state.progress.step;
        let (partial, whole) = (self.run.join(PARTIAL), folder(&self.run, step));
        let save = || -> Result<()> {
            drop(fs::remove_dir_all(&partial));
            fs::create_dir_all(&partial)?;
            state.write(run, &partial)?;
            fs::rename(&partial, &whole)?;
            sync_names(&self.run.join(CHECKPOINTS));
            Ok(())
        };
        if !whole.exists() {
            let saved = save().inspect_err(|_| drop(fs::remove_dir_all(&partial)));
            saved.with_context(|| format!("cannot save {}", whole.display()))?;
            self.hopefuls.push(step);
        }
        self.hopefuls.retain(|&other| other != step || hopeful);
        Ok(whole)
    }

    /// Removes the checkpoints that are not kept, apart from `spared`, and marks the best.
    pub fn tidy(&mut self, spared: Option<u64>) -> Result<()> {
        let (best, all) = (self.best(), steps(&self.run));
        let regular: Vec<_> = all.iter().filter(|step| !self.hopefuls.contains(step)).collect();
        let kept = if self.keep == 0 {
            &regular
        } else {
            &regular[regular.len().saturating_sub(self.keep)..]
        };
        self.mark("best", best);
        let partial = self.run.join(PARTIAL);
        drop(fs::remove_dir_all(&partial));
        for step in all
            .iter()
            .filter(|&step| !kept.contains(&step) && ![best, spared].contains(&Some(*step)))
        {
            let old = folder(&self.run, *step);
            let removed = fs::rename(&old, &partial).and_then(|()| fs::remove_dir_all(&partial));
            removed.with_context(|| format!("cannot remove {}", old.display()))?;
        }
        Ok(())
    }

    /// Points the link `name` in the run's folder at a checkpoint. Some file systems have no links.
    pub fn mark(&self, name: &str, step: Option<u64>) {
        let link = self.run.join(name);
        drop(fs::remove_file(&link));
        drop(step.map(|step| std::os::unix::fs::symlink(folder(Path::new(""), step), link)));
    }

    /// Of equals, the earliest.
    fn best(&self) -> Option<u64> {
        let scored =
            steps(&self.run).into_iter().filter_map(|it| Some((it, *self.scores.get(&it)?)));
        scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(step, _)| step)
    }
}
