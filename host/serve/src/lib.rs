//! The HTTP service: running code, scoring, and environments.
//!
//! Guests never run on the threads that answer HTTP, so health is answered under any load.

mod body;
mod metrics;
mod openapi;
mod openenv;
mod outbox;
mod programs;
mod score;
mod task;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use roundpen_core::Sampling;
use roundpen_core::config::{Size, Time};
use roundpen_http::{Drain, HttpError};
use roundpen_rollout::Env;
use roundpen_sandbox::Sandbox;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use body::BodyReader;
use metrics::Metrics;
use outbox::Outbox;
use programs::Programs;
use score::Graders;

/// The server's `--max-*` options.
#[derive(Clone, Copy)]
pub struct ServerLimits {
    /// The largest request body.
    pub body: Size,
    /// Requests that wait or are worked on.
    pub queue: usize,
    /// Open WebSockets.
    pub sessions: usize,
    /// After this long without a message, a session is closed.
    pub idle: Time,
    /// The highest time limit for `/run_code`.
    pub time: Time,
    /// The highest memory limit for `/run_code`.
    pub memory: Size,
}

/// What is served.
pub struct ServeConfig {
    /// Where the environments were loaded.
    pub sandbox: Sandbox,
    /// The first also has the routes without a name.
    pub envs: Vec<Arc<Env>>,
    /// What environments are told of the policy.
    pub sampling: Sampling,
    /// Plugins that may be asked for beside the built-ins and those of the environments.
    pub rewards: Vec<String>,
    /// Pure-Python packages for programs, and for the code that those rewards run.
    pub packages: Option<PathBuf>,
    /// Whether an episode's client gets all that its plugins report, which may hold the answer.
    pub shows_detail: bool,
}

struct AppState {
    envs: Vec<Arc<Env>>,
    sampling: Sampling,
    limits: ServerLimits,
    /// Where plugins run.
    workers: Handle,
    drain: Drain,
    bodies: BodyReader,
    outbox: Outbox,
    shows_detail: bool,
    sessions: Arc<Semaphore>,
    programs: Programs,
    graders: Graders,
    metrics: Metrics,
}

type Shared = State<Arc<AppState>>;

/// Loads what is served, and returns the routes. Plugins will run on the runtime that calls this.
pub async fn routes(config: ServeConfig, limits: ServerLimits, drain: Drain) -> Result<Router> {
    let service = Arc::new(AppState {
        graders: Graders::new(&config).await?,
        programs: Programs::new(config.packages.as_deref()).await?,
        envs: config.envs,
        sampling: config.sampling,
        limits,
        workers: Handle::current(),
        drain,
        bodies: BodyReader::new(limits),
        outbox: Outbox::new(limits.body),
        shows_detail: config.shows_detail,
        sessions: Semaphore::new(limits.sessions).into(),
        metrics: Metrics::new(),
    });
    let described = openapi::document(&service.envs);
    let unknown = async |request: Request| {
        let why = format!("there is no route {}; /openapi.json lists them", request.uri().path());
        HttpError(StatusCode::NOT_FOUND, why)
    };
    let routes = Router::new()
        .route("/run_code", post(programs::run_code))
        .route("/v1/ping", get(Json("pong")))
        .route("/score", post(score::score))
        .route("/health", get(Json(json!({"status": "healthy"}))))
        .route("/openapi.json", get(Json(described)))
        .route("/metrics", get(metrics::show))
        .route("/envs", get(openenv::list))
        .merge(openenv::routes(&service.envs))
        .route_layer(axum::middleware::map_response_with_state(service.clone(), outbox::bound))
        .route_layer(axum::middleware::from_fn_with_state(service.clone(), metrics::count))
        .fallback(unknown);
    Ok(routes.with_state(service))
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
