//! The client of an Atropos API server.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, StatusCode, Url};
use roundpen_core::Outage;
use roundpen_core::text::excerpt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::transport;

const TIMEOUT: Duration = Duration::from_secs(120);
const RETRIES: u32 = 4;
const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// The queue between environments and a trainer.
pub struct AtroposApi {
    client: Client,
    base: Url,
}

/// The trainer's settings. Both are -1 before it has registered.
#[derive(Deserialize)]
pub struct TrainerInfo {
    /// In sequences.
    pub batch_size: i64,
    /// Of one sequence.
    pub max_token_len: i64,
}

/// The registration of an environment.
#[derive(Serialize)]
pub struct EnvRequest<'a> {
    /// The server appends a number to tell equal names apart.
    pub desired_name: &'a str,
    /// The longest sequence that it will send.
    pub max_token_length: usize,
    /// Its share beside other environments.
    pub weight: f64,
    /// The sequences of each post.
    pub group_size: usize,
    /// Its least share of a batch.
    pub min_batch_allocation: Option<f64>,
}

/// The response to a registration.
#[derive(Deserialize)]
pub struct Registered {
    /// Names the environment in posts.
    pub env_id: u64,
    /// The trainer's first step.
    pub starting_step: i64,
    /// The step at which it is done.
    pub num_steps: i64,
}

/// The trainer's progress, and the size of the queue.
#[derive(Deserialize)]
pub struct QueueStatus {
    /// The batches that it has been handed.
    pub current_step: i64,
    /// In groups.
    pub queue_size: u64,
}

impl AtroposApi {
    /// Checks the URL, without using the network.
    pub fn new(url: &str) -> Result<Self> {
        let base = transport::parse_http_url(url)
            .context("--url is no address; write it as http://localhost:8000")?;
        Ok(Self { client: transport::client(&base)?, base })
    }

    /// `GET /info`.
    pub async fn info(&self) -> Result<TrainerInfo> {
        self.call("info", None).await
    }

    /// Returns `None` until the trainer has asked for its first batch.
    pub async fn register(&self, env: &EnvRequest<'_>) -> Result<Option<Registered>> {
        let answer: Value = self.call("register-env", Some(json!(env))).await?;
        let registered = (answer["status"] == "success").then(|| Registered::deserialize(answer));
        Ok(registered.transpose()?)
    }

    /// `GET /status`.
    pub async fn status(&self) -> Result<QueueStatus> {
        self.call("status", None).await
    }

    /// Whether the environment is still registered. After a reset or restart, the server answers 500.
    pub async fn is_registered(&self, env_id: u64) -> Result<bool> {
        let asked = self.exchange(Method::GET, "status-env", Some(json!({"env_id": env_id})));
        Ok(asked.await?.0 != StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// Posts one group.
    pub async fn send(&self, group: Value) -> Result<()> {
        self.call::<Value>("scored_data", Some(group)).await.map(drop)
    }

    /// Unregisters an environment, which frees its share of the batches.
    pub async fn disconnect(&self, env_id: u64) -> Result<()> {
        self.call::<Value>("disconnect-env", Some(json!({"env_id": env_id}))).await.map(drop)
    }

    async fn call<T: DeserializeOwned>(&self, route: &str, body: Option<Value>) -> Result<T> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let ((status, bytes), server) = (self.exchange(method, route, body).await?, self.name());
        let said = || excerpt(&String::from_utf8_lossy(&bytes), 300);
        ensure!(
            status.is_success(),
            "{server} answers /{route} with {status} ({}); check --url",
            said()
        );
        serde_json::from_slice(&bytes)
            .map_err(|_| anyhow!("{server} answers /{route} with `{}`; check --url", said()))
    }

    async fn exchange(
        &self,
        method: Method,
        route: &str,
        body: Option<Value>,
    ) -> Result<(StatusCode, Vec<u8>)> {
        let url = transport::route_url(&self.base, route);
        let (body, mut tried) = (body.map(|body| body.to_string()), 0);
        loop {
            let mut request = self.client.request(method.clone(), url.clone()).timeout(TIMEOUT);
            if let Some(body) = body.clone() {
                request = request.header(CONTENT_TYPE, "application/json").body(body);
            }
            let exchange = async {
                let mut response = request.send().await?;
                let bytes = transport::read_body(&mut response, MAX_RESPONSE_BYTES).await?;
                reqwest::Result::Ok((response.status(), bytes.unwrap_or_default()))
            };
            match exchange.await {
                Ok(answer) => return Ok(answer),
                // A post that may have arrived is not sent twice.
                Err(error) if tried < RETRIES && (error.is_connect() || method == Method::GET) => {
                    tokio::time::sleep(Duration::from_millis(250 << tried)).await;
                    tried += 1;
                }
                Err(error) => {
                    let ((what, cause), server) = (transport::describe_error(error), self.name());
                    let why = format!(
                        "{server} {what} ({cause}); start it with `run-api`, or correct --url"
                    );
                    return Err(Outage(why).into());
                }
            }
        }
    }

    fn name(&self) -> String {
        format!("the Atropos server at {}", self.base.origin().ascii_serialization())
    }
}
