//! Runs plugins and generated code as WebAssembly components, under limits and with no authority of their own.
//!
//! One [`Sandbox`] serves a process. A [`Plugin`] is compiled once and shared by many episodes.
//! An [`Instance`] belongs to one episode, and nothing of it survives.

mod bindings;
mod cache;
mod code;
mod convert;
mod engine;
mod failure;
mod files;
mod imports;
mod instance;
mod limits;
mod meter;
mod output;
mod plugin;
mod source;
mod state;
mod stopwatch;
mod wasi;

pub use code::{CodeLimits, Ending, Program, Run, Runner, Streams, fuel_for};
pub use engine::{MAX_INSTANCES, Sandbox};
pub use failure::{Failure, Fault, Limit};
pub use instance::{Instance, Transition};
pub use limits::{Grants, Limits};
pub use plugin::{Manifest, Plugin, PluginSetup, Role};
pub use source::{Source, builtin_names, read_wasm};
