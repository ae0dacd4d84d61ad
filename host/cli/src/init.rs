//! `roundpen init`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

use crate::CliError;

const QUICKSTART: &str = include_str!("../../../examples/quickstart.toml");

#[derive(Args)]
pub struct Init {
    /// A file that does not exist yet.
    #[arg(value_name = "RUN.toml", default_value = "quickstart.toml")]
    file: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<(), CliError> {
        let shown = self.file.display();
        let written = std::fs::File::create_new(&self.file)
            .and_then(|mut file| file.write_all(QUICKSTART.as_bytes()));
        written.with_context(|| {
            format!("cannot make {shown}; name a new file in a folder that exists")
        })?;
        tracing::info!("wrote {shown}; next: roundpen train {shown}");
        Ok(())
    }
}
