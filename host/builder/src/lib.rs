//! Makes components: the Python interpreter, and commands out of WASI programs.

mod command;
mod fuse;
mod immortal;
mod interpreter;
mod repeatable;
mod sections;
mod stack;

pub use command::{COMMAND_INPUTS, command};
pub use interpreter::{INTERPRETER_STACK, interpreter, interpreter_inputs};
