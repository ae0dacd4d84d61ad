//! The checkpoints of a run: which is the last good one, which the best, and which are kept.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::checkpoint::{Checkpoint, Damaged, Saved, sync_names};
use crate::scoring::{MIN_COVERAGE, ScoringSetup, coverage};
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
    /// Only the scores under one are compared.
    setups: Vec<ScoringSetup>,
    /// A checkpoint that nothing has been sampled from yet, and that so replaces no other.
    untried: Option<u64>,
}

impl Shelf {
    pub fn new(run: &Path, keep: usize, best_by: String, setups: Vec<ScoringSetup>) -> Self {
        let (scores, hopefuls) = Default::default();
        Self { run: run.into(), keep, best_by, scores, hopefuls, setups, untried: None }
    }

    /// Takes note of a line of metrics, and tells whether it beats all checkpoints.
    pub fn note(&mut self, step: u64, metrics: &Metrics) -> bool {
        let covered =
            coverage(metrics, if self.best_by.starts_with("eval/") { "eval/" } else { "" });
        let score = metrics.get(&self.best_by).and_then(|it| it.as_f64());
        let Some(score) = score.filter(|_| covered >= MIN_COVERAGE) else { return false };
        // The episodes that an outage has taken might have been the worst.
        let worst = self.scores.values().copied().fold(score.min(0.0), f64::min);
        let score = covered * score + (1.0 - covered) * worst;
        let step = metrics.get("eval/step").and_then(|it| it.as_u64()).unwrap_or(step);
        let is_best =
            self.bests().get(self.setup(step)).is_none_or(|best| score > self.scores[best]);
        self.scores.insert(step, score);
        is_best
    }

    /// Until the next [`Self::tidy`] after [`Self::note_sampling`], this step's checkpoint replaces no other.
    pub fn await_sampling(&mut self, step: u64) {
        self.untried = Some(step);
    }

    /// Tells whether a checkpoint has waited for this.
    pub fn note_sampling(&mut self) -> bool {
        self.untried.take().is_some()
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
        let (bests, all) = (Vec::from_iter(self.bests().into_values()), steps(&self.run));
        let is_regular =
            |step: &&u64| !self.hopefuls.contains(step) && Some(**step) != self.untried;
        let regular: Vec<_> = all.iter().filter(is_regular).collect();
        let kept = if self.keep == 0 {
            &regular
        } else {
            &regular[regular.len().saturating_sub(self.keep)..]
        };
        let current = self.bests().get(self.setup(u64::MAX)).copied();
        self.mark("best", current.or(bests.iter().copied().max()));
        let is_spared =
            |step: &u64| bests.contains(step) || [spared, self.untried].contains(&Some(*step));
        let partial = self.run.join(PARTIAL);
        drop(fs::remove_dir_all(&partial));
        for step in all.iter().filter(|&step| !kept.contains(&step) && !is_spared(step)) {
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

    fn setup(&self, step: u64) -> &str {
        self.setups
            .iter()
            .rfind(|it| it.from_step <= step)
            .map_or("", |it| it.digest(&self.best_by))
    }

    /// The best checkpoint under each setup, and of equals the earliest.
    fn bests(&self) -> BTreeMap<&str, u64> {
        let mut bests = BTreeMap::new();
        let is_rated = |step: &u64| self.scores.contains_key(step) && Some(*step) != self.untried;
        for step in steps(&self.run).into_iter().filter(is_rated) {
            let best = bests.entry(self.setup(step)).or_insert(step);
            if self.scores[&step] > self.scores[best] {
                *best = step;
            }
        }
        bests
    }
}
