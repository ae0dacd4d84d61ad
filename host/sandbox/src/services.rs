//! The `http` import, and the machines that an episode holds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use roundpen_core::{Body, ServiceAnswer, ServiceCall, ServiceRequest};
use roundpen_remote::{Lease, Service};
use serde_json::json;

use crate::backends::{BackendCalls, replay_call};
use crate::bindings::{http, types};
use crate::imports::{ImportResult, PluginState};
use crate::meter::{FUEL_PER_BYTE, FUEL_PER_NANOSECOND};
use crate::{Failure, Fault, Plugin};

/// Bounds the number of requests and pauses, whose time is not counted as the plugin's.
const FUEL_PER_WAIT: u64 = 1_000_000;

/// Where a request goes, without the parts that may hold what the policy wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct Route([String; 3]);

impl Route {
    /// The service, the method, and the first segment of the path.
    pub fn of(call: &ServiceCall) -> Self {
        let [method, path] =
            ["method", "path"].map(|key| call.request[key].as_str().unwrap_or_default());
        let segment = path.split(['/', '?']).nth(1).unwrap_or_default();
        Self([&call.service, method, segment].map(String::from))
    }
}

/// The machines of an episode, by the names of their pools. Clones share them.
#[derive(Clone, Default)]
pub struct Leases(BTreeMap<String, Arc<Lease>>);

impl Leases {
    /// Leases a machine of each service that these plugins are granted. All episodes lease in the same
    /// order, so they cannot deadlock.
    pub async fn take(plugins: Vec<&Plugin>) -> Result<Self, Fault> {
        let mut pools = BTreeMap::new();
        for plugin in plugins {
            let access = &plugin.linked.access;
            for name in access.grants.services.values() {
                pools.extend(access.backends.services.get(name).map(|it| (it.pool(), it)));
            }
        }
        let mut leases = Self::default();
        for service in pools.into_values() {
            leases.of(service).await.map_err(|why| outage(service.pool(), &why))?;
        }
        Ok(leases)
    }

    /// Whether the episode has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a machine that was up has stopped answering. `has_answered` is whether it has answered
    /// this episode.
    pub async fn is_lost(&self, has_answered: bool) -> bool {
        for lease in self.0.values() {
            if lease.is_lost(has_answered).await {
                return true;
            }
        }
        false
    }

    /// Marks the machines unhealthy after a failed episode, so that its retry gets others.
    pub fn blame(&self, why: &str) {
        self.0.values().for_each(|lease| lease.blame(why));
    }

    async fn of(&mut self, service: &Service) -> Result<Arc<Lease>, String> {
        if let Some(lease) = self.0.get(service.pool()) {
            return Ok(lease.clone());
        }
        let lease = Arc::new(service.lease().await?);
        self.0.insert(service.pool().into(), lease.clone());
        Ok(lease)
    }
}

fn outage(name: &str, why: &str) -> Fault {
    Fault::Unavailable(format!("the service `{name}`: {why}"))
}

impl BackendCalls {
    /// Outside an episode, an instance takes a lease of its own.
    async fn send(
        &mut self,
        service: &Service,
        request: &ServiceRequest,
        timeout: Option<Duration>,
    ) -> ServiceAnswer {
        let lease = match self.leases.of(service).await {
            Ok(lease) => lease,
            Err(why) => return ServiceAnswer::Outage(why),
        };
        let began = Instant::now();
        let answer = service.send(&lease, request, timeout).await;
        self.waited += began.elapsed();
        answer
    }
}

impl PluginState {
    /// Ends the plugin's call if it has waited too long.
    fn time_left(&self) -> Result<Duration, Failure> {
        let limit = self.limits.service_time;
        let left = limit.0.checked_sub(self.own.calls.waited).filter(|left| !left.is_zero());
        left.ok_or_else(|| Fault::Unavailable(format!("it has waited for services for over {limit}; if it needs more, raise `limits.service_time`")).into())
    }
}

impl http::Host for PluginState {
    async fn send(&mut self, incoming: http::Request) -> ImportResult<http::Response> {
        let http::Request { service: name, method, path, headers, body, timeout_ms } = incoming;
        let access = self.own.calls.access.clone();
        let Some(table) = access.grants.services.get(&name) else {
            let why = format!("no service `{name}` is granted; add it to `grants.services`");
            return Ok(Err(types::Fault::Settings(why)));
        };
        let sent = ServiceRequest { method, path, headers, body: Body::Bytes(body.into()) };
        let (request, left) = (json!(sent), self.time_left()?);
        let bytes = request.to_string().len() + sent.body.bytes().len();
        self.fuel.charge(FUEL_PER_WAIT + bytes as u64 * FUEL_PER_BYTE);

        let own = &mut self.own;
        let calls = &mut own.calls;
        let timeout = timeout_ms.map(|ms| left.min(Duration::from_millis(ms.into())));
        let (by, number) = (calls.by.clone(), calls.sent);
        calls.sent += 1;
        let answer = match (&calls.recorded, access.backends.services.get(table)) {
            (Some(recorded), _) => {
                let call = recorded.services.iter().find(|it| it.by == by && it.number == number);
                replay_call(
                    number,
                    (&name, &request),
                    call.map(|it| ((it.service.as_str(), &it.request), &it.answer)),
                )?
            }
            (None, Some(service)) => {
                // Whoever holds the machine may be waiting for memory.
                if !calls.leases.0.contains_key(service.pool()) {
                    own.account.end_overcommit();
                }
                own.stopwatch
                    .pause(own.core.release_during(calls.send(service, &sent, timeout)))
                    .await
            }
            (None, None) => {
                return Err(Failure::Host(format!("there is no [service.{table}]")).into());
            }
        };
        let result = match &answer {
            ServiceAnswer::Response { status, headers, body } => {
                let of_headers: usize =
                    headers.iter().map(|(name, value)| name.len() + value.len()).sum();
                self.fuel.charge((of_headers + body.bytes().len()) as u64 * FUEL_PER_BYTE);
                Ok(http::Response {
                    status: *status,
                    headers: headers.clone(),
                    body: body.bytes().into(),
                })
            }
            ServiceAnswer::Refusal(why) => Err(types::Fault::Rejected(why.clone())),
            ServiceAnswer::Outage(why) => {
                Err(types::Fault::Unavailable(outage(&name, why).to_string()))
            }
        };
        let call = ServiceCall { by, number, service: name, request, answer };
        self.own.calls.finished.services.push(call);
        Ok(result)
    }

    async fn pause(&mut self, ms: u32) -> wasmtime::Result<()> {
        let as_fuel = u64::from(ms) * 1_000_000 * FUEL_PER_NANOSECOND;
        // With no service to wait for, it is a sleep like any other.
        if self.own.calls.access.grants.services.is_empty() {
            self.fuel.charge(as_fuel);
            return Ok(());
        }
        self.fuel.charge(FUEL_PER_WAIT);
        self.fuel.move_clock(as_fuel);
        let time = Duration::from_millis(ms.into());
        self.own.calls.waited += time;
        self.time_left()?;
        if self.own.calls.recorded.is_none() {
            self.own.stopwatch.pause(self.own.core.release_during(tokio::time::sleep(time))).await;
        }
        Ok(())
    }
}
