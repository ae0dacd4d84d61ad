//! The joint bound on the memory of instances. One that wants to grow waits for room.
//!
//! Nobody waits for ever: one account at a time may overdraw, and so finishes, and instances that
//! wait for a client are dropped to make room.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use roundpen_core::config::Size;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::seat::Seat;
use crate::stopwatch::Stopwatch;

/// Memory is claimed in these.
const UNIT: usize = 1 << 20;
/// Kept free for the overdraft, unless that is over half of all. It is an instance's default limit.
const RESERVE: usize = 256 << 20;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct MemoryPool {
    units: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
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
        Arc::new(Self { units, overdraft: Semaphore::new(1).into(), idle: Mutex::default() })
    }
}

/// The right to exceed the pool. It ends with the last share that relies on it.
type Overdraft = Mutex<Option<OwnedSemaphorePermit>>;

/// What the instances of one episode draw on. The default is bounded by nothing.
#[derive(Clone, Default)]
pub struct Account {
    pool: Option<Arc<MemoryPool>>,
    overdraft: Arc<Mutex<Weak<Overdraft>>>,
}

enum Claim {
    Units(OwnedSemaphorePermit),
    Overdrawn(Arc<Overdraft>),
}

struct Waiting<'a>(&'a MemoryPool);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.idle).waiting -= 1;
    }
}

impl Account {
    pub(crate) fn new(pool: Arc<MemoryPool>) -> Self {
        Self { pool: Some(pool), overdraft: Arc::default() }
    }

    /// Holds instances that wait for a client, until others need their memory.
    pub fn park<T: Send + 'static>(&self, instances: T) -> Parked<T> {
        let pool = self.pool.clone().unwrap_or_else(|| MemoryPool::new(Size(0)));
        let mut idle = lock(&pool.idle);
        let key = idle.next_key;
        idle.next_key += 1;
        if idle.waiting == 0 {
            idle.parked.insert(key, Box::new(instances));
        }
        drop(idle);
        Parked { pool, key, kind: PhantomData }
    }

    /// Lets another account overdraw, before a wait that may depend on that.
    pub fn end_overdraft(&self) {
        if let Some(overdraft) = std::mem::take(&mut *lock(&self.overdraft)).upgrade() {
            lock(&overdraft).take();
        }
    }

    fn try_claim(&self, pool: &MemoryPool, units: u32) -> Option<Claim> {
        if let Ok(permit) = pool.units.clone().try_acquire_many_owned(units) {
            return Some(Claim::Units(permit));
        }
        let own = lock(&self.overdraft).upgrade().map(Claim::Overdrawn);
        own.or_else(|| Some(self.overdraw(pool.overdraft.clone().try_acquire_owned().ok()?)))
    }

    async fn claim(&self, pool: &MemoryPool, units: u32) -> Option<Claim> {
        lock(&pool.idle).waiting += 1;
        let _waiting = Waiting(pool);
        let evict = || lock(&pool.idle).parked.pop_first();
        while evict().is_some() {
            if let Some(claim) = self.try_claim(pool, units) {
                return Some(claim);
            }
        }
        tokio::select! {
            biased;
            permit = pool.units.clone().acquire_many_owned(units) => permit.ok().map(Claim::Units),
            permit = pool.overdraft.clone().acquire_owned() => Some(self.overdraw(permit.ok()?)),
        }
    }

    fn overdraw(&self, permit: OwnedSemaphorePermit) -> Claim {
        let overdraft = Arc::new(Mutex::new(Some(permit)));
        *lock(&self.overdraft) = Arc::downgrade(&overdraft);
        Claim::Overdrawn(overdraft)
    }
}

/// See [`Account::park`].
pub struct Parked<T> {
    pool: Arc<MemoryPool>,
    key: u64,
    kind: PhantomData<fn() -> T>,
}

impl<T> Parked<T> {
    fn remove(&self) -> Option<Box<dyn Any + Send>> {
        lock(&self.pool.idle).parked.remove(&self.key)
    }

    /// Gives nothing if they were evicted.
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

/// What one instance or program has claimed, until it is dropped.
pub(crate) struct Share {
    account: Account,
    /// Instances share the pages that come from their plugin's file.
    image: usize,
    seat: Seat,
    stopwatch: Stopwatch,
    units: usize,
    permits: Vec<OwnedSemaphorePermit>,
    overdraft: Option<Arc<Overdraft>>,
}

impl Share {
    pub fn new(account: Account, image: usize, seat: Seat, stopwatch: Stopwatch) -> Self {
        Self { account, image, seat, stopwatch, units: 0, permits: Vec::new(), overdraft: None }
    }

    pub fn claimed(&self) -> usize {
        self.units * UNIT
    }

    /// While it waits, it holds no core and its wall clock stands still, so no verdict changes.
    pub async fn grow_to(&mut self, bytes: usize) {
        let more = bytes.saturating_sub(self.image).div_ceil(UNIT).saturating_sub(self.units);
        let Some(pool) = self.account.pool.as_ref().filter(|_| more > 0) else { return };
        let units = more.try_into().unwrap_or(u32::MAX);
        let claim = match self.account.try_claim(pool, units) {
            None => self.stopwatch.pause(self.seat.vacate(self.account.claim(pool, units))).await,
            claim => claim,
        };
        match claim {
            Some(Claim::Units(permit)) => self.permits.push(permit),
            Some(Claim::Overdrawn(overdraft)) => self.overdraft = Some(overdraft),
            None => {}
        }
        self.units += more;
    }
}
