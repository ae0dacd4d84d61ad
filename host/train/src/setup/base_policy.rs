//! The policy's model with its adapter off, which answers plugins' model calls by default.

use std::sync::Arc;

use anyhow::Result;
use roundpen_core::{Completion, Policy, PolicyError, Request};
use roundpen_model::{Decoder, LocalSampler, ModelConfig, ModelFiles};
use tokio::sync::OnceCell;

/// It shares the policy's weights. Where a person is the policy, they are loaded at the first call.
pub(crate) struct BasePolicy {
    config: ModelConfig,
    loaded: OnceCell<Result<Arc<dyn Policy>, String>>,
}

impl BasePolicy {
    pub fn new(config: &ModelConfig) -> Self {
        Self { config: config.clone(), loaded: OnceCell::new() }
    }

    pub fn share(&self, policy: Arc<dyn Policy>) {
        // A plugin that called it while it was being checked has loaded weights of its own.
        drop(self.loaded.set(Ok(policy)));
    }
}

fn load(mut config: ModelConfig) -> Result<Arc<dyn Policy>> {
    tracing::info!("a plugin calls a model that has no server, so {} is loaded", config.name);
    let files = ModelFiles::find(&mut config)?;
    Ok(files.policy(LocalSampler::new(&files, Arc::new(Decoder::load(&files, 0)?))))
}

#[async_trait::async_trait]
impl Policy for BasePolicy {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let loading = || async {
            let config = self.config.clone();
            let loaded = async { tokio::task::spawn_blocking(|| load(config)).await? };
            loaded.await.map_err(|error| format!("it has no `url` in an [llm] table, and the base model cannot be loaded: {error:#}"))
        };
        self.loaded
            .get_or_init(loading)
            .await
            .clone()
            .map_err(PolicyError::Failed)?
            .reply(request)
            .await
    }
}
