//! `roundpen serve`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use roundpen_core::config::{Size, Time, argument};
use roundpen_http::Drain;
use roundpen_rollout::MAX_OPEN_EPISODES;
use roundpen_serve::{ServeConfig, ServerLimits};
use roundpen_train::{Environments, RunFile};

use crate::listen::{self, Listen};
use crate::{CliError, runtime};

#[derive(Args)]
pub struct Serve {
    /// A run file, whose environments are served. Without one, code is run and rewards are scored.
    #[arg(value_name = "RUN.toml")]
    file: Option<PathBuf>,
    /// Settings that replace the file's.
    #[arg(value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Where to listen. The URL is printed once requests are taken.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    access: Listen,
    /// A reward for /score beside the built-ins, under its file's name.
    #[arg(long, value_name = "PLUGIN")]
    reward: Vec<String>,
    /// A folder of pure-Python packages that programs may import.
    #[arg(long, value_name = "DIR")]
    packages: Option<PathBuf>,
    /// Send an episode's client the rewards' `detail`, which may hold the answer.
    #[arg(long)]
    show_detail: bool,
    /// The most time that /run_code gives a program, whatever the request asks for.
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "2m")]
    max_time: Time,
    /// The same for memory.
    #[arg(long, value_name = "SIZE", value_parser = size_from(Size(1 << 20)), default_value = "1GiB")]
    max_memory: Size,
    /// The largest request.
    #[arg(long, value_name = "SIZE", value_parser = size_from(Size(1 << 10)), default_value = "32MiB")]
    max_body: Size,
    /// How many requests may wait or be worked on. Further ones get a 504.
    #[arg(long, value_name = "N", value_parser = up_to(1 << 20), default_value_t = 1024)]
    max_queue: usize,
    /// How many WebSockets may be open.
    #[arg(long, value_name = "N", value_parser = up_to(MAX_OPEN_EPISODES), default_value_t = MAX_OPEN_EPISODES)]
    max_sessions: usize,
    /// A session is closed after this long without a message.
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "30m")]
    max_idle: Time,
    /// How long open requests and episodes may go on after SIGTERM.
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "30s")]
    max_drain: Time,
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

fn time(text: &str) -> Result<Time, String> {
    const YEAR: u64 = 365 * 24 * 3600;

    let fits = |time: &Time| !time.0.is_zero() && time.0.as_secs() <= YEAR;
    Some(argument(text)?).filter(fits).ok_or("give a time above 0, and at most a year".into())
}

fn size_from(least: Size) -> impl Clone + Fn(&str) -> Result<Size, String> {
    move |text| {
        let fits = |size: &Size| (least.0..=3 << 30).contains(&size.0);
        Some(argument(text)?)
            .filter(fits)
            .ok_or(format!("give a size from {least} to 3GiB, with its unit"))
    }
}

impl Serve {
    pub fn run(self) -> Result<(), CliError> {
        let listener = self.access.bind(&self.listen)?;
        let (sandbox, envs, sampling, workers) = match &self.file {
            Some(path) => {
                let mut file = RunFile::read(path, &self.overrides)?;
                let Environments { sandbox, all, runtime, .. } = Environments::load(&mut file)?;
                (sandbox, all, file.rollout.sampling, runtime)
            }
            None => (Default::default(), Vec::new(), Default::default(), runtime()?),
        };
        let config = ServeConfig {
            sandbox,
            envs,
            sampling,
            rewards: self.reward,
            packages: self.packages,
            shows_detail: self.show_detail,
        };
        let limits = ServerLimits {
            body: self.max_body,
            queue: self.max_queue,
            sessions: self.max_sessions,
            idle: self.max_idle,
            time: self.max_time,
            memory: self.max_memory,
        };
        let drain = Drain::default();
        let routes = workers.block_on(roundpen_serve::routes(config, limits, drain.clone()))?;
        let served = listen::serve(listener, routes, drain, self.max_drain.0);
        workers.shutdown_background();
        served
    }
}
