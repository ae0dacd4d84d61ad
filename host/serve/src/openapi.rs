//! The OpenAPI document. Its schemas come from the types that are read and written.

use std::sync::Arc;

use roundpen_core::Outcome;
use roundpen_rollout::Env;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::openenv::{self, EpisodeState, Reset, Step, StepResult};
use crate::programs::{RunCodeRequest, RunCodeResponse};
use crate::score::ScoreRequest;

const COMMON_ERRORS: [(&str, &str); 2] =
    [("401", "The token is missing"), ("403", "From another origin")];
const POST_ERRORS: [(&str, &str); 5] = [
    ("400", "The body broke off"),
    ("408", "The body came too slowly"),
    ("413", "The body is too large"),
    ("422", "The request is wrong"),
    ("504", "The server is busy; send the request again"),
];

struct OpenApi {
    types: SchemaGenerator,
    paths: Map<String, Value>,
}

pub(crate) fn document(envs: &[Arc<Env>]) -> Value {
    let mut it = OpenApi::new();
    let (request, response) = (it.schema::<RunCodeRequest>(), it.schema::<RunCodeResponse>());
    it.post("/run_code", "Run a program, as SandboxFusion does", request, response);
    let request = it.schema::<ScoreRequest>();
    it.post("/score", "Grade completions", request, results());
    it.get("/v1/ping", "Whether the server is there", json!({"const": "pong"}));
    it.get("/envs", "The metadata of each environment", json!({"type": "array"}));
    it.get("/metrics", "Metrics for Prometheus", json!({}));
    it.paths["/metrics"]["get"]["responses"]["200"]["content"] =
        json!({"application/openmetrics-text": {"schema": {"type": "string"}}});
    let root = envs.first().map(|_| String::new());
    for prefix in root.into_iter().chain(envs.iter().map(|env| openenv::path(env))) {
        it.add_env(&prefix);
    }
    it.finish()
}

/// The routes of an environment, as OpenEnv's validator looks for them.
pub(crate) fn of_one_env() -> Value {
    let mut it = OpenApi::new();
    it.add_env("");
    it.finish()
}

/// `document`, with its paths starting at `prefix`.
pub(crate) fn below(document: &Value, prefix: &str) -> Value {
    let mut moved = document.clone();
    moved["servers"] = json!([{"url": prefix}]);
    moved
}

fn results() -> Value {
    let verdict = json!({
        "type": "object",
        "required": ["outcome", "reward", "fuel", "metrics", "detail"],
        "properties": {
            "outcome": {"enum": Outcome::ALL.map(Outcome::name)},
            "reward": {"type": ["number", "null"], "description": "Null for `ungradable` and `failed`."},
            "fuel": {"type": "integer"},
            "metrics": {"type": "object"},
            "detail": {},
        },
    });
    let results =
        json!({"type": "array", "items": verdict, "description": "One for each row, in order."});
    json!({"type": "object", "required": ["results"], "properties": {"results": results}})
}

fn content(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

impl OpenApi {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        let mut it = Self { types: settings.into_generator(), paths: Map::new() };
        it.get("/health", "Whether the server is well", json!({"type": "object"}));
        it
    }

    fn schema<T: JsonSchema>(&mut self) -> Value {
        self.types.subschema_for::<T>().into()
    }

    fn add_env(&mut self, prefix: &str) {
        let (reset, step) = (self.schema::<Reset>(), self.schema::<Step>());
        let (result, state) = (self.schema::<StepResult>(), self.schema::<EpisodeState>());
        let (object, at) = (json!({"type": "object"}), |route| format!("{prefix}/{route}"));
        let both = json!({"allOf": [step, reset]});
        self.post(
            &at("reset"),
            "The first turn of a new episode; longer ones need /ws",
            reset,
            result.clone(),
        );
        self.post(&at("step"), "Answer the first turn of a new episode", both, result);
        self.get(&at("state"), "Always empty, since HTTP keeps no episode", state);
        self.get(&at("schema"), "The schemas of action, observation and state", object.clone());
        self.get(&at("metadata"), "The environment's name, digest and splits", object.clone());
        self.post(&at("mcp"), "JSON-RPC, with an empty list of tools", json!({}), object);
    }

    fn get(&mut self, path: &str, summary: &str, response: Value) {
        self.paths.insert(path.into(), json!({"get": operation(summary, response, &[])}));
    }

    fn post(&mut self, path: &str, summary: &str, request: Value, response: Value) {
        let mut post = operation(summary, response, &POST_ERRORS);
        post["requestBody"] = content("JSON", request);
        self.paths.insert(path.into(), json!({"post": post}));
    }

    fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "roundpen", "version": env!("CARGO_PKG_VERSION")},
            "paths": self.paths,
            "components": {
                "schemas": self.types.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
            "security": [{}, {"token": []}],
        })
    }
}

fn operation(summary: &str, response: Value, errors: &[(&str, &str)]) -> Value {
    let mut responses = json!({"200": content("Done", response)});
    for (status, meaning) in COMMON_ERRORS.iter().chain(errors) {
        let detail = json!({"type": "object", "properties": {"detail": {"type": "string"}}});
        responses[status] = content(meaning, detail);
    }
    json!({"summary": summary, "responses": responses})
}
