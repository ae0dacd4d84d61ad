//! Prometheus metrics.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use roundpen_rollout::Verdict;

use crate::Shared;

/// No value of a label comes from a client.
type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    programs: Family<Labels<1>, Counter>,
    outcomes: Family<Labels<1>, Counter>,
    fuel: Counter,
    pub missing_modules: Counter,
    pub episodes: Gauge,
    queue: Gauge,
    running: Gauge,
    sessions: Gauge,
}

/// Adds 1 to a gauge until it is dropped.
pub(crate) struct GaugeGuard(Gauge);

impl GaugeGuard {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }

        let mut registry = Registry::with_prefix("roundpen");
        let it = &mut registry;
        let requests = add(it, "requests", "Answered requests");
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        let seconds = Family::new_with_constructor(buckets);
        it.register("request_seconds", "The time to answer", seconds.clone());
        Self {
            requests,
            seconds,
            programs: add(it, "programs", "Programs, by how they ended"),
            outcomes: add(it, "outcomes", "Graded rows and episodes"),
            fuel: add(it, "fuel", "Fuel of those programs, rows and episodes"),
            missing_modules: add(
                it,
                "missing_modules",
                "Programs that failed for want of a module",
            ),
            episodes: add(it, "episodes", "Episodes and rows that are open"),
            queue: add(it, "queue", "Requests that wait or are worked on"),
            running: add(it, "programs_running", "Programs that have an instance"),
            sessions: add(it, "sessions", "Open WebSockets"),
            registry,
        }
    }

    pub fn program(&self, ending: &str, fuel: u64) {
        self.programs.get_or_create(&[("ending", ending.into())]).inc();
        self.fuel.inc_by(fuel);
    }

    pub fn verdict(&self, verdict: &Verdict) {
        self.outcomes.get_or_create(&[("outcome", verdict.outcome.name().into())]).inc();
        self.fuel.inc_by(verdict.fuel);
    }
}

pub(crate) async fn count(
    State(service): Shared,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let (began, metrics) = (Instant::now(), &service.metrics);
    let response = next.run(request).await;
    let route = ("route", route.as_str().to_owned());
    let status = ("status", response.status().as_str().to_owned());
    metrics.requests.get_or_create(&[route.clone(), status]).inc();
    metrics.seconds.get_or_create(&[route]).observe(began.elapsed().as_secs_f64());
    response
}

pub(crate) async fn show(State(service): Shared) -> impl IntoResponse {
    let metrics = &service.metrics;
    metrics.queue.set(service.bodies.count() as i64);
    metrics.running.set(service.programs.running() as i64);
    metrics.sessions.set((service.limits.sessions - service.sessions.available_permits()) as i64);
    let mut text = String::new();
    // Writing to a string does not fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &metrics.registry);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
