//! One vLLM server: its base model, its adapters, and its replies.

use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::StatusCode;
use roundpen_core::config::suggest;
use roundpen_core::{Outage, PolicyError, SampleRequest, Sampled};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::ServedAdapter;
use super::completion::{self, Tokenizer};
use crate::ServerConfig;
use crate::complaint::Overflow;
use crate::endpoint::{Endpoint, Fault};
use crate::gate::{Errand, Gate};

const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Member {
    config: ServerConfig,
    endpoint: Endpoint,
    replies: Gate,
    /// One call at a time, which waits behind no reply.
    chores: Gate,
    base: String,
    pub context: Option<usize>,
}

impl Member {
    pub async fn connect(config: &ServerConfig) -> Result<Self> {
        config.check_ranges()?;
        let mut member = Self {
            config: config.clone(),
            endpoint: Endpoint::new(config)?,
            replies: Gate::new(config.concurrency()),
            chores: Gate::new(1),
            base: String::new(),
            context: None,
        };
        let listed = member.list().await.map_err(|fault| match fault {
            Fault::Passing { why, .. } => {
                Outage(member.says(&format!("{why}; start it, or check `urls`"))).into()
            }
            other => anyhow::anyhow!(member.says(other.why())),
        })?;
        let bases = listed.iter().filter(|entry| entry["parent"].is_null());
        let bases: Vec<_> = bases.filter_map(|it| Some((it["id"].as_str()?, it))).collect();
        let is_wanted = |(id, _): &&(&str, _)| config.model.as_ref().is_none_or(|it| it == id);
        let Some((id, entry)) = bases.iter().find(is_wanted) else {
            bail!(member.says(&match &config.model {
                Some(model) => format!(
                    "has no model `{model}`; {}",
                    suggest(model, bases.iter().map(|it| it.0))
                ),
                None => "lists no model; check `urls`".into(),
            }));
        };
        member.base = (*id).into();
        member.context = entry["max_model_len"].as_u64().map(|tokens| tokens as usize);
        Ok(member)
    }

    /// The list decides, since a first try may have worked though its answer was lost.
    pub async fn load(&self, ServedAdapter { name, folder }: &ServedAdapter) -> Result<()> {
        let body = json!({"lora_name": name, "lora_path": folder});
        let why = match self.chore("load_lora_adapter", Some(&body), LOAD_TIMEOUT).await {
            Ok(_) => "does not list the adapter that it was sent".into(),
            Err(Fault::Lasting { status: Some(StatusCode::NOT_FOUND), .. }) => {
                "answers 404 to `load_lora_adapter`".into()
            }
            Err(fault @ Fault::Passing { .. }) => bail!(Outage(self.says(fault.why()))),
            Err(fault) => fault.why().to_owned(),
        };
        if self.list().await.is_ok_and(|listed| listed.iter().any(|entry| entry["id"] == **name)) {
            return Ok(());
        }
        bail!(self.says(&format!(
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
        tokenizer: &Tokenizer,
    ) -> Result<Sampled, PolicyError> {
        let body =
            completion::request(request, adapter.map_or(&self.base, |it| &it.name), tokenizer)?;
        let ask = Ask { member: self, body: &body, request, tokenizer };
        let send = async || self.replies.run(&ask, self.config.retries(), Instant::now()).await;
        let mut answer = send().await;
        // A server that was restarted has lost its adapters.
        if let (Err(Fault::Lasting { status: Some(StatusCode::NOT_FOUND), .. }), Some(adapter)) =
            (&answer, adapter)
        {
            let loaded = self.load(adapter).await;
            loaded.map_err(|error| PolicyError::Unavailable(format!("{error:#}")))?;
            answer = send().await;
        }
        if let Err(Fault::Objection { complaint, .. }) = &answer
            && let Some(Overflow { limit, .. }) = complaint.overflow()
        {
            let why = format!("takes only {limit} tokens; set `sampling.max_total_tokens` to that");
            return Err(PolicyError::Unavailable(self.says(&why)));
        }
        let sampled = answer.and_then(|answer| completion::read(&answer, request, tokenizer));
        sampled.map_err(|fault| PolicyError::Unavailable(self.says(fault.why())))
    }

    pub fn says(&self, why: &str) -> String {
        format!("the server at {} {why}", self.endpoint.base)
    }

    async fn list(&self) -> Result<Vec<Value>, Fault> {
        let mut list = self.chore("models", None, LIST_TIMEOUT).await?;
        Ok(list
            .get_mut("data")
            .and_then(Value::as_array_mut)
            .map(std::mem::take)
            .unwrap_or_default())
    }

    async fn chore(
        &self,
        route: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Value, Fault> {
        let chore = Chore { endpoint: &self.endpoint, route, body, timeout };
        self.chores.run(&chore, self.config.retries(), Instant::now()).await
    }
}

struct Chore<'a> {
    endpoint: &'a Endpoint,
    route: &'a str,
    body: Option<&'a Value>,
    timeout: Duration,
}

#[async_trait::async_trait]
impl Errand for Chore<'_> {
    async fn attempt(&self) -> Result<Value, Fault> {
        self.endpoint.send(self.route, self.body, self.timeout).await
    }

    async fn server_lives(&self) -> bool {
        false
    }
}

struct Ask<'a> {
    member: &'a Member,
    body: &'a Value,
    request: &'a SampleRequest,
    tokenizer: &'a Tokenizer,
}

#[async_trait::async_trait]
impl Errand for Ask<'_> {
    async fn attempt(&self) -> Result<Value, Fault> {
        let Member { endpoint, config, .. } = self.member;
        let answer = endpoint.send("completions", Some(self.body), config.timeout()).await?;
        completion::read(&answer, self.request, self.tokenizer).map(|_| answer)
    }

    async fn server_lives(&self) -> bool {
        false
    }
}
