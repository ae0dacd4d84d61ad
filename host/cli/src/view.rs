//! `roundpen view`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use roundpen_http::Drain;

use crate::CliError;
use crate::listen::{self, Listen};

/// The viewer only reads, so nothing is lost with a request.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct View {
    /// A run's folder, or a folder of runs. Runs that begin there later are shown too.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Where to listen. The URL is printed once requests are taken.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8090")]
    listen: String,
    #[command(flatten)]
    access: Listen,
}

impl View {
    pub fn run(self) -> Result<(), CliError> {
        let routes = roundpen_view::router(&self.folders)?;
        listen::serve(self.access.bind(&self.listen)?, routes, Drain::default(), GRACE)
    }
}
