//! `roundpen replay`.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use roundpen_train::PluginChoice;

use crate::{CliError, console, print};

#[derive(Args)]
pub struct Replay {
    /// The folder of a run or of an evaluation.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Settings that replace the run's, such as env.plugin=new.wasm.
    #[arg(value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// By default a plugin at a local path is taken as it is now, and any other from the run's copy.
    #[arg(long, value_name = "WHICH")]
    plugins: Option<PluginVersion>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PluginVersion {
    /// The copies in the run's folder.
    Recorded,
    /// What the run's settings name today, built-ins included.
    Current,
}

impl Replay {
    pub fn run(self) -> Result<(), CliError> {
        let choice = self.plugins.map(|version| match version {
            PluginVersion::Recorded => PluginChoice::Recorded,
            PluginVersion::Current => PluginChoice::Current,
        });
        let replay = roundpen_train::Replay::open(&self.folder, &self.overrides, choice)?;
        let bar = console::show(ProgressBar::new(replay.files() as u64));
        let report = replay.run(|| bar.inc(1));
        bar.finish_and_clear();
        let report = report?;
        print(serde_json::json!(report))?;
        let played = report.same + report.different;
        match report.first_difference {
            Some(first) => Err(CliError::Work(anyhow!(
                "{} of {played} episodes differ from the run. The first is at {first}",
                report.different
            ))),
            None if played == 0 => Err(CliError::Work(anyhow!(
                "no episode of the run has a reward, so nothing was compared"
            ))),
            None => {
                tracing::info!("all {played} episodes that had a reward are as they were");
                Ok(())
            }
        }
    }
}
