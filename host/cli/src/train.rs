//! `roundpen train`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use roundpen_train::{Destination, Metrics, Purpose, Run, Trainer};

use crate::{Settings, Stop, console, print};

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    settings: Settings,
    /// The run's folder. By default a new one under runs/.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on from the last checkpoint in the run's folder.
    #[arg(long, requires = "out")]
    resume: bool,
    /// Check the settings, plugins, data and prompt lengths, and print the resolved file.
    #[arg(long)]
    dry_run: bool,
}

impl Train {
    pub fn run(self) -> Result<(), Stop> {
        let file = self.settings.read()?;
        file.check_for_training()?;
        let folder = self.out.unwrap_or_else(|| new_folder(&self.settings.file));
        let destination = Destination::new(folder.clone(), self.resume)?;
        if self.dry_run {
            return print(Run::prepare(file, Purpose::DryRun)?.file.to_toml()?.trim_end());
        }
        let mut trainer = Trainer::new(Run::prepare(file, Purpose::Train)?, destination)?;
        tracing::info!("writing to {}", folder.display());

        let stop = stop_on_signal().map_err(Stop::Work)?;
        let mut progress = Progress::new(trainer.steps());
        let trained = trainer.train(&stop, |step, metrics| progress.report(step, metrics));
        progress.bar.finish_and_clear();
        let checkpoint = trained.map_err(Stop::Work)?;
        match trainer.steps() {
            (done, _) if trainer.is_out_of_tasks() => {
                tracing::info!(
                    "the retry curriculum is finished after step {done}; the adapter is in"
                );
            }
            (done, steps) if done < steps => {
                tracing::info!(
                    "saved and stopped after step {done} of {steps}; go on with --resume --out {}",
                    folder.display()
                );
            }
            (done, _) => tracing::info!("all {done} steps are done; the adapter is in"),
        }
        print(checkpoint.display())
    }
}

/// `runs/<file>-<time>`, with a number after it if that is taken.
fn new_folder(file: &Path) -> PathBuf {
    let name = format!(
        "runs/{}-{}",
        file.file_stem().unwrap_or_default().display(),
        jiff::Zoned::now().strftime("%Y%m%d-%H%M%S")
    );
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.clone())
        .chain(numbered)
        .map(PathBuf::from)
        .find(|path| !path.exists())
        .unwrap_or_default()
}

/// The first Ctrl-C or SIGTERM sets the flag, and the second ends the process.
fn stop_on_signal() -> Result<Arc<AtomicBool>> {
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listen =
        |kind| runtime.block_on(async { signal(kind) }).context("cannot listen for signals");
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let stop = Arc::new(AtomicBool::new(false));
    let flag = stop.clone();
    std::thread::spawn(move || {
        let mut wait = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            })
        };
        wait();
        flag.store(true, Ordering::Relaxed);
        console::line("finishing this step and saving; press Ctrl-C again to stop at once");
        // `cargo run`, `timeout` and their like may pass one signal on twice.
        let first = Instant::now();
        wait();
        while first.elapsed() < Duration::from_millis(200) {
            wait();
        }
        std::process::exit(130);
    });
    Ok(stop)
}

/// A bar on a terminal, and a line for each step elsewhere.
struct Progress {
    bar: ProgressBar,
    first_step: u64,
    steps: u64,
    started: Instant,
}

impl Progress {
    fn new((done, steps): (u64, u64)) -> Self {
        let bar = console::show(ProgressBar::new(steps));
        let style = ProgressStyle::with_template("{spinner} step {pos}/{len} {bar:16} {wide_msg}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_position(done);
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, first_step: done, steps, started: Instant::now() }
    }

    fn report(&mut self, step: u64, metrics: &Metrics) {
        let shown = |names: &[(&str, &str)]| {
            let values = names.iter().filter_map(|(name, label)| {
                Some(format!("{label} {:.3}", metrics.get(*name)?.as_f64()?))
            });
            values.collect::<Vec<_>>().join("  ")
        };
        if step == 0 {
            self.started = Instant::now();
        } else {
            let each = self.started.elapsed().as_secs_f64() / (step - self.first_step) as f64;
            let left = humantime::format_duration(Duration::from_secs(
                (each * (self.steps - step) as f64) as u64,
            ));
            let seconds = metrics["time/step"].as_f64().unwrap_or_default();
            let status = format!(
                "{left} left  {}  {seconds:.1} s/step",
                shown(&[("reward", "reward"), ("correct", "correct"), ("loss", "loss")])
            );
            if self.bar.is_hidden() {
                tracing::info!("step {step}/{}  {status}", self.steps);
            }
            self.bar.set_position(step);
            self.bar.set_message(status);
        }
        if metrics.contains_key("time/eval") {
            tracing::info!(
                "eval at step {step}: {}",
                shown(&[("eval/reward", "reward"), ("eval/correct", "correct")])
            );
        }
    }
}
