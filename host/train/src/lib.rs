//! The GRPO loop, with its run file, its metrics and its run folder.

mod check;
mod checkpoint;
mod collect;
mod diagnostics;
mod evaluate;
mod folder;
mod granted;
mod health;
mod metrics;
mod mix;
mod objective;
mod optimizer;
mod penalty;
mod prompts;
mod replay;
mod run;
mod run_file;
mod standing;
mod trainer;

pub use check::Purpose;
pub use evaluate::Evaluator;
pub use folder::Destination;
pub use granted::{Granted, LlmConfig};
pub use metrics::Metrics;
pub use replay::{PluginChoice, Replay, ReplayReport};
pub use roundpen_remote::ServiceConfig;
pub use run::{Environments, Run};
pub use run_file::RunFile;
pub use trainer::Trainer;
