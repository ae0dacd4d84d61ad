//! Bounds and times training's concurrent requests, so that an evaluation can take a share of them.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use roundpen_core::{Completion, Locked, Policy, PolicyError, Request};
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Throttle {
    count: usize,
    permits: Semaphore,
    clock: Mutex<Clock>,
}

struct Clock {
    waiting: usize,
    since: Instant,
    /// The time in which any reply was waited for.
    busy: Duration,
}

impl Throttle {
    /// `concurrency` is the most requests at a time, if that is bounded.
    pub fn new(concurrency: Option<usize>) -> Self {
        let count = concurrency.unwrap_or(Semaphore::MAX_PERMITS);
        let clock = Clock { waiting: 0, since: Instant::now(), busy: Duration::ZERO };
        Self { count, permits: Semaphore::new(count), clock: Mutex::new(clock) }
    }

    pub fn wrap(self: &Arc<Self>, policy: Arc<dyn Policy>) -> Arc<dyn Policy> {
        Arc::new(Throttled(self.clone(), policy))
    }

    /// The time spent on replies since it was last taken.
    pub fn take_busy_time(&self) -> Duration {
        std::mem::take(&mut self.clock().busy)
    }

    /// Limits training to this share of the concurrency, and at least one, while the result is held.
    pub async fn limit_to(&self, share: f64) -> Option<SemaphorePermit<'_>> {
        let left = ((share * self.count as f64).round() as usize).clamp(1, self.count);
        self.permits.acquire_many(u32::try_from(self.count - left).ok()?).await.ok()
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        let mut clock = self.clock.locked();
        let passed = std::mem::replace(&mut clock.since, Instant::now()).elapsed();
        if clock.waiting > 0 {
            clock.busy += passed;
        }
        clock
    }
}

struct Throttled(Arc<Throttle>, Arc<dyn Policy>);

#[async_trait::async_trait]
impl Policy for Throttled {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let Self(throttle, policy) = self;
        let _waiting = Waiting::on(throttle);
        let _permit = throttle.permits.acquire().await;
        policy.reply(request).await
    }
}

/// Ends when it is dropped, since an episode may be cancelled while it waits.
struct Waiting<'a>(&'a Throttle);

impl<'a> Waiting<'a> {
    fn on(throttle: &'a Throttle) -> Self {
        throttle.clock().waiting += 1;
        Self(throttle)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.clock().waiting -= 1;
    }
}
