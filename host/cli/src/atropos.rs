//! `roundpen atropos`.

use std::num::NonZeroU64;

use clap::Args;
use roundpen_train::{AtroposFeeder, Purpose, Run};

use crate::{CliError, RunFileArgs, print, signals};

#[derive(Args)]
pub struct Atropos {
    #[command(flatten)]
    settings: RunFileArgs,
    /// The Atropos API server.
    #[arg(long, default_value = "http://localhost:8000")]
    url: String,
    /// Stop after sending so many groups. By default, when the trainer has made its last step.
    #[arg(long, value_name = "N")]
    groups: Option<NonZeroU64>,
    /// Pause while the server's queue holds so many of the trainer's batches.
    #[arg(long, value_name = "N", default_value = "3")]
    max_batches: NonZeroU64,
}

impl Atropos {
    pub fn run(self) -> Result<(), CliError> {
        let file = self.settings.read()?;
        file.check_for_training()?;
        let feeder = AtroposFeeder::new(Run::prepare(file, Purpose::Train)?, &self.url)?;
        let interrupt = feeder.interrupt();
        signals::on_stop(move || interrupt.request()).map_err(CliError::Work)?;
        let fed = feeder.feed(self.groups.map_or(u64::MAX, u64::from), self.max_batches.get());
        print(serde_json::json!(fed.map_err(CliError::Work)?))
    }
}
