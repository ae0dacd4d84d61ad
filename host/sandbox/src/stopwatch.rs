//! The wall clock of an instance. It is paused while the host works on something with its own limits.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use roundpen_core::Locked;

#[derive(Clone, Default)]
pub(crate) struct Stopwatch(Arc<Mutex<Elapsed>>);

#[derive(Default)]
struct Elapsed {
    before: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    /// Runs `work`. Returns `None` if the elapsed time passes `limit` first.
    pub async fn time<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.set_running(true);
        let mut work = std::pin::pin!(work);
        let result = loop {
            let Some(left) = limit.checked_sub(self.elapsed()) else { break None };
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

    fn elapsed(&self) -> Duration {
        let clock = self.0.locked();
        clock.before + clock.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn set_running(&self, running: bool) {
        let before = self.elapsed();
        *self.0.locked() = Elapsed { before, running_since: running.then(Instant::now) };
    }
}
