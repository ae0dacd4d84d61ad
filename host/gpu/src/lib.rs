//! Runs CUDA C++ kernels, matrix products and graphs of both on candle's tensors.
//!
//! A [`Stream`] is a card, or an emulator that compiles the same sources for the CPU. So all code
//! that plans and launches kernels is tested without CUDA. This crate knows nothing of the model.

mod backend;
#[cfg(feature = "cuda")]
mod card;
mod device;
mod emulator;
mod graph;
mod matrix;
mod operation;
mod program;
mod stream;

pub use device::{Card, OutOfMemory, card_count, free_memory, is_out_of_memory, open_card};
pub use graph::{Graph, Scratch};
pub use matrix::Matrix;
pub use operation::{Argument, Arguments, Cost, Matmul};
pub use program::{Module, PRELUDE, Program, Source, compile_log};
pub use stream::{Profile, Stream};
