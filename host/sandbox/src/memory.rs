//! The memory budget of all instances together. An instance that needs more waits until it is free.
//!
//! This cannot deadlock: one account at a time may overcommit, and so can finish, and idle instances
//! that wait for a client are evicted.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, Weak};

use roundpen_core::Locked;
use roundpen_core::config::Size;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::core_permit::CorePermit;
use crate::stopwatch::Stopwatch;

/// The granularity of reservations.
const UNIT: usize = 1 << 20;
/// Kept free for overcommit, up to half of the budget. It is an instance's default limit.
const RESERVE: usize = 256 << 20;

pub(crate) struct MemoryPool {
    units: Arc<Semaphore>,
    overcommit: Arc<Semaphore>,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// The oldest comes first.
    parked: BTreeMap<u64, Box<dyn Any + Send>>,
    next_key: u64,
    /// While any account waits, nothing is parked.
    waiting: usize,
}

impl MemoryPool {
    pub fn new(Size(bytes): Size) -> Arc<Self> {
        let units = Semaphore::new((bytes - RESERVE.min(bytes / 2)) / UNIT).into();
        Arc::new(Self { units, overcommit: Semaphore::new(1).into(), idle: Mutex::default() })
    }
}

/// The right to exceed the budget. It ends with the last reservation that relies on it.
type Overcommit = Mutex<Option<OwnedSemaphorePermit>>;

/// The memory account that the instances of one episode share. The default is unlimited.
#[derive(Clone, Default)]
pub struct MemoryAccount {
    pool: Option<Arc<MemoryPool>>,
    overcommit: Arc<Mutex<Weak<Overcommit>>>,
}

enum Allocation {
    Units(OwnedSemaphorePermit),
    Overcommitted(Arc<Overcommit>),
}

struct Waiting<'a>(&'a MemoryPool);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.idle.locked().waiting -= 1;
    }
}

impl MemoryAccount {
    pub(crate) fn new(pool: Arc<MemoryPool>) -> Self {
        Self { pool: Some(pool), overcommit: Arc::default() }
    }

    /// Holds instances that wait for a client, until others need their memory.
    pub fn park<T: Send + 'static>(&self, instances: T) -> Parked<T> {
        let pool = self.pool.clone().unwrap_or_else(|| MemoryPool::new(Size(0)));
        let mut idle = pool.idle.locked();
        let key = idle.next_key;
        idle.next_key += 1;
        if idle.waiting == 0 {
            idle.parked.insert(key, Box::new(instances));
        }
        drop(idle);
        Parked { pool, key, kind: PhantomData }
    }

    /// Gives up the right to overcommit, before a wait that may depend on another account having it.
    pub fn end_overcommit(&self) {
        if let Some(overcommit) = std::mem::take(&mut *self.overcommit.locked()).upgrade() {
            overcommit.locked().take();
        }
    }

    fn try_allocate(&self, pool: &MemoryPool, units: u32) -> Option<Allocation> {
        if let Ok(permit) = pool.units.clone().try_acquire_many_owned(units) {
            return Some(Allocation::Units(permit));
        }
        let own = self.overcommit.locked().upgrade().map(Allocation::Overcommitted);
        own.or_else(|| {
            Some(self.begin_overcommit(pool.overcommit.clone().try_acquire_owned().ok()?))
        })
    }

    async fn allocate(&self, pool: &MemoryPool, units: u32) -> Option<Allocation> {
        pool.idle.locked().waiting += 1;
        let _waiting = Waiting(pool);
        let evict = || pool.idle.locked().parked.pop_first();
        while evict().is_some() {
            if let Some(allocation) = self.try_allocate(pool, units) {
                return Some(allocation);
            }
        }
        tokio::select! {
            biased;
            permit = pool.units.clone().acquire_many_owned(units) => permit.ok().map(Allocation::Units),
            permit = pool.overcommit.clone().acquire_owned() => Some(self.begin_overcommit(permit.ok()?)),
        }
    }

    fn begin_overcommit(&self, permit: OwnedSemaphorePermit) -> Allocation {
        let overcommit = Arc::new(Mutex::new(Some(permit)));
        *self.overcommit.locked() = Arc::downgrade(&overcommit);
        Allocation::Overcommitted(overcommit)
    }
}

/// See [`MemoryAccount::park`].
pub struct Parked<T> {
    pool: Arc<MemoryPool>,
    key: u64,
    kind: PhantomData<fn() -> T>,
}

impl<T> Parked<T> {
    fn remove(&self) -> Option<Box<dyn Any + Send>> {
        self.pool.idle.locked().parked.remove(&self.key)
    }

    /// Returns `None` if the instances were evicted.
    pub fn take(self) -> Option<T>
    where
        T: 'static,
    {
        self.remove()?.downcast().ok().map(|instances| *instances)
    }
}

impl<T> Drop for Parked<T> {
    fn drop(&mut self) {
        self.remove();
    }
}

/// The memory reserved for one instance or program, until it is dropped.
pub(crate) struct Reservation {
    account: MemoryAccount,
    /// Instances share the pages that come from their plugin's file.
    image: usize,
    core: CorePermit,
    stopwatch: Stopwatch,
    units: usize,
    permits: Vec<OwnedSemaphorePermit>,
    overcommit: Option<Arc<Overcommit>>,
}

impl Reservation {
    pub fn new(
        account: MemoryAccount,
        image: usize,
        core: CorePermit,
        stopwatch: Stopwatch,
    ) -> Self {
        Self { account, image, core, stopwatch, units: 0, permits: Vec::new(), overcommit: None }
    }

    pub fn claimed(&self) -> usize {
        self.units * UNIT
    }

    /// While it waits, it holds no core and its wall clock is paused, so waiting changes no result.
    pub async fn grow_to(&mut self, bytes: usize) {
        let more = bytes.saturating_sub(self.image).div_ceil(UNIT).saturating_sub(self.units);
        let Some(pool) = self.account.pool.as_ref().filter(|_| more > 0) else { return };
        let units = more.try_into().unwrap_or(u32::MAX);
        let allocation = match self.account.try_allocate(pool, units) {
            None => {
                let allocate = self.account.allocate(pool, units);
                self.stopwatch.pause(self.core.release_during(allocate)).await
            }
            allocation => allocation,
        };
        match allocation {
            Some(Allocation::Units(permit)) => self.permits.push(permit),
            Some(Allocation::Overcommitted(overcommit)) => self.overcommit = Some(overcommit),
            None => {}
        }
        self.units += more;
    }
}
