//! A multilevel feedback queue, which keeps short programs from waiting behind long ones.
//!
//! A program starts at the highest priority level, and drops a level whenever it uses up that level's
//! time. Each level has a fixed number of slots. If the next level is full, the program is suspended
//! or, where memory is short, dropped and restarted later. Programs are deterministic, so a restart
//! changes no result.

use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::cores::{LEVELS, RunQueue};

/// A program leaves each level once it has run for so long. It never leaves the last.
const QUANTA_MS: [u64; LEVELS - 1] = [50, 125, 300, 750, 2000, 5000];
/// The starting level of programs that are known to need much memory.
const FIRST_LARGE: usize = 3;
const MAX_SUSPENDED: usize = 128;
/// No program is suspended while the process uses more memory than this per core.
const MAX_RSS_KIB_PER_CORE: usize = 1 << 20;

pub(super) struct Scheduler {
    small: [Semaphore; LEVELS],
    large: [Semaphore; LEVELS],
    suspended: Semaphore,
    max_rss_kib: usize,
    cores: RunQueue,
    /// How many programs can have an instance at once.
    pub count: usize,
}

impl Scheduler {
    pub fn new(cores: usize) -> Self {
        let large =
            std::array::from_fn(|level| if level < FIRST_LARGE { 0 } else { cores.div_ceil(4) });
        Self {
            count: LEVELS * cores + large.iter().sum::<usize>() + MAX_SUSPENDED,
            small: [cores; LEVELS].map(Semaphore::new),
            large: large.map(Semaphore::new),
            suspended: Semaphore::new(MAX_SUSPENDED),
            max_rss_kib: MAX_RSS_KIB_PER_CORE * cores,
            cores: RunQueue::new(cores),
        }
    }

    pub fn taken(&self) -> usize {
        let all = self.small.iter().chain(&self.large).chain([&self.suspended]);
        self.count - all.map(Semaphore::available_permits).sum::<usize>()
    }

    /// Runs the future from `start`, which is called again for each restart.
    pub async fn run<F: Future>(&self, is_large: bool, start: impl Fn() -> F) -> F::Output {
        let (slots, mut level) =
            if is_large { (&self.large, FIRST_LARGE) } else { (&self.small, 0) };
        loop {
            let mut _slot = slots[level].acquire().await.ok();
            let mut ticket = self.cores.enqueue(level);
            let mut program = pin!(start());
            let (mut last, mut spent) = (Duration::ZERO, Duration::ZERO);
            loop {
                ticket.next_slice(last).await;
                let began = Instant::now();
                if let std::task::Poll::Ready(result) = futures::poll!(&mut program) {
                    return result;
                }
                last = began.elapsed();
                spent += last;
                if QUANTA_MS.get(level).is_none_or(|&most| spent.as_millis() <= most.into()) {
                    // The program wakes this task when it can go on, which as a rule is at once.
                    futures::pending!();
                    continue;
                }
                level += 1;
                drop(ticket);
                if let Ok(next) = slots[level].try_acquire() {
                    _slot = Some(next);
                } else if let Some(slot) = self.try_suspend().filter(|_| !is_large) {
                    _slot = Some(slot);
                    _slot = slots[level].acquire().await.ok();
                } else {
                    break;
                }
                ticket = self.cores.enqueue(level);
            }
        }
    }

    fn try_suspend(&self) -> Option<SemaphorePermit<'_>> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kib: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
        (kib < self.max_rss_kib).then(|| self.suspended.try_acquire().ok())?
    }
}
