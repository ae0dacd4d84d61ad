//! A server's request queue: a concurrency limit, retries with backoff, and a circuit breaker.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use roundpen_core::Locked;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use crate::endpoint::RequestError;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The least time between two probes of a server that is down.
const PROBE_PAUSE: Duration = Duration::from_millis(250);

type Attempt<T> = Result<T, RequestError>;

pub(crate) struct RequestQueue {
    /// A request keeps its permit during backoff, so a struggling server gets no extra load.
    permits: Semaphore,
    /// Held by the one request that probes whether the server is back.
    probe: tokio::sync::Mutex<()>,
    state: Mutex<Breaker>,
}

struct Breaker {
    /// Nothing is sent before this.
    paused_until: Instant,
    last_success: Option<Instant>,
    /// Set when a request has used up its retries, and the server has answered nothing since it began.
    needs_probe: bool,
    /// Why the last probe failed. Requests queued before this instant fail without being sent.
    down: Option<(String, Instant)>,
}

impl RequestQueue {
    pub fn new(concurrency: usize) -> Self {
        let state = Breaker {
            paused_until: Instant::now(),
            last_success: None,
            needs_probe: false,
            down: None,
        };
        Self {
            permits: Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)),
            probe: tokio::sync::Mutex::new(()),
            state: Mutex::new(state),
        }
    }

    /// Calls `send`, with up to `retries` further attempts.
    pub async fn run<T, F: Future<Output = Attempt<T>>>(
        &self,
        retries: u32,
        queued_at: Instant,
        send: impl Fn() -> F,
    ) -> Attempt<T> {
        self.run_probing(retries, queued_at, send, || std::future::ready(false)).await
    }

    /// The same. `is_up` sends a trivial request, which tells an outage from one failing prompt.
    pub async fn run_probing<T, F: Future<Output = Attempt<T>>, P: Future<Output = bool>>(
        &self,
        retries: u32,
        queued_at: Instant,
        send: impl Fn() -> F,
        is_up: impl Fn() -> P,
    ) -> Attempt<T> {
        let _permit = self.acquire().await;
        let began = Instant::now();
        let mut tried = 0;
        loop {
            let mut error = match self.attempt(queued_at, &send, &is_up).await? {
                Err(error @ RequestError::Transient { .. }) => error,
                other => return other,
            };
            if let (true, RequestError::Transient { why, .. }) = (tried == retries, &mut error) {
                let mut state = self.state();
                state.needs_probe |= state.last_success.is_none_or(|at| at < began);
                *why +=
                    &format!(", after {} {}", tried + 1, if tried == 0 { "try" } else { "tries" });
                return Err(error);
            }
            tracing::debug!("a server {}; trying again", error.why());
            let backoff = MAX_BACKOFF.min(FIRST_BACKOFF * (1 << tried.min(16)));
            sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            tried += 1;
        }
    }

    /// Waits until the concurrency limit allows another request.
    pub async fn acquire(&self) -> impl Sized + use<'_> {
        self.permits.acquire().await
    }

    /// The outer error means that the circuit is open, so retrying is pointless.
    async fn attempt<T, F: Future<Output = Attempt<T>>, P: Future<Output = bool>>(
        &self,
        queued_at: Instant,
        send: &impl Fn() -> F,
        is_up: &impl Fn() -> P,
    ) -> Attempt<Attempt<T>> {
        let probing = self.admit(queued_at).await?;
        let sent = Instant::now();
        let result = send().await;
        let Err(RequestError::Transient { why, retry_after, .. }) = &result else {
            self.record_success();
            return Ok(result);
        };
        if let Some(retry_after) = retry_after {
            self.pause_for(*retry_after);
        }
        if probing.is_none() {
            return Ok(result);
        }
        if retry_after.is_none() && is_up().await {
            self.record_success();
            return Ok(result);
        }
        let mut state = self.state();
        if !state.needs_probe {
            return Ok(result);
        }
        // The slower the probe was to fail, the longer the circuit stays open.
        let why = format!("is down: it {why}");
        state.down = Some((why.clone(), Instant::now() + MAX_BACKOFF.min(sent.elapsed())));
        state.paused_until = state.paused_until.max(Instant::now() + PROBE_PAUSE);
        Err(RequestError::unavailable(why))
    }

    /// Waits until a request may be sent. Returns the probe lock if this request is the probe.
    async fn admit(&self, queued_at: Instant) -> Attempt<Option<tokio::sync::MutexGuard<'_, ()>>> {
        let mut probing = None;
        loop {
            let (needs_probe, paused_until) = match &*self.state() {
                Breaker { down: Some((why, until)), .. } if queued_at <= *until => {
                    return Err(RequestError::unavailable(why));
                }
                state => (state.needs_probe, state.paused_until),
            };
            if needs_probe && probing.is_none() {
                probing = Some(self.probe.lock().await);
            } else if paused_until > Instant::now() {
                sleep_until(paused_until).await;
            } else {
                return Ok(probing.filter(|_| needs_probe));
            }
        }
    }

    fn pause_for(&self, retry_after: Duration) {
        let mut state = self.state();
        state.paused_until = state.paused_until.max(Instant::now() + retry_after);
    }

    pub fn record_success(&self) {
        let mut state = self.state();
        (state.last_success, state.needs_probe, state.down) = (Some(Instant::now()), false, None);
    }

    fn state(&self) -> MutexGuard<'_, Breaker> {
        self.state.locked()
    }
}
