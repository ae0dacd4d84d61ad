//! `roundpen audit`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use indicatif::ProgressBar;
use roundpen_audit::LocatedTask;
use roundpen_core::{Task, seed};
use serde_json::value::RawValue;

use crate::lines::{Fields, InputRows};
use crate::options::PluginOptions;
use crate::{CliError, console, print, runtime};

#[derive(Args)]
pub struct Audit {
    /// Tasks in any data format, or - for standard input.
    file: PathBuf,
    /// A built-in's name, a .wasm or .py file, a plugin's folder, or a URL.
    #[arg(long, value_name = "PLUGIN")]
    reward: String,
    #[command(flatten)]
    options: PluginOptions,
    #[command(flatten)]
    fields: Fields,
    /// The column with the right answer, if it has none of the usual names.
    #[arg(long, value_name = "COLUMN")]
    answer: Option<String>,
    /// How the reward wants an answer written, such as 'Result: {answer}'. By default the usual forms are tried.
    #[arg(long, value_name = "TEXT")]
    format: Vec<String>,
    /// Sample at most this many tasks from the file.
    #[arg(long, value_name = "N", default_value = "1000")]
    tasks: NonZeroUsize,
    /// Print the findings as JSON, with every case.
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(self) -> Result<(), CliError> {
        let tasks = sample_tasks(&self.file, &self.fields, self.tasks.get())?;
        let bar = console::show(ProgressBar::new(tasks.len() as u64));
        let findings = runtime()?.block_on(async {
            let rewards = self.options.rewards(&self.reward).await?;
            let audit = roundpen_audit::Audit::prepare(
                rewards,
                tasks,
                self.answer.as_deref(),
                &self.format,
            )
            .await?;
            let jobs = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            audit.run(2 * jobs, || bar.inc(1)).await
        });
        bar.finish_and_clear();
        let findings = findings?;
        if self.json {
            print(serde_json::json!(findings))?
        } else {
            print(&findings)?
        }
        if let Some(warning) = findings.coverage_warning() {
            tracing::warn!("{warning}");
        }
        match &findings.paid_tricks()[..] {
            [] => Ok(()),
            paid => {
                Err(CliError::Work(anyhow!("the reward pays in full for {}", paid.join("; for "))))
            }
        }
    }
}

/// A seeded reservoir sample of up to `most` tasks, in the file's order.
pub fn sample_tasks(path: &Path, fields: &Fields, most: usize) -> Result<Vec<LocatedTask>> {
    let (mut drawn, mut count) = (Vec::new(), 0);
    for line in InputRows::open(path, fields)? {
        let line = line?;
        let read = line.row.and_then(|row| Ok((row.id, RawValue::from_string(row.json)?)));
        let Ok((id, row)) = read.inspect_err(|error| tracing::warn!("{}: {error:#}", line.place))
        else {
            continue;
        };
        let task = Task { id: id.unwrap_or_else(|| count.to_string()), row };
        let task = (count, LocatedTask { place: line.place, task: Arc::new(task) });
        count += 1;
        if drawn.len() < most {
            drawn.push(task);
        } else if let Some(replaced) =
            drawn.get_mut((seed::derive(0, "audit", &[count]) % count) as usize)
        {
            *replaced = task;
        }
    }
    ensure!(count > 0, "{} holds no task; write one JSON object on each line", path.display());
    if count > most as u64 {
        tracing::info!("drew {most} of the {count} tasks");
    }
    drawn.sort_by_key(|(index, _)| *index);
    Ok(drawn.into_iter().map(|(_, task)| task).collect())
}
