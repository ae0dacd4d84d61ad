//! Plays episodes between a policy and plugins, and decides whose failure each failure is.

mod blame;
mod config;
mod env;
mod episode;
mod player;
mod rewards;
mod tasks;

pub use config::{EnvConfig, EvalSetConfig, PluginConfig};
pub use env::{Env, EvalSet};
pub use player::{GroupPlan, Player};
pub use rewards::Rewards;
pub use tasks::{TaskReport, TaskSet};
