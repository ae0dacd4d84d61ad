//! Plays episodes between a policy and plugins, and decides whose failure each failure is.

mod blame;
mod config;
mod env;
mod episode;
pub mod events;
mod grammar;
mod load;
mod observers;
mod player;
mod replay;
mod rewards;
mod rules;
mod sets;
mod sources;
mod tasks;
mod tools;

pub use config::{EnvConfig, EvalSetConfig, PluginConfig};
pub use env::Env;
pub use grammar::GrammarConfig;
pub use observers::Observers;
pub use player::{GroupPlan, Player};
pub use replay::{Replayed, replay};
pub use rewards::Rewards;
pub use rules::{Curriculum, GroupRules, HeldOut, LengthPenalty, Shuffle, ThinkingPenalty};
pub use sets::EvalSet;
pub use sources::{SourceConfig, TaskSource};
pub use tasks::TaskSet;
pub use tools::calls as tool_calls;
