//! Makes components: the Python interpreter, and commands out of WASI programs.

mod interpreter;
mod stack;

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};

pub use interpreter::{INTERPRETER_STACK, interpreter, interpreter_inputs};

/// A WASI 0.2 command that runs a core module built for WASI preview 1.
pub fn command(module: &[u8]) -> Result<Vec<u8>> {
    wit_component::ComponentEncoder::default()
        .module(module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)?
        .encode()
}
