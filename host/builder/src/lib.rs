//! Makes components: the Python interpreter, and commands out of WASI programs.

mod command;
mod fuse;
mod immortal;
mod interpreter;
mod sections;
mod stack;

pub use command::command;
pub use interpreter::{INTERPRETER_STACK, interpreter, interpreter_inputs};
