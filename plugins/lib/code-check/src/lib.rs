//! Reads a coding task from a dataset's row, extracts the code from a reply, and runs the tests.

pub mod extract;
mod judge;
mod stdio;
mod task;

pub use judge::{check, judge, source};
pub use stdio::Case;
pub use task::{Row, Task};
