//! What an episode needs from a machine, live or simulated.

use roundpen_sdk::Result;
use serde::{Deserialize, Serialize};

use crate::action::Action;

pub trait Desktop {
    /// The latest screenshot, as PNG.
    fn screenshot(&self) -> Vec<u8>;

    /// Returns whether the screen shows an effect.
    fn act(&mut self, action: &Action) -> Result<bool>;

    fn score(&mut self, said_done: bool) -> Result<Score>;
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Score {
    /// What the final state earns, from 0 to 1.
    pub value: f64,
    pub milestones: Vec<Milestone>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Milestone {
    pub name: String,
    pub passed: bool,
}

impl From<f64> for Score {
    fn from(value: f64) -> Self {
        Self { value, milestones: Vec::new() }
    }
}
