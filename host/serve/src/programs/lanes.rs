//! Keeps short programs from waiting behind long ones.
//!
//! A program starts at the first level, and moves on whenever it outlasts its level's time. Each level
//! has only so many lanes, which bounds the instances. A program that finds the next level full gives
//! its instance up, and starts again when its turn comes. That changes no result, since a program
//! does the same each time.

use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::cores::{Cores, LEVELS};

/// A program leaves each level once it has run for so long. It never leaves the last.
const MILLISECONDS: [u64; LEVELS - 1] = [50, 300, 1200, 5000];

pub(super) struct Lanes {
    /// Those that are known to need much memory have fewer lanes, and none at the first level.
    small: [Semaphore; LEVELS],
    large: [Semaphore; LEVELS],
    cores: Cores,
    /// How many programs can have an instance at once.
    pub count: usize,
}

impl Lanes {
    pub fn new(cores: usize) -> Self {
        let large = std::array::from_fn(|level| if level == 0 { 0 } else { cores.div_ceil(4) });
        Self {
            count: LEVELS * cores + large.iter().sum::<usize>(),
            small: [cores; LEVELS].map(Semaphore::new),
            large: large.map(Semaphore::new),
            cores: Cores::new(cores),
        }
    }

    pub fn taken(&self) -> usize {
        let all = self.small.iter().chain(&self.large);
        self.count - all.map(Semaphore::available_permits).sum::<usize>()
    }

    /// Runs what `start` gives, which may be called several times.
    pub async fn run<F: Future>(&self, is_large: bool, start: impl Fn() -> F) -> F::Output {
        let (lanes, mut level) = if is_large { (&self.large, 1) } else { (&self.small, 0) };
        loop {
            let mut _lane = lanes[level].acquire().await.ok();
            let mut seat = self.cores.seat();
            let mut program = pin!(start());
            let (mut last, mut spent) = (Duration::ZERO, Duration::ZERO);
            loop {
                seat.take_turn(level, last).await;
                let began = Instant::now();
                if let std::task::Poll::Ready(result) = futures::poll!(&mut program) {
                    return result;
                }
                last = began.elapsed();
                spent += last;
                if MILLISECONDS.get(level).is_some_and(|&most| spent.as_millis() > most.into()) {
                    level += 1;
                    let Ok(next) = lanes[level].try_acquire() else { break };
                    _lane = Some(next);
                }
                // The program wakes this task when it can go on, which as a rule is at once.
                futures::pending!();
            }
        }
    }
}
