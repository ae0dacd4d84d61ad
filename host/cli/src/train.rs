//! `roundpen train`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use roundpen_train::{Destination, Metrics, Purpose, Run, Trainer, Workers, run_worker};

use crate::{CliError, RunFileArgs, console, print, signals};

const KEEP_FREED_MEMORY_MS: std::ffi::c_long = 60_000;

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    settings: RunFileArgs,
    /// The run's folder. By default a new one under runs/.
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue from the last checkpoint in the run's folder.
    #[arg(long, requires = "out")]
    resume: bool,
    /// Continue from this checkpoint: in a new folder, or with --resume in its own run's.
    #[arg(long, value_name = "CHECKPOINT")]
    from: Option<PathBuf>,
    /// Check the settings, plugins, data and prompt lengths, estimate the memory, and print the resolved file.
    #[arg(long)]
    dry_run: bool,
}

impl Train {
    pub fn run(self) -> Result<(), CliError> {
        // The next step needs this one's memory again, and fresh pages are slow.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MEMORY_MS);
        let Some(ranks) = roundpen_mpi::join()? else {
            return self.train(Workers::default());
        };
        if ranks.rank() > 0 {
            // Rank 0 decides when to stop, and needs the others until then.
            signals::on_stop(|| {}).and_then(|()| run_worker(&*ranks)).map_err(CliError::Work)?;
            roundpen_mpi::finish();
            return Ok(());
        }
        let workers = Workers::start(ranks);
        let result = self.train(workers.clone());
        if workers.shut_down() {
            roundpen_mpi::finish();
        }
        result
    }

    fn train(self, workers: Workers) -> Result<(), CliError> {
        console::hold_for_log_file();
        let mut file = self.settings.read()?;
        file.check_for_training()?;
        let folder = self.out.unwrap_or_else(|| new_folder(&self.settings.file));
        let destination = Destination::new(folder.clone(), self.resume)?;
        file.model.date = file.model.date.or(destination.earlier_date(self.from.as_deref()));
        if self.dry_run {
            return print(Run::prepare(file, Purpose::DryRun)?.file.to_toml()?.trim_end());
        }
        let run = Run::prepare(file, Purpose::Train)?;
        let mut trainer = Trainer::new(run, destination, self.from.as_deref(), workers)?;
        console::log_to(&folder.join("log.txt"));
        let interrupt = trainer.interrupt();
        let stop = move || {
            interrupt.request();
            console::line("saving the last whole step; press Ctrl-C again to stop at once");
        };
        signals::on_stop(stop).map_err(CliError::Work)?;
        tracing::info!("writing to {}", folder.display());

        let mut progress = StepProgress::new(trainer.steps());
        let trained = trainer.train(&mut |step, metrics| progress.report(step, metrics));
        progress.bar.finish_and_clear();
        let checkpoint = trained.map_err(CliError::Work)?;
        match trainer.steps() {
            (done, _) if trainer.is_out_of_tasks() => {
                tracing::info!(
                    "the retry curriculum is finished after step {done}; the checkpoint is in"
                );
            }
            (done, steps) if done < steps => {
                tracing::info!(
                    "saved and stopped after step {done} of {steps}; continue with --resume --out {}",
                    folder.display()
                );
            }
            (done, _) => tracing::info!("all {done} steps are done; the checkpoint is in"),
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

/// A bar on a terminal, and a line for each step elsewhere.
struct StepProgress {
    bar: ProgressBar,
    first_step: u64,
    steps: u64,
    started: Instant,
}

impl StepProgress {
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
        } else if let Some(seconds) = metrics.get("time/step").and_then(|it| it.as_f64()) {
            let each =
                self.started.elapsed().as_secs_f64() / (step - self.first_step).max(1) as f64;
            let left = humantime::format_duration(Duration::from_secs(
                (each * (self.steps - step) as f64) as u64,
            ));
            let is_skipped = metrics.get("skipped_updates").is_some_and(|count| count != 0);
            let skipped = if is_skipped { "  update skipped" } else { "" };
            let status = format!(
                "{left} left  {}  {seconds:.1} s/step{skipped}",
                shown(&[("reward", "reward"), ("correct", "correct"), ("loss", "loss")])
            );
            let line = format!("step {step}/{}  {status}", self.steps);
            if self.bar.is_hidden() && tracing::enabled!(tracing::Level::INFO) {
                tracing::info!("{line}");
            } else {
                console::record(&line);
            }
            self.bar.set_position(step);
            self.bar.set_message(status);
        }
        if metrics.contains_key("time/eval") {
            let step = metrics.get("eval/step").and_then(|it| it.as_u64()).unwrap_or(step);
            tracing::info!(
                "eval at step {step}: {}",
                shown(&[("eval/reward", "reward"), ("eval/correct", "correct")])
            );
        }
    }
}
