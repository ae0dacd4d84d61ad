//! Where a run's replies are sampled: on its own ranks, or on servers.

mod meter;
mod served;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_chat::TokenPolicy;
use roundpen_core::{Policy, TokenSampler};
use roundpen_model::{Decoder, LocalSampler, Parameters};
use roundpen_remote::ServerPool;
use roundpen_rollout::Player;

use crate::run_file::{Correction, VllmConfig};
use crate::{Crew, Run};
pub(crate) use meter::Meter;
use served::{Adapters, Loaded};

pub(crate) struct Samplers {
    run: Arc<Run>,
    crew: Crew,
    place: Place,
    context: usize,
    /// Of the base model. All others are made from it, to share its bound on open episodes.
    player: Player,
    pub meter: Arc<Meter>,
}

enum Place {
    Ranks(LocalSampler),
    Servers(Adapters),
}

/// The policy after some steps. Servers hold its adapter until it is dropped.
pub(crate) struct Version {
    pub step: u64,
    pub for_training: Player,
    pub for_eval: Player,
    _loaded: Option<Loaded>,
}

/// Reaches the run's servers, if it has any, and checks that they can sample for it.
pub(crate) fn connect(run: &Run) -> Result<Option<ServerPool>> {
    let check = async |config: &VllmConfig| {
        let (file, chat) = (&run.file, run.model.chat());
        ensure!(
            chat.processor().is_err(),
            "a server is sent token ids, which cannot carry images; remove it to train a vision model"
        );
        let servers =
            ServerPool::connect(&config.servers(), chat.end_tokens(), run.model.vocabulary())
                .await?;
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

impl Samplers {
    /// Also gives plugins the base model. `folder` is the run's.
    pub fn new(
        run: &Arc<Run>,
        decoder: &Arc<Decoder>,
        crew: &Crew,
        servers: Option<ServerPool>,
        folder: &Path,
    ) -> Result<Self> {
        let context = run
            .model
            .context()
            .min(servers.as_ref().and_then(ServerPool::context).unwrap_or(usize::MAX));
        let (base, place): (Arc<dyn TokenSampler>, _) = match servers {
            Some(servers) => {
                (Arc::new(servers.clone()), Place::Servers(Adapters::new(run, servers, folder)?))
            }
            None => {
                let own = LocalSampler::new(&run.model, decoder.clone());
                (crew.sampler(own.clone(), true), Place::Ranks(own))
            }
        };
        let base = Arc::new(TokenPolicy { chat: run.model.chat().clone(), context, sampler: base });
        run.envs.base.share(base.clone());
        let meter = Arc::new(Meter::new(run.file.vllm.as_ref().map(VllmConfig::places)));
        Ok(Self {
            run: run.clone(),
            crew: crew.clone(),
            place,
            context,
            player: Player::new(base),
            meter,
        })
    }

    /// Hands the parameters after `step` to all who sample or train with them.
    pub fn publish(&self, parameters: &Parameters, step: u64) -> Result<Version> {
        self.run.envs.wait(self.crew.share(parameters))??;
        let (sampler, loaded): (Arc<dyn TokenSampler>, _) = match &self.place {
            Place::Ranks(own) => {
                own.set_parameters(parameters.clone());
                (self.crew.sampler(own.clone(), false), None)
            }
            Place::Servers(adapters) => {
                let sent = adapters.send(parameters, step);
                let (servers, loaded) = sent.context("the adapter did not reach every server")?;
                (Arc::new(servers), Some(loaded))
            }
        };
        let chat = self.run.model.chat().clone();
        let policy: Arc<dyn Policy> =
            Arc::new(TokenPolicy { chat, context: self.context, sampler });
        Ok(Version {
            step,
            for_training: self.player.with_policy(self.meter.around(policy.clone())),
            for_eval: self.player.with_policy(policy),
            _loaded: loaded,
        })
    }

    /// Makes room for an update. Ranks can then sample again only after the next `publish`.
    pub fn free_memory(&self) {
        if let Place::Ranks(own) = &self.place {
            own.free_memory();
        }
    }
}
