//! `roundpen score`.

mod row;
mod summary;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use roundpen_core::{Episode, Outcome, metrics_by_name};
use roundpen_rollout::Rewards;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

use crate::lines::{Fields, Line, Lines};
use crate::options::PluginOptions;
use crate::{Stop, runtime};
pub use row::Row;
use summary::Summary;

/// So many results may wait behind a slow row, while the cores go on with later ones.
const REORDER_WINDOW: usize = 4096;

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
    result: Value,
}

impl Score {
    pub fn run(self) -> Result<(), Stop> {
        let lines = Lines::open(&self.file, &self.fields)?;
        let runtime = runtime()?;
        let rewards = runtime.block_on(self.options.rewards(&self.reward))?;
        let jobs = self
            .jobs
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
            .min(REORDER_WINDOW);
        score_all(&runtime, Arc::new(rewards), lines, jobs).map_err(Stop::Work)
    }
}

/// A thread reads and starts rows, while this one prints their results in order.
fn score_all(runtime: &Runtime, rewards: Arc<Rewards>, lines: Lines, jobs: usize) -> Result<()> {
    let mut summary = Summary::new(lines.bytes());
    let (started, mut pending) = mpsc::channel::<(u64, JoinHandle<Scored>)>(REORDER_WINDOW);
    // Twice as many are read as run, so that a core never waits for the reader.
    let (handle, reading, running) = (
        runtime.handle().clone(),
        Arc::new(Semaphore::new(2 * jobs + 16)),
        Arc::new(Semaphore::new(jobs)),
    );
    let reader = std::thread::spawn(move || -> Result<()> {
        for line in lines {
            let (line, rewards, running) = (line?, rewards.clone(), running.clone());
            let (end, held) = (line.end, handle.block_on(reading.clone().acquire_owned())?);
            let scored = handle.spawn(async move {
                let _turn = (running.acquire().await, held);
                score_line(&rewards, line).await
            });
            if started.blocking_send((end, scored)).is_err() {
                break;
            }
        }
        Ok(())
    });
    let mut output = std::io::stdout().lock();
    while let Some((end, scored)) = pending.blocking_recv() {
        let scored = runtime.block_on(scored)?;
        match output.write_all(format!("{}\n", scored.result).as_bytes()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write the results")?,
        }
        summary.add(&scored, end);
    }
    reader.join().map_err(|_| anyhow!("the reader panicked"))??;
    summary.finish()
}

async fn score_line(rewards: &Rewards, line: Line) -> Scored {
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
    Scored {
        place: line.place,
        task,
        outcome,
        correct: episode.as_ref().ok().and_then(Episode::correct),
        result,
    }
}
