//! vLLM servers that sample for training: by token ids, with the adapters that they are sent.

mod client;
mod completion;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::future::{join_all, try_join_all};
use roundpen_core::{PolicyError, SampleRequest, Sampled, TokenSampler};

use crate::ServerConfig;
use client::VllmClient;
use completion::TokenizerInfo;

/// An adapter, as the servers know it.
#[derive(Clone)]
pub struct ServedAdapter {
    /// Never used for other weights, since vLLM caches prefixes by it.
    pub name: String,
    /// A PEFT folder that the servers can read.
    pub folder: PathBuf,
}

/// Servers of one base model. Clones share them.
#[derive(Clone)]
pub struct ServerPool {
    clients: Arc<[VllmClient]>,
    tokenizer: Arc<TokenizerInfo>,
    /// Without it, the base model is sampled.
    adapter: Option<ServedAdapter>,
}

impl ServerPool {
    /// Connects to each server. `end_tokens` end a reply, and `vocabulary` is the number of logits.
    pub async fn connect(
        configs: &[ServerConfig],
        end_tokens: &[u32],
        vocabulary: usize,
    ) -> Result<Self> {
        let clients = try_join_all(configs.iter().map(VllmClient::connect)).await?;
        let tokenizer = TokenizerInfo { end_tokens: end_tokens.into(), vocabulary };
        Ok(Self { clients: clients.into(), tokenizer: tokenizer.into(), adapter: None })
    }

    /// The smallest `max_model_len` of the servers, if any reports one.
    pub fn context(&self) -> Option<usize> {
        self.clients.iter().filter_map(|client| client.context).min()
    }

    /// Fails unless the log-probabilities are those after the temperature and any grammar.
    pub async fn check_logprobs_are_processed(&self) -> Result<()> {
        let check = async |client: &VllmClient| {
            // With `top_k = 1`, a processed log-probability is 0.
            let request = SampleRequest {
                prompt: vec![self.tokenizer.vocabulary as u32 / 3],
                images: Vec::new(),
                budget: 4,
                temperature: 1.0,
                top_p: 1.0,
                top_k: 1,
                stop: Vec::new(),
                constraint: None,
                seed: 0,
                affinity: 0,
            };
            let sampled = client.sample(&request, None, &self.tokenizer).await;
            let sampled = sampled.map_err(|error| roundpen_core::Outage(error.to_string()))?;
            ensure!(
                sampled.logprobs.iter().all(|logprob| logprob.abs() < 1e-4),
                client.error_message(
                    "gives log-probabilities from before the temperature and the grammar, which would \
                     bias the importance correction; start it with `--logprobs-mode processed_logprobs`"
                )
            );
            Ok(())
        };
        try_join_all(self.clients.iter().map(check)).await.map(drop)
    }

    /// The same servers, sampling with `adapter`. It is an error unless each of them has it.
    pub async fn load(&self, adapter: &ServedAdapter) -> Result<Self> {
        let loaded = join_all(self.clients.iter().map(|client| client.load(adapter))).await;
        loaded.into_iter().collect::<Result<()>>()?;
        Ok(Self { adapter: Some(adapter.clone()), ..self.clone() })
    }

    /// A server that does not have the adapter, or is down, has nothing to free.
    pub async fn unload(&self, name: &str) {
        join_all(self.clients.iter().map(|client| client.unload(name))).await;
    }
}

#[async_trait::async_trait]
impl TokenSampler for ServerPool {
    /// An episode sticks to one server, and fails over only while that is down.
    async fn sample(&self, request: SampleRequest) -> Result<Sampled, PolicyError> {
        let count = self.clients.len();
        let mut result = Err(PolicyError::Unavailable("no server is named".into()));
        for client in
            self.clients.iter().cycle().skip((request.affinity % count as u64) as usize).take(count)
        {
            result = client.sample(&request, self.adapter.as_ref(), &self.tokenizer).await;
            if !matches!(result, Err(PolicyError::Unavailable(_))) {
                break;
            }
        }
        result
    }
}
