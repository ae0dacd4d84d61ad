//! The wall clock of an instance. It stands still while the host works on something that has
//! limits of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub(crate) struct Stopwatch(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    before: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    /// Gives nothing if the reading passes `limit` first.
    pub async fn time<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.set_running(true);
        let mut work = std::pin::pin!(work);
        let result = loop {
            let Some(left) = limit.checked_sub(self.read()) else { break None };
            if let Ok(result) = tokio::time::timeout(left, &mut work).await {
                break Some(result);
            }
        };
        self.set_running(false);
        result
    }

    pub async fn pause<T>(&self, work: impl Future<Output = T>) -> T {
        self.set_running(false);
        let result = work.await;
        self.set_running(true);
        result
    }

    fn read(&self) -> Duration {
        let reading = self.lock();
        reading.before + reading.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn set_running(&self, running: bool) {
        let before = self.read();
        *self.lock() = Reading { before, running_since: running.then(Instant::now) };
    }

    fn lock(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
