//! OpenEnv's routes for each environment.

mod seeds;
mod session;
mod socket;
mod wire;

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use roundpen_http::HttpError;
use roundpen_rollout::Env;
use schemars::schema_for;
use serde_json::{Value, json};

use crate::body::Body;
use crate::{AppState, Shared, openapi, task};
use seeds::Seeds;
use session::ClientSession;
pub(crate) use wire::{EpisodeState, Reset, Step, StepResult};

type CurrentEnv = Extension<Arc<Env>>;

/// Each environment's routes are under its [`path`]. The first one's are also at the root.
pub(crate) fn routes(envs: &[Arc<Env>]) -> Router<Arc<AppState>> {
    let all = Vec::from_iter(envs.iter().map(|env| (env, Arc::<Seeds>::default())));
    let of = |(env, seeds): &(&Arc<Env>, Arc<Seeds>)| {
        Router::new()
            .route("/ws", get(socket::open))
            .route("/reset", post(reset))
            .route("/step", post(step))
            .route("/state", get(async || Json(EpisodeState::default())))
            .route("/schema", get(Json(schemas())))
            .route("/metadata", get(Json(metadata(env))))
            .route("/mcp", post(mcp))
            .layer(Extension(Arc::clone(env)))
            .layer(Extension(seeds.clone()))
    };
    let described = openapi::of_one_env();
    all.iter().fold(all.first().map(of).unwrap_or_default(), |routes, entry @ (env, _)| {
        let own = of(entry)
            .route("/health", get(Json(json!({"status": "healthy"}))))
            .route("/openapi.json", get(Json(openapi::below(&described, &path(env)))));
        routes.nest(&path(env), own)
    })
}

/// Any character of the name that a URL would change is percent-encoded.
pub(crate) fn path(env: &Env) -> String {
    let is_dots = env.name.bytes().all(|byte| byte == b'.');
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true if !is_dots => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("/envs/{}", env.name.bytes().map(encode).collect::<String>())
}

pub(crate) async fn list(State(service): Shared) -> Json<Vec<Value>> {
    Json(service.envs.iter().map(|env| metadata(env)).collect())
}

fn metadata(env: &Env) -> Value {
    let own = env.plugins().next();
    let splits = env.splits().map(|(name, tasks)| (name.to_owned(), json!(tasks.count())));
    json!({
        "name": env.name,
        "description": own.map_or("", |plugin| &plugin.manifest().description),
        "version": env!("CARGO_PKG_VERSION"),
        "path": path(env),
        "sha256": env.config.sha256,
        "max_turns": env.config.max_turns,
        "splits": splits.collect::<serde_json::Map<_, _>>(),
    })
}

fn schemas() -> Value {
    let observation = wire::observation_schema(&mut schemars::SchemaGenerator::default());
    json!({"action": schema_for!(wire::Action), "observation": observation, "state": schema_for!(EpisodeState)})
}

async fn reset(
    State(service): Shared,
    Extension(env): CurrentEnv,
    Extension(seeds): Extension<Arc<Seeds>>,
    body: Body,
) -> Result<Response, HttpError> {
    let reset: Reset = body.parse()?;
    let seed = if reset.names_task() { 0 } else { seeds.for_reset(service.limits.idle.0) };
    play(service, env, reset, seed, None).await
}

async fn step(
    State(service): Shared,
    Extension(env): CurrentEnv,
    Extension(seeds): Extension<Arc<Seeds>>,
    body: Body,
) -> Result<Response, HttpError> {
    let (reset, step): (Reset, _) = (body.parse()?, body.parse()?);
    let seed = seeds.for_step(reset.names_task()).map_err(HttpError::invalid)?;
    let seed = if reset.names_task() { 0 } else { seed };
    play(service, env, reset, seed, Some(step)).await
}

async fn play(
    service: Arc<AppState>,
    env: Arc<Env>,
    reset: Reset,
    default_seed: u64,
    step: Option<Step>,
) -> Result<Response, HttpError> {
    let mut session = ClientSession::new(service.clone(), env);
    let playing = async move {
        let _permit = session.service.graders.episodes.clone().acquire_owned().await;
        let first = session.reset(reset, default_seed).await?;
        let result = match step.filter(|_| !first.done) {
            Some(step) => session.step(step.action).await?,
            None => first,
        };
        anyhow::Ok(Json(result).into_response())
    };
    task::spawn_on(&service.workers, playing).await?.map_err(HttpError::invalid)
}

/// OpenEnv's validator wants JSON-RPC here. Tools belong to an episode's turns, so none is listed.
async fn mcp(body: Body) -> Json<Value> {
    let request = body.parse::<Value>().unwrap_or_default();
    let (key, value) = match request["method"].as_str() {
        Some("tools/list") => ("result", json!({"tools": []})),
        Some(_) => {
            ("error", json!({"code": -32601, "message": "only tools/list is known; play over /ws"}))
        }
        None => ("error", json!({"code": -32600, "message": "the request has no `method`"})),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], key: value}))
}
