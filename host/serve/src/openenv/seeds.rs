//! Default seeds for `/reset` and `/step` over HTTP, which keeps no episode. A step without a seed gets
//! that of the last reset, unless several resets were open.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use roundpen_core::Locked;

/// A JavaScript number holds it.
const SEEDS: u64 = 1 << 48;

pub(super) fn random() -> u64 {
    fastrand::u64(..SEEDS)
}

#[derive(Default)]
pub(super) struct Seeds(Mutex<Resets>);

#[derive(Default)]
struct Resets {
    last_seed: u64,
    /// The times of those that have had no step yet, oldest first.
    open: VecDeque<Instant>,
    /// Whether resets have overlapped since `open` was last empty.
    overlap: bool,
}

impl Seeds {
    /// Resets older than `idle` count as abandoned.
    pub fn for_reset(&self, idle: Duration) -> u64 {
        let mut resets = self.0.locked();
        while resets.open.pop_front_if(|at| at.elapsed() >= idle).is_some() {}
        (resets.last_seed, resets.overlap) = (random(), !resets.open.is_empty());
        resets.open.push_back(Instant::now());
        resets.last_seed
    }

    /// `is_named` is whether the step names its own seed or task.
    pub fn for_step(&self, is_named: bool) -> Result<u64> {
        let mut resets = self.0.locked();
        resets.open.pop_back();
        ensure!(
            is_named || !resets.overlap,
            "several resets were open, and the step does not say which it answers; \
             send the `seed` from that reset's `metadata` beside `action`, or play over /ws"
        );
        Ok(resets.last_seed)
    }
}
