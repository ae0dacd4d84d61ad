//! Redirects panics and printed text to the log, since a plugin's target has no standard streams.

#[cfg(roundpen_capture)]
use std::sync::{Arc, LazyLock, Mutex};

use crate::log;

/// Only an unstable function can catch `println!`. `roundpen plugin build` turns this on where the
/// compiler has it.
#[cfg(roundpen_capture)]
static PRINTED: LazyLock<Arc<Mutex<Vec<u8>>>> = LazyLock::new(Arc::default);

/// Lives as long as one call from the host.
pub struct LogCapture(());

impl LogCapture {
    /// Captures until the guard is dropped.
    pub fn start() -> Self {
        std::panic::set_hook(Box::new(|panic| log::error(panic)));
        #[cfg(roundpen_capture)]
        std::io::set_output_capture(Some(PRINTED.clone()));
        Self(())
    }
}

impl Drop for LogCapture {
    fn drop(&mut self) {
        flush();
    }
}

pub(crate) fn flush() {
    #[cfg(roundpen_capture)]
    if let Ok(printed) = PRINTED.try_lock().map(|mut printed| std::mem::take(&mut *printed)) {
        for line in String::from_utf8_lossy(&printed).lines() {
            crate::bindings::log::write("info", line);
        }
    }
}
