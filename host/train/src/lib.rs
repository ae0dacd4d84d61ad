//! The GRPO loop, with its run file, its metrics and its run folder.

mod checkpoint;
mod evaluate;
mod folder;
mod health;
mod metrics;
mod objective;
mod optimizer;
mod prompts;
mod run;
mod run_file;
mod trainer;

pub use evaluate::Evaluator;
pub use folder::Destination;
pub use metrics::Metrics;
pub use run::{Environments, Run, TaskCheck};
pub use run_file::RunFile;
pub use trainer::Trainer;
