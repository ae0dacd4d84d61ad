//! One vLLM server: its base model, its adapters, and its replies.

use std::time::Duration;

use anyhow::{Result, bail};
use roundpen_core::config::suggest;
use roundpen_core::{Outage, PolicyError, SampleRequest, Sampled};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::ServedAdapter;
use super::completion::{self, TokenizerInfo};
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
    base: String,
    pub context: Option<usize>,
}

impl VllmClient {
    pub async fn connect(config: &ServerConfig) -> Result<Self> {
        config.check_ranges()?;
        let mut client = Self {
            config: config.clone(),
            endpoint: Endpoint::new(config)?,
            queue: RequestQueue::new(config.concurrency()),
            admin_queue: RequestQueue::new(1),
            base: String::new(),
            context: None,
        };
        let listed = client.list().await.map_err(|failure| match failure {
            RequestError::Transient { why, .. } => {
                Outage(client.error_message(&format!("{why}; start it, or check `urls`"))).into()
            }
            other => anyhow::anyhow!(client.error_message(other.why())),
        })?;
        let bases = listed.iter().filter(|entry| entry["parent"].is_null());
        let bases: Vec<_> = bases.filter_map(|it| Some((it["id"].as_str()?, it))).collect();
        let is_wanted = |(id, _): &&(&str, _)| config.model.as_ref().is_none_or(|it| it == id);
        let Some((id, entry)) = bases.iter().find(is_wanted) else {
            bail!(client.error_message(&match &config.model {
                Some(model) => format!(
                    "has no model `{model}`; {}",
                    suggest(model, bases.iter().map(|it| it.0))
                ),
                None => "lists no model; check `urls`".into(),
            }));
        };
        client.base = (*id).into();
        client.context = entry["max_model_len"].as_u64().map(|tokens| tokens as usize);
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
            Err(failure @ RequestError::Transient { .. }) => {
                bail!(Outage(self.error_message(failure.why())))
            }
            Err(failure) => failure.why().to_owned(),
        };
        if self.list().await.is_ok_and(|listed| listed.iter().any(|entry| entry["id"] == **name)) {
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

    pub async fn sample(
        &self,
        request: &SampleRequest,
        adapter: Option<&ServedAdapter>,
        tokenizer: &TokenizerInfo,
    ) -> Result<Sampled, PolicyError> {
        let body =
            completion::request(request, adapter.map_or(&self.base, |it| &it.name), tokenizer)?;
        let body = &body;
        let attempt = || async move {
            let response = self.endpoint.send("completions", Some(body), self.config.timeout());
            completion::read(&response.await?, request, tokenizer)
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
        sampled.map_err(|failure| PolicyError::Unavailable(self.error_message(failure.why())))
    }

    pub fn error_message(&self, why: &str) -> String {
        format!("the server at {} {why}", self.endpoint.base)
    }

    async fn list(&self) -> Result<Vec<Value>, RequestError> {
        let list = self.admin_call("models", None, LIST_TIMEOUT).await?;
        Ok(list["data"].as_array().cloned().unwrap_or_default())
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
