//! Ctrl-C and SIGTERM.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

/// The first signal calls `first`, and the second ends the process.
pub fn on_stop(first: impl FnOnce() + Send + 'static) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listen =
        |kind| runtime.block_on(async { signal(kind) }).context("cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    std::thread::spawn(move || {
        let mut wait = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            })
        };
        wait();
        first();
        // `cargo run`, `timeout` and their like may pass one signal on twice.
        let began = Instant::now();
        wait();
        while began.elapsed() < Duration::from_millis(200) {
            wait();
        }
        std::process::exit(130);
    });
    Ok(())
}
