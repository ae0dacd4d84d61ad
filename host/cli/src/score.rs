//! `roundpen score`.

mod row;
mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use roundpen_core::{Episode, Outcome, metrics_by_name};
use roundpen_rollout::Rewards;
use serde_json::{Value, json};

use crate::in_order::print_all;
use crate::lines::{Fields, Line, Lines};
use crate::options::PluginOptions;
use crate::{Stop, runtime};
pub use row::Row;
use summary::Summary;

#[derive(Args)]
pub struct Score {
    /// Tasks with a `completion` in any data format, a file of traces, a run's folder, or - for standard input.
    file: PathBuf,
    /// A built-in's name, a .wasm or .py file, a plugin's folder, or a URL.
    #[arg(long, value_name = "PLUGIN")]
    reward: String,
    #[command(flatten)]
    options: PluginOptions,
    #[command(flatten)]
    fields: Fields,
    /// How many rows are graded at once. By default, one for each core.
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

/// What became of a line.
struct Scored {
    place: String,
    /// Absent if the line could not be read.
    task: Option<u64>,
    outcome: Outcome,
    correct: Option<f64>,
    /// About how many bytes have been read with it.
    end: u64,
}

impl Score {
    pub fn run(self) -> Result<(), Stop> {
        let lines = Lines::open(&self.file, &self.fields)?;
        let runtime = runtime()?;
        let rewards = runtime.block_on(self.options.rewards(&self.reward))?;
        let mut summary = Summary::new(lines.bytes());
        let work = async move |line| Ok(score_line(&rewards, line).await);
        let count = |result: &Value, scored| summary.add(result, &scored);
        match print_all(runtime, lines, self.jobs, work, count).map_err(Stop::Work)? {
            true => summary.finish().map_err(Stop::Work),
            false => Ok(()),
        }
    }
}

async fn score_line(rewards: &Rewards, line: Line) -> (Value, Scored) {
    let (task, episode) = match line.row.and_then(|row| Row::read(row, line.run.as_deref())) {
        Ok(row) => (Some(row.task), Ok(rewards.score(row.episode).await)),
        Err(error) => (None, Err(format!("{error:#}"))),
    };
    let outcome = episode.as_ref().map_or(Outcome::Ungradable, |episode| episode.outcome);
    let part = episode.as_ref().ok().and_then(|episode| episode.rewards.first());
    let grade = part.and_then(|part| part.grade.as_ref().ok());
    let error = episode.as_ref().map_or_else(
        |error| Some(format!("{}: {error}", line.place)),
        |episode| episode.error.clone(),
    );
    let result = json!({
        "outcome": outcome.name(),
        "reward": episode.as_ref().ok().and_then(|episode| episode.reward),
        "fuel": part.map_or(0, |part| part.fuel),
        "metrics": grade.map(|grade| metrics_by_name(&grade.metrics)).unwrap_or_default(),
        "detail": grade.map_or_else(|| json!({"error": error}), |grade| grade.detail.clone()),
    });
    let correct = episode.as_ref().ok().and_then(Episode::correct);
    (result, Scored { place: line.place, task, outcome, correct, end: line.end })
}
