//! Standard error: log lines, which a progress bar stays below.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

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
    // With standard error gone, there is nowhere left to complain.
    let _ = AboveBars.write_all(format!("{text}\n").as_bytes());
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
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
