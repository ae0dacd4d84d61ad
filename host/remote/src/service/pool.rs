//! The machines of a service: their leases and their health.

use std::fs::{File, TryLockError};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;
use roundpen_core::{Locked, ServiceAnswer};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::ServiceConfig;
use super::address::Address;

const LOCK_POLL: Duration = Duration::from_millis(20);

pub(super) struct Pool {
    pub name: String,
    pub is_exclusive: bool,
    /// For each machine, the addresses of all services on it.
    addresses: Vec<Vec<Arc<Address>>>,
    rest: Duration,
    patience: Duration,
    machines: Mutex<Vec<Machine>>,
    /// Makes leases first come, first served.
    queue: tokio::sync::Mutex<()>,
    returned: Notify,
}

#[derive(Default)]
struct Machine {
    holders: usize,
    leases: u64,
    unhealthy: Option<Unhealthy>,
}

struct Unhealthy {
    since: Instant,
    retry_at: Instant,
    why: String,
}

/// The use of one machine, until it is dropped.
pub struct Lease {
    pool: Arc<Pool>,
    pub(super) machine: usize,
    /// Keeps this user's other processes from leasing the machine.
    lock_file: Option<File>,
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
                lease.lock_file = self.lock_machine(lease.machine).await?;
            }
            // A healthy shared machine is not checked again for each episode.
            let is_due =
                self.is_exclusive || self.machines.locked()[lease.machine].unhealthy.is_some();
            if !is_due || self.check(lease.machine).await.is_ok() {
                return Ok(lease);
            }
        }
    }

    /// Checks machines until one is healthy.
    pub async fn check_any(&self) -> Result<(), String> {
        for machine in 0..self.addresses.len() {
            if self.check(machine).await.is_ok() {
                return Ok(());
            }
        }
        Err(format!(
            "no machine is well: {} {}",
            self.addresses[0][0].base,
            last_cause(&self.machines.locked()[..1])
        ))
    }

    async fn take(self: &Arc<Self>) -> Result<Lease, String> {
        let _first = self.queue.lock().await;
        loop {
            let wake = {
                let (mut machines, now) = (self.machines.locked(), Instant::now());
                let is_free = |it: &Machine| {
                    let may_retry = it.unhealthy.as_ref().is_none_or(|down| down.retry_at <= now);
                    may_retry && (it.holders == 0 || (!self.is_exclusive && it.unhealthy.is_none()))
                };
                let free = machines.iter_mut().enumerate().filter(|(_, it)| is_free(it));
                if let Some((machine, taken)) = free.min_by_key(|(_, it)| (it.holders, it.leases)) {
                    (taken.holders, taken.leases) = (taken.holders + 1, taken.leases + 1);
                    return Ok(Lease { pool: self.clone(), machine, lock_file: None });
                }
                let down = || machines.iter().filter_map(|it| it.unhealthy.as_ref());
                let deadline = down()
                    .map(|it| it.since + self.patience)
                    .max()
                    .filter(|_| down().count() == machines.len());
                if deadline.is_some_and(|end| end <= now) {
                    return Err(format!("no machine is well: the last {}", last_cause(&machines)));
                }
                down().map(|it| it.retry_at).filter(|&end| end > now).chain(deadline).min()
            };
            let wake = wake.unwrap_or_else(|| Instant::now() + self.rest);
            _ = tokio::time::timeout_at(wake, self.returned.notified()).await;
        }
    }

    /// Waits for the machine's lock file. Returns `None` where files cannot be locked.
    async fn lock_machine(&self, machine: usize) -> Result<Option<File>, String> {
        static CACHE: LazyLock<Cache> = LazyLock::new(Cache::open);
        let (address, began) = (self.addresses[machine][0].base.as_str(), Instant::now());
        let Some(file) = CACHE.lock_file(&sha256([address.as_bytes()])) else { return Ok(None) };
        while began.elapsed() <= self.patience {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                locked => return Ok(locked.ok().map(|()| file)),
            }
        }
        Err(format!(
            "another process holds {address}; give each its own `urls`, or raise `patience`"
        ))
    }

    async fn check(&self, machine: usize) -> Result<(), ()> {
        let mut has_health_check = false;
        for address in &self.addresses[machine] {
            address.check().await.map_err(|why| self.mark_unhealthy(machine, why))?;
            has_health_check |= address.has_health_path();
        }
        if has_health_check {
            self.mark_healthy(machine);
        }
        Ok(())
    }

    fn mark_unhealthy(&self, machine: usize, why: String) {
        let (now, unhealthy) = (Instant::now(), &mut self.machines.locked()[machine].unhealthy);
        if unhealthy.is_none() {
            tracing::warn!(
                "[service.{}]: {} {why}, and is rested",
                self.name,
                self.addresses[machine][0].base
            );
        }
        let since = unhealthy.as_ref().map_or(now, |earlier| earlier.since);
        *unhealthy = Some(Unhealthy { since, retry_at: now + self.rest, why });
    }

    fn mark_healthy(&self, machine: usize) {
        if self.machines.locked()[machine].unhealthy.take().is_some() {
            tracing::info!(
                "[service.{}]: {} is well again",
                self.name,
                self.addresses[machine][0].base
            );
            self.returned.notify_one();
        }
    }
}

fn last_cause(machines: &[Machine]) -> String {
    let down = machines.iter().filter_map(|it| it.unhealthy.as_ref());
    down.max_by_key(|it| it.retry_at).map(|it| it.why.clone()).unwrap_or_default()
}

impl Lease {
    /// Marks the machine unhealthy after a failed episode, so that the retry gets another.
    pub fn blame(&self, why: &str) {
        let healthy: Vec<_> =
            self.pool.machines.locked().iter().map(|it| it.unhealthy.is_none()).collect();
        // The task may be at fault, so the last healthy machine is kept.
        if healthy[self.machine] && healthy.iter().filter(|&&it| it).count() > 1 {
            self.pool
                .mark_unhealthy(self.machine, format!("was in an episode that failed ({why})"));
        }
    }

    /// Whether the machine was up, by its health check or `has_answered`, and is now down. A shared
    /// machine never counts, since another episode may have crashed it.
    pub async fn is_lost(&self, has_answered: bool) -> bool {
        for address in self.pool.addresses[self.machine].iter().filter(|_| self.pool.is_exclusive) {
            if (has_answered || address.has_health_path()) && address.is_down().await {
                return true;
            }
        }
        false
    }

    pub(super) fn record(&self, answer: &ServiceAnswer) {
        match answer {
            ServiceAnswer::Outage(why) => self.pool.mark_unhealthy(self.machine, why.clone()),
            ServiceAnswer::Response { status: ..500, .. } => self.pool.mark_healthy(self.machine),
            _ => {}
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A forked process may still have the file open.
        drop(self.lock_file.as_ref().map(File::unlock));
        self.pool.machines.locked()[self.machine].holders -= 1;
        self.pool.returned.notify_one();
    }
}
