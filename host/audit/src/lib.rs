//! Tries plugins before a run does. [`Audit`] tries to be paid for nothing, and [`Trial`] looks for
//! replies that break a plugin.

mod reward;
mod trial;

pub use reward::{Audit, Findings, PlacedTask};
pub use trial::Trial;
