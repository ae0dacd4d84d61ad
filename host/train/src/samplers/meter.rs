//! Times training's replies, and lets an evaluation take places from them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use roundpen_core::{Completion, Policy, PolicyError, Request};
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Meter {
    count: usize,
    places: Semaphore,
    clock: Mutex<Clock>,
}

struct Clock {
    waiting: usize,
    since: Instant,
    /// The time in which any reply was waited for.
    busy: Duration,
}

impl Meter {
    /// `places` is how many replies may be asked for at once, if that is bounded.
    pub fn new(places: Option<usize>) -> Self {
        let count = places.unwrap_or(Semaphore::MAX_PERMITS);
        let clock = Clock { waiting: 0, since: Instant::now(), busy: Duration::ZERO };
        Self { count, places: Semaphore::new(count), clock: Mutex::new(clock) }
    }

    pub fn around(self: &Arc<Self>, policy: Arc<dyn Policy>) -> Arc<dyn Policy> {
        Arc::new(Metered(self.clone(), policy))
    }

    /// The time spent on replies since it was last taken.
    pub fn take_time(&self) -> Duration {
        std::mem::take(&mut self.clock().busy)
    }

    /// Leaves training this share of the places, and at least one, while the result is held.
    pub async fn leave(&self, share: f64) -> Option<SemaphorePermit<'_>> {
        let left = ((share * self.count as f64).round() as usize).clamp(1, self.count);
        self.places.acquire_many(u32::try_from(self.count - left).ok()?).await.ok()
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        let mut clock = self.clock.lock().unwrap_or_else(PoisonError::into_inner);
        let passed = std::mem::replace(&mut clock.since, Instant::now()).elapsed();
        if clock.waiting > 0 {
            clock.busy += passed;
        }
        clock
    }
}

struct Metered(Arc<Meter>, Arc<dyn Policy>);

#[async_trait::async_trait]
impl Policy for Metered {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let Self(meter, policy) = self;
        let _waiting = Waiting::on(meter);
        let _place = meter.places.acquire().await;
        policy.reply(request).await
    }
}

/// Ends when it is dropped, since an episode may be given up while it waits.
struct Waiting<'a>(&'a Meter);

impl<'a> Waiting<'a> {
    fn on(meter: &'a Meter) -> Self {
        meter.clock().waiting += 1;
        Self(meter)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.clock().waiting -= 1;
    }
}
