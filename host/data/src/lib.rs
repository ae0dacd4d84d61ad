//! Finds files of tasks, and reads any of their formats as rows of JSON.

mod columns;
mod config;
mod find;
mod flaw;
mod format;
mod identity;
mod latex;
mod one_task;
mod rows;
mod selection;
mod shape;
mod sourcing;
mod task_file;
mod tasks;

pub use config::DataConfig;
pub use find::Purpose;
pub use flaw::{Flaw, Reasons};
pub use format::decode as mend_json;
pub use rows::{Location, Row, Rows};
pub use sourcing::Sourcing;
pub use tasks::{EvalRows, Tasks};

/// A file that is gone once it is closed. It is in /var/tmp by default, since /tmp may be memory.
fn scratch_file() -> anyhow::Result<std::fs::File> {
    use anyhow::Context;

    let on_disk = std::env::var_os("TMPDIR").is_none().then(|| tempfile::tempfile_in("/var/tmp"));
    on_disk.and_then(Result::ok).map_or_else(tempfile::tempfile, Ok).context(NO_SCRATCH)
}

const NO_SCRATCH: &str =
    "cannot write a temporary file; set TMPDIR to a folder with room for the data";
