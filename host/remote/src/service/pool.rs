//! The machines of a service: who holds which, and which are resting.

use std::fs::{File, TryLockError};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use roundpen_core::ServiceAnswer;
use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::ServiceConfig;
use super::address::Address;

const BETWEEN_CLAIMS: Duration = Duration::from_millis(20);

pub(super) struct Pool {
    pub name: String,
    pub is_exclusive: bool,
    /// For each machine, the addresses of all services on it.
    addresses: Vec<Vec<Arc<Address>>>,
    rest: Duration,
    patience: Duration,
    machines: Mutex<Vec<Machine>>,
    /// Leases are given in the order in which they were asked for.
    queue: tokio::sync::Mutex<()>,
    returned: Notify,
}

#[derive(Default)]
struct Machine {
    holders: usize,
    leases: u64,
    sickness: Option<Sickness>,
}

struct Sickness {
    since: Instant,
    rests_until: Instant,
    why: String,
}

/// The use of one machine, until it is dropped.
pub struct Lease {
    pool: Arc<Pool>,
    pub(super) machine: usize,
    /// Keeps this user's other processes from the machine.
    claim: Option<File>,
}

impl Pool {
    pub fn new(name: &str, config: &ServiceConfig, addresses: Vec<Vec<Arc<Address>>>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            is_exclusive: config.is_leased(),
            machines: Mutex::new(addresses.iter().map(|_| Machine::default()).collect()),
            addresses,
            rest: config.rest.0,
            patience: config.patience.0,
            queue: tokio::sync::Mutex::default(),
            returned: Notify::new(),
        })
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Lease, String> {
        loop {
            let mut lease = self.take().await?;
            if self.is_exclusive {
                lease.claim = self.claim(lease.machine).await?;
            }
            // A shared machine that is well would be asked once for each episode, to no use.
            let is_due = self.is_exclusive || self.lock()[lease.machine].sickness.is_some();
            if !is_due || self.check(lease.machine).await.is_ok() {
                return Ok(lease);
            }
        }
    }

    /// Checks machines until one is well.
    pub async fn check_any(&self) -> Result<(), String> {
        for machine in 0..self.addresses.len() {
            if self.check(machine).await.is_ok() {
                return Ok(());
            }
        }
        Err(format!(
            "no machine is well: {} {}",
            self.addresses[0][0].base,
            last_cause(&self.lock()[..1])
        ))
    }

    async fn take(self: &Arc<Self>) -> Result<Lease, String> {
        let _first = self.queue.lock().await;
        loop {
            let wake = {
                let (mut machines, now) = (self.lock(), Instant::now());
                let is_free = |it: &Machine| {
                    let is_rested = it.sickness.as_ref().is_none_or(|sick| sick.rests_until <= now);
                    is_rested && (it.holders == 0 || (!self.is_exclusive && it.sickness.is_none()))
                };
                let free = machines.iter_mut().enumerate().filter(|(_, it)| is_free(it));
                if let Some((machine, taken)) = free.min_by_key(|(_, it)| (it.holders, it.leases)) {
                    (taken.holders, taken.leases) = (taken.holders + 1, taken.leases + 1);
                    return Ok(Lease { pool: self.clone(), machine, claim: None });
                }
                let sick = || machines.iter().filter_map(|it| it.sickness.as_ref());
                let last_hope = sick()
                    .map(|it| it.since + self.patience)
                    .max()
                    .filter(|_| sick().count() == machines.len());
                if last_hope.is_some_and(|end| end <= now) {
                    return Err(format!("no machine is well: the last {}", last_cause(&machines)));
                }
                sick().map(|it| it.rests_until).filter(|&end| end > now).chain(last_hope).min()
            };
            let wake = wake.unwrap_or_else(|| Instant::now() + self.rest);
            _ = tokio::time::timeout_at(wake, self.returned.notified()).await;
        }
    }

    /// Waits for the machine's lock file. Gives nothing where files cannot be locked.
    async fn claim(&self, machine: usize) -> Result<Option<File>, String> {
        static CACHE: LazyLock<Cache> = LazyLock::new(Cache::open);
        let (address, began) = (self.addresses[machine][0].base.as_str(), Instant::now());
        let Some(file) = CACHE.lock_file(&sha256([address.as_bytes()])) else { return Ok(None) };
        while began.elapsed() <= self.patience {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(BETWEEN_CLAIMS).await,
                locked => return Ok(locked.ok().map(|()| file)),
            }
        }
        Err(format!(
            "another process holds {address}; give each its own `urls`, or raise `patience`"
        ))
    }

    async fn check(&self, machine: usize) -> Result<(), ()> {
        let mut is_proven = false;
        for address in &self.addresses[machine] {
            address.check().await.map_err(|why| self.set_sick(machine, why))?;
            is_proven |= address.has_health_path();
        }
        if is_proven {
            self.set_well(machine);
        }
        Ok(())
    }

    fn set_sick(&self, machine: usize, why: String) {
        let (now, sickness) = (Instant::now(), &mut self.lock()[machine].sickness);
        if sickness.is_none() {
            tracing::warn!(
                "[service.{}]: {} {why}, and is rested",
                self.name,
                self.addresses[machine][0].base
            );
        }
        let since = sickness.as_ref().map_or(now, |earlier| earlier.since);
        *sickness = Some(Sickness { since, rests_until: now + self.rest, why });
    }

    fn set_well(&self, machine: usize) {
        if self.lock()[machine].sickness.take().is_some() {
            tracing::info!(
                "[service.{}]: {} is well again",
                self.name,
                self.addresses[machine][0].base
            );
            self.returned.notify_one();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Machine>> {
        self.machines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn last_cause(machines: &[Machine]) -> String {
    let sick = machines.iter().filter_map(|it| it.sickness.as_ref());
    sick.max_by_key(|it| it.rests_until).map(|it| it.why.clone()).unwrap_or_default()
}

impl Lease {
    /// Rests the machine, since its episode has failed, if the next try can then have another.
    pub fn blame(&self, why: &str) {
        let well: Vec<_> = self.pool.lock().iter().map(|it| it.sickness.is_none()).collect();
        // The task may be at fault, and must not put every machine to rest.
        if well[self.machine] && well.iter().filter(|&&it| it).count() > 1 {
            self.pool.set_sick(self.machine, format!("was in an episode that failed ({why})"));
        }
    }

    /// Whether the machine was well, by its health check or since it `has_answered`, and is now down.
    /// A shared one may be down for another episode's doing.
    pub async fn is_lost(&self, has_answered: bool) -> bool {
        for address in self.pool.addresses[self.machine].iter().filter(|_| self.pool.is_exclusive) {
            if (has_answered || address.has_health_path()) && address.is_down().await {
                return true;
            }
        }
        false
    }

    pub(super) fn note(&self, answer: &ServiceAnswer) {
        match answer {
            ServiceAnswer::Outage(why) => self.pool.set_sick(self.machine, why.clone()),
            ServiceAnswer::Response { status: ..500, .. } => self.pool.set_well(self.machine),
            _ => {}
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A forked process may still have the file open.
        drop(self.claim.as_ref().map(File::unlock));
        self.pool.lock()[self.machine].holders -= 1;
        self.pool.returned.notify_one();
    }
}
