//! Text and numbers for the user. In a native test they go to standard error.

use std::fmt::Display;

use crate::{Measure, bindings};

/// Logs an error under the plugin's name. If the call then aborts, this is given as the reason.
pub fn error(text: impl Display) {
    write("error", &text);
}

/// Logs a warning under the plugin's name.
pub fn warn(text: impl Display) {
    write("warn", &text);
}

/// Logs a line under the plugin's name.
pub fn info(text: impl Display) {
    write("info", &text);
}

/// Logs a line that is only shown with `--verbose`.
pub fn debug(text: impl Display) {
    write("debug", &text);
}

/// Reports a metric of this episode. Numbers and booleans are averaged over the step.
pub fn metric(name: &str, value: impl Into<Measure>) {
    if cfg!(target_family = "wasm") {
        bindings::log::metric(name, &value.into().into());
    } else {
        eprintln!("metric {name}: {:?}", value.into());
    }
}

fn write(level: &str, text: &dyn Display) {
    if cfg!(target_family = "wasm") {
        crate::printing::flush();
        bindings::log::write(level, &text.to_string());
    } else {
        eprintln!("{level}: {text}");
    }
}
