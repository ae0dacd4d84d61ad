//! Keeps short programs from waiting behind long ones.
//!
//! A program starts at the first level, and moves on whenever it outlasts its level's time. Each level
//! has only so many lanes. A program that finds the next level full is parked or, where memory is
//! short, gives its instance up and starts again when its turn comes. That changes no result, since a
//! program does the same each time.

use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::cores::{Cores, LEVELS};

/// A program leaves each level once it has run for so long. It never leaves the last.
const MILLISECONDS: [u64; LEVELS - 1] = [50, 125, 300, 750, 2000, 5000];
/// Where programs begin that are known to need much memory.
const FIRST_LARGE: usize = 3;
const PARKING_PLACES: usize = 128;
/// Nothing is parked while the process has more memory than this for each core.
const ROOMY_KIB_PER_CORE: usize = 1 << 20;

pub(super) struct Lanes {
    small: [Semaphore; LEVELS],
    large: [Semaphore; LEVELS],
    parking: Semaphore,
    roomy_kib: usize,
    cores: Cores,
    /// How many programs can have an instance at once.
    pub count: usize,
}

impl Lanes {
    pub fn new(cores: usize) -> Self {
        let large =
            std::array::from_fn(|level| if level < FIRST_LARGE { 0 } else { cores.div_ceil(4) });
        Self {
            count: LEVELS * cores + large.iter().sum::<usize>() + PARKING_PLACES,
            small: [cores; LEVELS].map(Semaphore::new),
            large: large.map(Semaphore::new),
            parking: Semaphore::new(PARKING_PLACES),
            roomy_kib: ROOMY_KIB_PER_CORE * cores,
            cores: Cores::new(cores),
        }
    }

    pub fn taken(&self) -> usize {
        let all = self.small.iter().chain(&self.large).chain([&self.parking]);
        self.count - all.map(Semaphore::available_permits).sum::<usize>()
    }

    /// Runs what `start` gives, which may be called several times.
    pub async fn run<F: Future>(&self, is_large: bool, start: impl Fn() -> F) -> F::Output {
        let (lanes, mut level) =
            if is_large { (&self.large, FIRST_LARGE) } else { (&self.small, 0) };
        loop {
            let mut _place = lanes[level].acquire().await.ok();
            let mut seat = self.cores.seat(level);
            let mut program = pin!(start());
            let (mut last, mut spent) = (Duration::ZERO, Duration::ZERO);
            loop {
                seat.take_turn(last).await;
                let began = Instant::now();
                if let std::task::Poll::Ready(result) = futures::poll!(&mut program) {
                    return result;
                }
                last = began.elapsed();
                spent += last;
                if MILLISECONDS.get(level).is_none_or(|&most| spent.as_millis() <= most.into()) {
                    // The program wakes this task when it can go on, which as a rule is at once.
                    futures::pending!();
                    continue;
                }
                level += 1;
                drop(seat);
                if let Ok(next) = lanes[level].try_acquire() {
                    _place = Some(next);
                } else if let Some(parked) = self.park().filter(|_| !is_large) {
                    _place = Some(parked);
                    _place = lanes[level].acquire().await.ok();
                } else {
                    break;
                }
                seat = self.cores.seat(level);
            }
        }
    }

    fn park(&self) -> Option<SemaphorePermit<'_>> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kib: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
        (kib < self.roomy_kib).then(|| self.parking.try_acquire().ok())?
    }
}
