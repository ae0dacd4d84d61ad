//! Standard error: log lines, which a progress bar stays below, and their copy in a run's folder.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard};

use indicatif::{MultiProgress, ProgressBar};
use roundpen_core::Locked;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static LOG_FILE: Mutex<LogFile> = Mutex::new(LogFile::Nowhere);

enum LogFile {
    Nowhere,
    /// Until there is a file.
    Held(String),
    To(File),
}

fn log_file() -> MutexGuard<'static, LogFile> {
    LOG_FILE.locked()
}

/// Keeps the lines from now on for [`log_to`].
pub fn hold_for_log_file() {
    *log_file() = LogFile::Held(String::new());
}

/// Adds the held lines and all later ones to a file. A run can do without it.
pub fn log_to(path: &Path) {
    let (mut state, file) = (log_file(), File::options().append(true).create(true).open(path));
    if let (LogFile::Held(lines), Ok(mut file)) =
        (std::mem::replace(&mut *state, LogFile::Nowhere), file)
    {
        let _ = file.write_all(lines.as_bytes());
        *state = LogFile::To(file);
    }
}

/// Writes to the log file alone, with the time.
pub fn record(text: &str) {
    let stamped = || format!("{:.0} {}\n", jiff::Timestamp::now(), text.trim_end());
    match &mut *log_file() {
        LogFile::Nowhere => {}
        LogFile::Held(lines) => lines.push_str(&stamped()),
        LogFile::To(file) => _ = file.write_all(stamped().as_bytes()),
    }
}

/// Logs our own crates at `level`, and the errors of others.
pub fn start(level: &str) {
    let filter = EnvFilter::try_from_env("ROUNDPEN_LOG")
        .unwrap_or_else(|_| EnvFilter::new(format!("error,roundpen={level}")));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .event_format(Plain)
        .with_writer(|| AboveBars)
        .init();
}

/// Shows a bar if standard error is a terminal, and the log is not quiet.
pub fn show(bar: ProgressBar) -> ProgressBar {
    if tracing::enabled!(Level::INFO) { BARS.add(bar) } else { ProgressBar::hidden() }
}

/// Writes a line at any log level.
pub fn line(text: &str) {
    // If standard error is closed, there is nowhere to report that.
    let _ = AboveBars.write_all(format!("{text}\n").as_bytes());
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        record(&String::from_utf8_lossy(bytes));
        // A closed terminal must not end a run.
        let _ = BARS.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        writer.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        })?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
