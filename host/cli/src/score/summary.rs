//! The progress bar of `score`, and its final summary.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use roundpen_core::text::excerpt;
use roundpen_core::{Outcome, PassCounts};
use serde_json::Value;

use super::Scored;
use crate::console;

/// More of these would bury the summary. Each row's own line says why, too.
const MAX_WARNINGS: u64 = 20;
const MAX_METRICS: usize = 20;
const PLAIN_PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub struct Summary {
    bar: ProgressBar,
    started: Instant,
    reported: Instant,
    outcomes: [u64; Outcome::ALL.len()],
    rewards: f64,
    /// The sum and count of each numeric metric.
    metrics: BTreeMap<String, (f64, u64)>,
    /// For each task, how many completions were graded, and how many were right.
    tasks: HashMap<u64, PassCounts>,
    knows_correct: bool,
}

impl Summary {
    pub fn new(bytes: Option<u64>) -> Self {
        let template = if bytes.is_some() {
            "{bar:24} {percent}%  {eta} left  {msg}"
        } else {
            "{spinner} {msg}"
        };
        let bar = console::show(ProgressBar::new(bytes.unwrap_or_default()));
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        let now = Instant::now();
        let (outcomes, metrics, tasks) = Default::default();
        Self {
            bar,
            started: now,
            reported: now,
            outcomes,
            rewards: 0.0,
            metrics,
            tasks,
            knows_correct: false,
        }
    }

    pub fn add(&mut self, result: &Value, scored: &Scored) {
        self.outcomes[scored.outcome as usize] += 1;
        match (result["reward"].as_f64(), scored.task) {
            (Some(reward), Some(task)) => {
                self.rewards += reward;
                self.knows_correct |= scored.correct.is_some();
                let PassCounts { graded, right } = self.tasks.entry(task).or_default();
                (*graded, *right) = (*graded + 1, *right + u32::from(scored.correct == Some(1.0)));
            }
            _ if self.unrewarded() <= MAX_WARNINGS => {
                let error = result["detail"]["error"].as_str().unwrap_or_default();
                let why = error
                    .strip_prefix(&scored.place)
                    .map_or(error, |rest| rest.trim_start_matches(": "));
                tracing::warn!("{}: {}", scored.place, excerpt(why, 400));
            }
            _ => {}
        }
        let metrics = result["metrics"].as_object().into_iter().flatten();
        for (name, value) in metrics.filter(|(name, _)| *name != "correct") {
            let has_room = self.metrics.len() < MAX_METRICS || self.metrics.contains_key(name);
            if let Some(value) = value.as_f64().filter(|_| has_room) {
                let (sum, count) = self.metrics.entry(name.clone()).or_default();
                (*sum, *count) = (*sum + value, *count + 1);
            }
        }
        if !self.bar.is_hidden() {
            self.bar.set_position(scored.end);
            self.bar.set_message(self.status());
        } else if self.reported.elapsed() > PLAIN_PROGRESS_EVERY {
            self.reported = Instant::now();
            tracing::info!("{}", self.status());
        }
    }

    /// An error if a row was lost to a failure that is not its own.
    pub fn finish(self) -> Result<()> {
        self.bar.finish_and_clear();
        tracing::info!("{} in {:.1} s", self.status(), self.started.elapsed().as_secs_f64());
        if self.outcomes.iter().all(|&count| count == 0) {
            tracing::warn!("there are no rows to score");
        }
        let counts = Outcome::ALL
            .map(|outcome| format!("{} {}", outcome.name(), self.outcomes[outcome as usize]));
        tracing::info!("{}", counts.join(", "));
        for (name, (sum, count)) in &self.metrics {
            tracing::info!("{} {:.4}", excerpt(name, 80), sum / *count as f64);
        }
        let most = self.tasks.values().map(|tries| tries.graded).max();
        for k in PassCounts::usual_ks(most.filter(|_| self.knows_correct).unwrap_or_default()) {
            let rates: Vec<_> = self.tasks.values().filter_map(|it| it.pass_at(k)).collect();
            let mean = rates.iter().sum::<f64>() / rates.len() as f64;
            tracing::info!("pass@{k} {mean:.4} over {} tasks", rates.len());
        }
        let failed = self.outcomes[Outcome::Failed as usize];
        ensure!(
            failed == 0,
            "{failed} rows failed for reasons that are not theirs, here or in their run, and have no reward"
        );
        Ok(())
    }

    fn unrewarded(&self) -> u64 {
        self.outcomes[Outcome::Ungradable as usize] + self.outcomes[Outcome::Failed as usize]
    }

    fn status(&self) -> String {
        let rows: u64 = self.outcomes.iter().sum();
        match rows - self.unrewarded() {
            0 => format!("{rows} rows"),
            rewarded => format!("{rows} rows, mean reward {:.4}", self.rewards / rewarded as f64),
        }
    }
}
