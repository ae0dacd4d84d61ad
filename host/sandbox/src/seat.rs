//! An instance's claim on a core. It is given up while the instance waits for something outside.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub(crate) struct Seat {
    cores: Arc<Semaphore>,
    held: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Seat {
    pub fn new(cores: Arc<Semaphore>) -> Self {
        Self { cores, held: Arc::default() }
    }

    /// Does `work` once a core is free.
    pub async fn occupy<T>(&self, work: impl Future<Output = T>) -> T {
        self.take().await;
        let result = work.await;
        self.hold(None);
        result
    }

    /// Within [`Self::occupy`], lets others have the core until `waiting` is over.
    pub async fn vacate<T>(&self, waiting: impl Future<Output = T>) -> T {
        self.hold(None);
        let result = waiting.await;
        self.take().await;
        result
    }

    async fn take(&self) {
        self.hold(self.cores.clone().acquire_owned().await.ok());
    }

    fn hold(&self, core: Option<OwnedSemaphorePermit>) {
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) = core;
    }
}
