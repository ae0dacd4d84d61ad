//! An instance's permit to use a core. It is released while the instance waits for I/O or memory.

use std::sync::{Arc, Mutex};

use roundpen_core::Locked;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub(crate) struct CorePermit {
    cores: Arc<Semaphore>,
    held: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl CorePermit {
    pub fn new(cores: Arc<Semaphore>) -> Self {
        Self { cores, held: Arc::default() }
    }

    /// Runs `work` once a core is free.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.take().await;
        let result = work.await;
        self.hold(None);
        result
    }

    /// Within [`Self::run`], releases the core until `waiting` is over.
    pub async fn release_during<T>(&self, waiting: impl Future<Output = T>) -> T {
        self.hold(None);
        let result = waiting.await;
        self.take().await;
        result
    }

    async fn take(&self) {
        self.hold(self.cores.clone().acquire_owned().await.ok());
    }

    fn hold(&self, core: Option<OwnedSemaphorePermit>) {
        *self.held.locked() = core;
    }
}
