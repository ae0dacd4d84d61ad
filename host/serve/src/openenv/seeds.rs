//! Default seeds for `/reset` and `/step` over HTTP, which keeps no episode. A step without a seed gets
//! that of the last reset, unless several resets were open.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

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
    last_time: Option<Instant>,
    /// How many have had no step yet.
    open: usize,
    /// Whether resets have overlapped since `open` was last 0.
    overlap: bool,
}

impl Seeds {
    /// Resets older than `idle` count as abandoned.
    pub fn for_reset(&self, idle: Duration) -> u64 {
        let mut resets = self.lock();
        let open =
            if resets.last_time.is_some_and(|at| at.elapsed() < idle) { resets.open } else { 0 };
        *resets = Resets {
            last_seed: random(),
            last_time: Some(Instant::now()),
            open: open + 1,
            overlap: open > 0,
        };
        resets.last_seed
    }

    /// `is_named` is whether the step names its own seed or task.
    pub fn for_step(&self, is_named: bool) -> Result<u64> {
        let mut resets = self.lock();
        resets.open = resets.open.saturating_sub(1);
        ensure!(
            is_named || !resets.overlap,
            "several resets were open, and the step does not say which it answers; \
             send the `seed` from that reset's `metadata` beside `action`, or play over /ws"
        );
        Ok(resets.last_seed)
    }

    fn lock(&self) -> MutexGuard<'_, Resets> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
