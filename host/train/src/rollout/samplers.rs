//! Where a run's replies are sampled: on its own ranks, or on servers.

mod throttle;
mod vllm;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_chat::TokenPolicy;
use roundpen_core::{Policy, TokenSampler};
use roundpen_model::{Decoder, LocalSampler, Parameters};
use roundpen_remote::{BaseModel, ServerPool};
use roundpen_rollout::Player;

use crate::run_file::{Correction, VllmConfig};
use crate::{Run, Workers};
use throttle::Throttle;
use vllm::{Adapters, LoadedAdapter};

pub(crate) struct Samplers {
    run: Arc<Run>,
    workers: Workers,
    backend: Backend,
    context: usize,
    /// Of the base model. All others are made from it, to share its bound on open episodes.
    player: Player,
    throttle: Arc<Throttle>,
    current: Option<Arc<PolicyVersion>>,
}

enum Backend {
    Ranks(LocalSampler),
    Servers(Adapters),
}

/// The policy after some steps. Servers hold its adapter until it is dropped.
pub(crate) struct PolicyVersion {
    pub step: u64,
    pub for_training: Player,
    pub for_eval: Player,
    /// Of `for_training`.
    pub throttle: Arc<Throttle>,
    _loaded: Option<LoadedAdapter>,
}

/// Connects to the run's servers, if it has any, and checks that they can sample for it.
pub(crate) fn connect_servers(run: &Run) -> Result<Option<ServerPool>> {
    let check = async |config: &VllmConfig| {
        let (file, chat) = (&run.file, run.model.chat().clone());
        ensure!(
            chat.processor().is_err(),
            "a server is sent token ids, which cannot carry images; remove it to train a vision model"
        );
        let model = BaseModel {
            name: file.model.name.clone(),
            end_tokens: chat.end_tokens().into(),
            vocabulary: run.model.vocabulary(),
            has_stopped: Box::new(move |sampled, sampling| chat.has_stopped(sampled, sampling)),
        };
        let servers = ServerPool::connect(&config.servers(), model).await?;
        let is_plain = file.sampling.temperature == 1.0
            && file.train.final_temperature.is_none()
            && run.envs.all.iter().all(|env| env.grammar.is_none());
        if !is_plain && config.correction != Correction::None {
            servers.check_logprobs_are_processed().await?;
        }
        Ok(servers)
    };
    let connected = run.file.vllm.as_ref().map(|config| run.envs.runtime.block_on(check(config)));
    connected.transpose().with_context(|| format!("{}: [vllm]", run.file.path.display()))
}

/// The same for a run that trains. Its adapters go on the servers' base model, and on nothing else.
pub(crate) fn connect_for_training(run: &Run) -> Result<Option<ServerPool>> {
    let servers = connect_servers(run)?;
    ensure!(
        !servers.as_ref().is_some_and(ServerPool::names_an_adapter),
        "{}: `vllm.model` names an adapter; remove it, and set `model.adapter` to that adapter's folder",
        run.file.path.display()
    );
    Ok(servers)
}

impl Samplers {
    /// Also sets the base model for plugins' calls. `folder` is the run's.
    pub fn new(
        run: &Arc<Run>,
        decoder: &Arc<Decoder>,
        workers: &Workers,
        servers: Option<ServerPool>,
        folder: &Path,
    ) -> Result<Self> {
        let context = run
            .model
            .context()
            .min(servers.as_ref().and_then(ServerPool::context).unwrap_or(usize::MAX));
        let (base, backend): (Arc<dyn TokenSampler>, _) = match servers {
            Some(servers) => {
                (Arc::new(servers.clone()), Backend::Servers(Adapters::new(run, servers, folder)?))
            }
            None => {
                let own = LocalSampler::new(&run.model, decoder.clone());
                (workers.sampler(own.clone(), true), Backend::Ranks(own))
            }
        };
        let base = Arc::new(TokenPolicy { chat: run.model.chat().clone(), context, sampler: base });
        run.envs.base.share(base.clone());
        let throttle =
            Arc::new(Throttle::new(run.file.vllm.as_ref().map(VllmConfig::total_concurrency)));
        Ok(Self {
            run: run.clone(),
            workers: workers.clone(),
            backend,
            context,
            player: Player::new(base),
            throttle,
            current: None,
        })
    }

    /// Sends the parameters after `step` to all ranks and servers, unless they have them already.
    pub fn sync_weights(
        &mut self,
        parameters: &Parameters,
        step: u64,
    ) -> Result<Arc<PolicyVersion>> {
        // The previous version is dropped first, so that a server never needs room for both.
        if let Some(current) = self.current.take().filter(|current| current.step == step) {
            return Ok(self.current.insert(current).clone());
        }
        self.run.envs.wait(self.workers.broadcast(parameters))??;
        let (sampler, loaded): (Arc<dyn TokenSampler>, _) = match &self.backend {
            Backend::Ranks(own) => {
                own.set_parameters(parameters.clone());
                (self.workers.sampler(own.clone(), false), None)
            }
            Backend::Servers(adapters) => {
                let sent = adapters.send(parameters, step);
                let (servers, loaded) = sent.context("the adapter did not reach every server")?;
                (Arc::new(servers), Some(loaded))
            }
        };
        let chat = self.run.model.chat().clone();
        let policy: Arc<dyn Policy> =
            Arc::new(TokenPolicy { chat, context: self.context, sampler });
        let version = PolicyVersion {
            step,
            for_training: self.player.with_policy(self.throttle.wrap(policy.clone())),
            for_eval: self.player.with_policy(policy),
            throttle: self.throttle.clone(),
            _loaded: loaded,
        };
        Ok(self.current.insert(Arc::new(version)).clone())
    }

    /// Lets the servers unload the current adapter.
    pub fn unload(&mut self) {
        self.current = None;
    }

    /// Makes room for an update. Ranks can then sample again only after the next `sync_weights`.
    pub fn free_kv_cache(&self) {
        if let Backend::Ranks(own) = &self.backend {
            own.free_memory();
        }
    }
}
