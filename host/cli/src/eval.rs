//! `roundpen eval`.

use std::path::PathBuf;

use clap::Args;
use roundpen_train::{Destination, Evaluator, check_complete};
use serde_json::Value;

use crate::{CliError, RunFileArgs, print};

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    settings: RunFileArgs,
    /// A PEFT adapter, such as a run's checkpoints/step-N, or a run's folder for its last one.
    #[arg(long, value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// A new folder to keep the traces and metrics in.
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Eval {
    pub fn run(self) -> Result<(), CliError> {
        let mut file = self.settings.read()?;
        if let Some(adapter) = self.adapter {
            file.use_adapter(&adapter)?;
        }
        let destination = self.out.map(|folder| Destination::new(folder, false)).transpose()?;
        let evaluator = Evaluator::new(file, destination)?;
        let metrics = evaluator.evaluate().map_err(CliError::Work)?;
        let complete = check_complete(&metrics);
        print(Value::Object(metrics))?;
        complete.map_err(CliError::Work)
    }
}
