//! `roundpen merge`.

use std::path::PathBuf;

use clap::Args;
use roundpen_core::config::argument;
use roundpen_model::Precision;

use crate::{CliError, print};

#[derive(Args)]
pub struct Merge {
    /// A checkpoint, a run's folder for its last one, or a PEFT adapter.
    checkpoint: PathBuf,
    /// A new folder for the model.
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// The base model, if it is not where the checkpoint says: a hub name or a folder.
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// f32, or at half the size bf16 or f16, which round a small update in part away.
    #[arg(long, default_value = "f32", value_parser = argument::<Precision>)]
    dtype: Precision,
}

impl Merge {
    pub fn run(self) -> Result<(), CliError> {
        roundpen_train::merge(&self.checkpoint, self.model, self.dtype, &self.out)?;
        print(self.out.display())
    }
}
