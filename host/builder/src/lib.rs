//! Makes components: plugins out of their source, the Python interpreter, and commands out of WASI
//! programs.

mod command;
mod componentize;
mod deterministic_wasi;
mod embedded;
mod fuse;
mod immortal;
mod interpreter;
mod plugin;
mod sections;
mod spare_pages;
mod stack;
mod threads;

pub use command::{COMMAND_INPUTS, command};
pub use interpreter::{INTERPRETER_STACK, interpreter, interpreter_inputs};
pub use plugin::{Kind, Language, Project, component, scaffold, write_contract};
pub use threads::on_own_threads;
