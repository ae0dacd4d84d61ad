//! When a request may be sent: the queue, the pauses, and the breaker for a server that is down.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use crate::endpoint::Fault;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The least time between two probes of a server that is down.
const PROBE_PAUSE: Duration = Duration::from_millis(250);

/// Something to ask a server.
#[async_trait::async_trait]
pub(crate) trait Errand: Sync {
    async fn attempt(&self) -> Result<Value, Fault>;

    /// Whether the server answers anything, which tells an outage from a prompt that it chokes on.
    async fn server_lives(&self) -> bool;
}

pub(crate) struct Gate {
    /// A call keeps its place while it pauses, so a struggling server gets no new ones meanwhile.
    places: Semaphore,
    /// Held by the one call that finds out whether a server is back.
    probe: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    /// Nothing is sent before this.
    held_until: Instant,
    last_answer: Option<Instant>,
    /// A call has used up its retries, and nothing has been answered since it began.
    in_doubt: bool,
    /// Why the last probe failed. Calls that came before that time fail without a request.
    down: Option<(String, Instant)>,
}

impl Gate {
    pub fn new(concurrency: usize) -> Self {
        let state =
            State { held_until: Instant::now(), last_answer: None, in_doubt: false, down: None };
        Self {
            places: Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)),
            probe: tokio::sync::Mutex::new(()),
            state: Mutex::new(state),
        }
    }

    /// Runs an errand of a call that `came` then, with up to `retries` further attempts.
    pub async fn run(
        &self,
        errand: &dyn Errand,
        retries: u32,
        came: Instant,
    ) -> Result<Value, Fault> {
        let _place = self.place().await;
        let began = Instant::now();
        let mut tried = 0;
        loop {
            let (why, status, cause) = match self.attempt(errand, came).await? {
                Err(Fault::Passing { why, status, cause, .. }) => (why, status, cause),
                answered => return answered,
            };
            if tried == retries {
                let mut state = self.state();
                state.in_doubt |= state.last_answer.is_none_or(|at| at < began);
                let tries =
                    if tried == 0 { "1 try".into() } else { format!("{} tries", tried + 1) };
                return Err(Fault::Passing {
                    why: format!("{why}, after {tries}"),
                    status,
                    pause: None,
                    cause,
                });
            }
            tracing::debug!("a server {why}; trying again");
            let backoff = MAX_BACKOFF.min(FIRST_BACKOFF * (1 << tried.min(16)));
            sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            tried += 1;
        }
    }

    /// Waits for a place in the queue.
    pub async fn place(&self) -> impl Sized + use<'_> {
        self.places.acquire().await
    }

    /// The outer error says that the server is down, so that no retry is worth its time.
    async fn attempt(
        &self,
        errand: &dyn Errand,
        came: Instant,
    ) -> Result<Result<Value, Fault>, Fault> {
        let probing = self.admit(came).await?;
        let sent = Instant::now();
        let result = errand.attempt().await;
        let Err(Fault::Passing { why, pause, .. }) = &result else {
            self.answered();
            return Ok(result);
        };
        if let Some(pause) = pause {
            self.hold(*pause);
        }
        if probing.is_none() {
            return Ok(result);
        }
        if pause.is_none() && errand.server_lives().await {
            self.answered();
            return Ok(result);
        }
        let mut state = self.state();
        if !state.in_doubt {
            return Ok(result);
        }
        // The longer a probe takes to fail, the longer its verdict stands for later calls too.
        let why = format!("is down: it {why}");
        state.down = Some((why.clone(), Instant::now() + MAX_BACKOFF.min(sent.elapsed())));
        state.held_until = state.held_until.max(Instant::now() + PROBE_PAUSE);
        Err(Fault::passing(why))
    }

    /// Waits until a request may be sent. If the server is in doubt, that request is the probe.
    async fn admit(&self, came: Instant) -> Result<Option<tokio::sync::MutexGuard<'_, ()>>, Fault> {
        let mut probing = None;
        loop {
            let (in_doubt, held_until) = match &*self.state() {
                State { down: Some((why, until)), .. } if came <= *until => {
                    return Err(Fault::passing(why));
                }
                state => (state.in_doubt, state.held_until),
            };
            if in_doubt && probing.is_none() {
                probing = Some(self.probe.lock().await);
            } else if held_until > Instant::now() {
                sleep_until(held_until).await;
            } else {
                return Ok(probing.filter(|_| in_doubt));
            }
        }
    }

    fn hold(&self, pause: Duration) {
        let mut state = self.state();
        state.held_until = state.held_until.max(Instant::now() + pause);
    }

    pub fn answered(&self) {
        let mut state = self.state();
        (state.last_answer, state.in_doubt, state.down) = (Some(Instant::now()), false, None);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
