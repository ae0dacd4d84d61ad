//! Makes components: plugins out of their source, the Python interpreter, and commands out of WASI
//! programs.

mod command;
mod componentize;
mod deterministic_wasi;
mod embedded;
mod emscripten;
mod fuse;
mod immortal;
mod interpreter;
mod numpy;
mod pinned;
mod plugin;
mod sections;
mod spare_pages;
mod stack;
mod threads;
mod wheel;

pub use command::{COMMAND_INPUTS, command};
pub use interpreter::{INTERPRETER_STACK, Image};
pub use pinned::Pinned;
pub use plugin::{Kind, Language, Project, component, scaffold, write_contract};
pub use threads::on_own_threads;
