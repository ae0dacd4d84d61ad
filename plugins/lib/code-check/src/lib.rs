//! Reads a coding task as the public sets have it, finds the code in a reply, and runs the tests.

pub mod extract;
mod judge;
mod stdio;
mod task;

pub use judge::{check, judge, source};
pub use stdio::Case;
pub use task::{Row, Task};
