//! One vLLM server: its base model, its adapters, and its replies.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use roundpen_core::{Outage, PolicyError, SampleRequest, Sampled, Sampling, seed};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::models::{self, ChosenModel, ModelCard};
use super::{BaseModel, ServedAdapter, completion};
use crate::ServerConfig;
use crate::api_error::ContextOverflow;
use crate::endpoint::{Endpoint, RequestError};
use crate::retry::RequestQueue;

const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct VllmClient {
    config: ServerConfig,
    endpoint: Endpoint,
    queue: RequestQueue,
    /// For listing models and loading adapters, which must not wait behind completions.
    admin_queue: RequestQueue,
    pub served: ChosenModel,
}

impl VllmClient {
    pub async fn connect(config: &ServerConfig, model_name: &str) -> Result<Self> {
        config.check_ranges()?;
        let mut client = Self {
            config: config.clone(),
            endpoint: Endpoint::new(config)?,
            queue: RequestQueue::new(config.concurrency()),
            admin_queue: RequestQueue::new(1),
            served: ChosenModel::default(),
        };
        let listed = client.list().await.map_err(|failure| match failure {
            RequestError::Transient { why, .. } => {
                Outage(client.error_message(&format!("{why}; start it, or check `urls`"))).into()
            }
            other => anyhow!(client.error_message(other.why())),
        })?;
        client.served = models::choose(&listed, config.model.as_deref(), model_name)
            .map_err(|why| anyhow!(client.error_message(&why)))?;
        Ok(client)
    }

    /// `/models` decides whether it worked, since an attempt may have succeeded and lost its response.
    pub async fn load(&self, ServedAdapter { name, folder }: &ServedAdapter) -> Result<()> {
        let body = json!({"lora_name": name, "lora_path": folder});
        let why = match self.admin_call("load_lora_adapter", Some(&body), LOAD_TIMEOUT).await {
            Ok(_) => "does not list the adapter that it was sent".into(),
            Err(failure) if failure.status() == Some(404) => {
                "answers 404 to `load_lora_adapter`".into()
            }
            // vLLM answers 500 for any adapter that its engine refuses, such as for its rank.
            Err(failure @ RequestError::Transient { .. }) if failure.status() != Some(500) => {
                bail!(Outage(self.error_message(failure.why())))
            }
            Err(failure) => failure.why().to_owned(),
        };
        if self.list().await.is_ok_and(|listed| listed.iter().any(|card| card.id == *name)) {
            return Ok(());
        }
        bail!(self.error_message(&format!(
            "{why}. It needs VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, `--enable-lora`, a `--max-lora-rank` of at \
             least `lora.rank`, and to be able to read {}",
            folder.display()
        )))
    }

    pub async fn unload(&self, name: &str) {
        let body = json!({"lora_name": name});
        drop(self.endpoint.send("unload_lora_adapter", Some(&body), UNLOAD_TIMEOUT).await);
    }

    /// A reply ends where it would in this process, whatever the server makes of it. The server may
    /// go past a stop string that it was not sent, or end early at a `max_new_tokens` of its own.
    pub async fn sample(
        &self,
        request: &SampleRequest,
        adapter: Option<&ServedAdapter>,
        model: &BaseModel,
    ) -> Result<Sampled, PolicyError> {
        let stops = Sampling { stop: request.stop.clone(), ..Sampling::default() };
        let mut reply = Sampled { tokens: Vec::new(), logprobs: Vec::new(), entropy: 0.0 };
        let mut rest = request.clone();
        loop {
            for (token, logprob) in self.complete(&rest, adapter, model).await? {
                reply.tokens.push(token);
                reply.logprobs.push(logprob);
                // A sampled token's negative log-probability estimates the entropy without bias.
                reply.entropy -= f64::from(logprob);
                if model.end_tokens.contains(&token) || (model.has_stopped)(&reply.tokens, &stops) {
                    return Ok(reply);
                }
                rest.prompt.push(token);
                rest.budget -= 1;
            }
            // A second request would begin the grammar anew.
            if rest.budget == 0 || request.constraint.is_some() {
                return Ok(reply);
            }
            rest.seed = seed::derive(request.seed, "continuation", &[reply.tokens.len() as u64]);
        }
    }

    async fn complete(
        &self,
        request: &SampleRequest,
        adapter: Option<&ServedAdapter>,
        model: &BaseModel,
    ) -> Result<Vec<(u32, f32)>, PolicyError> {
        let served_name = adapter.map_or(&self.served.id, |it| &it.name);
        let body = completion::request(request, served_name, model)?;
        let body = &body;
        let attempt = || async move {
            let response = self.endpoint.send("completions", Some(body), self.config.timeout());
            completion::read(&response.await?, request, model)
        };
        let send = || self.queue.run(self.config.retries(), Instant::now(), attempt);
        let mut sampled = send().await;
        // A server that was restarted has lost its adapters.
        let is_not_found = sampled.as_ref().is_err_and(|failure| failure.status() == Some(404));
        if let Some(adapter) = adapter.filter(|_| is_not_found) {
            let loaded = self.load(adapter).await;
            loaded.map_err(|error| PolicyError::Unavailable(format!("{error:#}")))?;
            sampled = send().await;
        }
        if let Err(RequestError::BadRequest { api_error, .. }) = &sampled
            && let Some(ContextOverflow { limit, .. }) = api_error.overflow()
        {
            let why = format!("takes only {limit} tokens; set `sampling.max_total_tokens` to that");
            return Err(PolicyError::Unavailable(self.error_message(&why)));
        }
        sampled.map_err(|failure| {
            let mut why = self.error_message(failure.why());
            // The status is 500 if the server has settled on another backend since it started.
            let is_refused = matches!(failure, RequestError::BadRequest { .. });
            if request.constraint.is_some() && (is_refused || failure.status() == Some(500)) {
                why +=
                    "; for a grammar, start it with `--structured-outputs-config.backend guidance`";
            }
            PolicyError::Unavailable(why)
        })
    }

    pub fn error_message(&self, why: &str) -> String {
        format!("the server at {} {why}", self.endpoint.base)
    }

    pub async fn list(&self) -> Result<Vec<ModelCard>, RequestError> {
        let list = self.admin_call("models", None, LIST_TIMEOUT).await?;
        Ok(Vec::deserialize(&list["data"]).unwrap_or_default())
    }

    async fn admin_call(
        &self,
        route: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Value, RequestError> {
        let send = || self.endpoint.send(route, body, timeout);
        self.admin_queue.run(self.config.retries(), Instant::now(), send).await
    }
}
