//! Reads the gold answers of math and QA rows, and the options and passages beside them.

pub mod choices;
pub mod math;
mod passages;
pub mod qa;

pub use passages::{Passage, passages};
