//! The HTTP services that a run file grants to plugins.

mod address;
mod pool;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::config::{Size, Time, one_or_many, suggest};
use roundpen_core::{Outage, ServiceAnswer, ServiceRequest};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use address::Address;
pub use pool::Lease;
use pool::Pool;

roundpen_core::with_defaults! {
    /// A `[service.NAME]` table.
    #[derive(Clone, Debug, Deserialize, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct ServiceConfig {
        /// Its endpoints, each on a machine of its own.
        #[serde(alias = "url", deserialize_with = "one_or_many")]
        urls: Vec<String>,
        /// A machine serves one episode at a time, unless this is false.
        lease: Option<bool>,
        /// The service that runs on the same machines, in the same order, and is leased with it.
        with: Option<String>,
        /// A path that a machine must answer with success before it is used.
        health: Option<String>,
        key_env: Option<String>,
        /// For a request that sets none.
        timeout: Time = Time(Duration::from_secs(90)),
        max_reply: Size = Size(32 << 20),
        concurrency: NonZeroUsize = const { NonZeroUsize::new(64).unwrap() },
        /// How long an unhealthy machine is left out before it is checked again.
        rest: Time = Time(Duration::from_secs(10)),
        /// How long episodes wait while all machines are unhealthy.
        patience: Time = Time(Duration::from_secs(60)),
    }
}

/// The services of a run, by their names in the run file.
#[derive(Default)]
pub struct Services(BTreeMap<String, Service>);

/// One service, on one or more machines.
pub struct Service {
    /// One for each machine of the pool.
    addresses: Vec<Arc<Address>>,
    pool: Arc<Pool>,
    permits: Semaphore,
}

impl Services {
    /// Checks the tables and reads the keys, without using the network.
    pub fn new(tables: &BTreeMap<String, ServiceConfig>) -> Result<Self> {
        let mut addresses = BTreeMap::new();
        for (name, table) in tables {
            let opened = table.check(tables).and_then(|()| {
                table.urls.iter().map(|url| Address::new(url, table).map(Arc::new)).collect()
            });
            let opened: Vec<Arc<Address>> = opened.with_context(|| format!("[service.{name}]"))?;
            addresses.insert(name.as_str(), opened);
        }
        let (mut all, mut leased) = (BTreeMap::new(), BTreeMap::new());
        for (name, table) in tables.iter().filter(|(_, table)| table.with.is_none()) {
            if table.lease.is_none() {
                tracing::info!(
                    "each machine of [service.{name}] serves one episode at a time; if it keeps no state, `lease = false` is faster"
                );
            }
            for address in addresses[name.as_str()].iter().filter(|_| table.is_leased()) {
                if let Some(other) = leased.insert(address.base.as_str(), name) {
                    bail!(
                        "[service.{name}]: {} is also in [service.{other}], so two episodes could share it; list it once, or set `lease = false` if it keeps no state",
                        address.base
                    );
                }
            }
            let members: Vec<_> = tables
                .iter()
                .filter(|(own, it)| *own == name || it.with.as_ref() == Some(name))
                .collect();
            let machine = |at: usize| {
                members.iter().map(|(own, _)| addresses[own.as_str()][at].clone()).collect()
            };
            let pool = Pool::new(name, table, (0..table.urls.len()).map(machine).collect());
            for (own, table) in members {
                let permits = Semaphore::new(table.concurrency.get().min(Semaphore::MAX_PERMITS));
                let addresses = addresses[own.as_str()].clone();
                all.insert(own.clone(), Service { addresses, pool: pool.clone(), permits });
            }
        }
        Ok(Self(all))
    }

    /// By its name in the run file.
    pub fn get(&self, name: &str) -> Option<&Service> {
        self.0.get(name)
    }

    /// Their names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Fails if some service has no healthy machine.
    pub async fn check(&self) -> Result<()> {
        for (name, service) in self.0.iter().filter(|(name, service)| **name == service.pool.name) {
            let checked = service.pool.check_any().await;
            checked.map_err(|why| Outage(format!("[service.{name}]: {why}")))?;
        }
        Ok(())
    }
}

impl ServiceConfig {
    fn is_leased(&self) -> bool {
        self.lease != Some(false)
    }

    fn check(&self, tables: &BTreeMap<String, Self>) -> Result<()> {
        ensure!(!self.urls.is_empty(), "it has no `urls`; list its addresses");
        ensure!(
            !self.timeout.0.is_zero() && !self.rest.0.is_zero(),
            "`timeout` and `rest` must be above 0"
        );
        let Some(name) = self.with.clone() else { return Ok(()) };
        let leaders = || tables.iter().filter(|(_, it)| it.with.is_none());
        let (_, leader) = leaders().find(|(own, _)| **own == name).with_context(|| {
            let remedy = suggest(&name, leaders().map(|(name, _)| name.as_str()));
            format!("`with` must name a service that has no `with` itself; {remedy}")
        })?;
        ensure!(
            leader.urls.len() == self.urls.len(),
            "it has {} `urls`, and [service.{name}] has {}; list one for each machine, in the same order",
            self.urls.len(),
            leader.urls.len()
        );
        ensure!(
            leader.is_leased() || self.lease != Some(true),
            "`lease` belongs in [service.{name}]; move it there"
        );
        Ok(())
    }
}

impl Service {
    /// Services on the same machines share this name, and one lease.
    pub fn pool(&self) -> &str {
        &self.pool.name
    }

    /// Waits for a healthy machine. The error says why there is none.
    pub async fn lease(&self) -> Result<Lease, String> {
        self.pool.lease().await
    }

    /// Sends a request to the leased machine, which is marked unhealthy if no whole response comes.
    pub async fn send(
        &self,
        lease: &Lease,
        request: &ServiceRequest,
        timeout: Option<Duration>,
    ) -> ServiceAnswer {
        let _permit = self.permits.acquire().await;
        let answer = self.addresses[lease.machine].send(request, timeout).await;
        lease.record(&answer);
        answer
    }
}
