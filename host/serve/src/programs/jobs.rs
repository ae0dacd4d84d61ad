//! Lets equal requests share one run, so that a retry takes up its program where it stands.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use axum::body::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use roundpen_http::Refusal;

/// verl pauses for up to two seconds before it tries again.
const KEPT_FOR_RETRY: Duration = Duration::from_secs(5);

type Answer = Result<Bytes, Refusal>;

/// The runs that somebody waits for, by the digests of their requests.
#[derive(Clone, Default)]
pub(super) struct Jobs(Arc<Mutex<HashMap<String, Weak<Job>>>>);

/// Its run is stopped when the last holder lets go.
pub(super) struct Job {
    answer: Shared<BoxFuture<'static, Answer>>,
    digest: String,
    jobs: Jobs,
}

impl Jobs {
    pub fn find_or<F>(&self, digest: String, start: impl FnOnce() -> F) -> Arc<Job>
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let mut jobs = self.lock();
        jobs.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let answer = start().boxed().shared();
            let job = Arc::new(Job { answer, digest: digest.clone(), jobs: self.clone() });
            jobs.insert(digest, Arc::downgrade(&job));
            job
        })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Weak<Job>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Job {
    pub async fn wait(self: Arc<Self>, patience: Duration) -> Answer {
        tokio::time::timeout(patience, self.answer.clone()).await.unwrap_or_else(|_| {
            tokio::spawn(tokio::time::sleep(KEPT_FOR_RETRY).map(move |()| drop(self)));
            Err(Refusal::busy("the program has not ended yet, and keeps its place for 5 s"))
        })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut jobs = self.jobs.lock();
        if jobs.get(&self.digest).is_some_and(|job| job.strong_count() == 0) {
            jobs.remove(&self.digest);
        }
    }
}
