//! Everything that a run file names, loaded and checked before any work starts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use roundpen_chat::Processor;
use roundpen_core::{Group, Interrupt, Interrupted, Outage, Policy};
use roundpen_model::{Decoder, LocalSampler, LoraConfig, ModelFiles, Parameters};
use roundpen_remote::Server;
use roundpen_rollout::{Env, Granted, GroupPlan, Observers, Player, events};
use roundpen_sandbox::{Plugin, Sandbox};
use tokio::runtime::Runtime;

use crate::base::Base;
use crate::check::{check_prompts, check_tasks};
use crate::checkpoint::Saved;
use crate::collect::Collected;
use crate::metrics::Tally;
use crate::{Metrics, Purpose, RunFile, memory, samplers};

/// How often waiting work looks whether it should stop.
const GLANCE: Duration = Duration::from_millis(20);

/// The environments of a run file, and the runtime that their episodes are played on.
pub struct Environments {
    /// In the order of the file.
    pub all: Vec<Arc<Env>>,
    observers: Observers,
    /// What they were loaded in.
    pub sandbox: Sandbox,
    pub(crate) granted: Granted,
    /// The policy, if that is on a server.
    pub(crate) server: Option<Arc<Server>>,
    pub(crate) base: Arc<Base>,
    /// Where their episodes are played.
    pub runtime: Runtime,
    pub(crate) interrupt: Interrupt,
}

impl Environments {
    /// Loads every plugin and data file, and writes what it resolves back into `file`.
    pub fn load(file: &mut RunFile) -> Result<Self> {
        let runtime = Runtime::new()?;
        let (shown, copies) = (file.path.display().to_string(), file.folder().join("plugins"));
        let (mut granted, base) = (Granted::default(), Arc::new(Base::new(&file.model)));
        let server = granted.policy_server(file.model_server()?).context(shown.clone())?;
        let default = server.clone().map_or(base.clone() as Arc<dyn Policy>, |server| server);
        let granted = granted.with(&file.llm, &file.service, Some(default));
        let granted = granted.context(shown.clone())?;
        let sandbox = Sandbox::new().reaching(granted.outside.clone()).configured(file.sandbox);
        let all = runtime.block_on(Env::load_all(&sandbox, &mut file.env, &copies, &shown))?;
        let observers = runtime.block_on(Observers::load(&sandbox, &mut file.observer, &copies));
        let envs = Self {
            all,
            observers: observers.context(shown.clone())?,
            sandbox,
            granted,
            server,
            base,
            runtime,
            interrupt: Interrupt::default(),
        };
        envs.granted.check_grants(&envs.plugins().collect::<Vec<_>>()).context(shown)?;
        Ok(envs)
    }

    /// Loads them, and checks the servers and the tasks.
    pub(crate) fn prepare(file: &mut RunFile, purpose: Purpose) -> Result<Self> {
        file.check_policy(purpose)?;
        file.env.iter_mut().for_each(|env| env.only_evaluated = purpose == Purpose::Eval);
        let envs = Self::load(file)?;
        let checked = envs.runtime.block_on(envs.granted.check_servers());
        forgive_outage(checked, purpose).with_context(|| file.path.display().to_string())?;
        check_tasks(&envs, file, purpose)?;
        Ok(envs)
    }

    /// Every plugin of the run, once for each role.
    pub(crate) fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.all.iter().flat_map(|env| env.plugins()).chain(self.observers.plugins())
    }

    /// Tells the observers.
    pub(crate) fn model_loaded(&self, file: &RunFile, device: &str, processor: Option<&Processor>) {
        let model = &file.model;
        self.runtime.block_on(self.observers.model_loaded(
            &model.name,
            device,
            model.adapter.as_deref(),
            processor.map(Processor::describe),
        ));
    }

    /// Shows a step's metrics to the observers, and adds those that they have logged.
    pub(crate) fn after_step(&self, step: u64, played: &Collected, metrics: &mut Metrics) {
        let episodes =
            played.groups.iter().zip(&played.standings).flat_map(|(group, standings)| {
                group.episodes.iter().zip(standings).enumerate().map(
                    |(sample, (episode, standing))| {
                        events::standing(
                            &group.env,
                            episode,
                            (group.index, sample),
                            standing.advantage,
                        )
                    },
                )
            });
        let logged = self.runtime.block_on(self.observers.after_step(step, episodes, metrics));
        metrics.extend(Tally::combine(logged));
    }

    /// Plays groups of episodes, and waits for them all.
    pub fn play(
        &self,
        player: &Player,
        plans: impl IntoIterator<Item = GroupPlan>,
    ) -> Result<Vec<Group>> {
        self.wait(player.observed_by(&self.observers).play(plans))?
    }

    /// Waits for `work`, unless the run is interrupted.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        self.wait_unless(&self.interrupt, work)
    }

    pub(crate) fn wait_unless<T>(
        &self,
        interrupt: &Interrupt,
        work: impl Future<Output = T>,
    ) -> Result<T, Interrupted> {
        let mut work = std::pin::pin!(work);
        self.runtime.block_on(async {
            loop {
                match tokio::time::timeout(GLANCE, &mut work).await {
                    Ok(done) => return Ok(done),
                    Err(_) => interrupt.check()?,
                }
            }
        })
    }
}

/// A run is often checked before its servers are started.
fn forgive_outage(checked: Result<()>, purpose: Purpose) -> Result<()> {
    match checked {
        Err(error) if purpose == Purpose::DryRun && error.is::<Outage>() => {
            tracing::warn!("{error:#}");
            Ok(())
        }
        other => other,
    }
}

/// A run whose plugins, data, model and adapter are known to work. The weights are not yet loaded.
pub struct Run {
    /// The resolved settings.
    pub file: RunFile,
    pub(crate) envs: Environments,
    pub(crate) model: ModelFiles,
    /// The adapter to start from, unless LoRA is off.
    adapter: Option<Parameters>,
}

impl Run {
    /// Checks everything, starting with what needs no download.
    pub fn prepare(mut file: RunFile, purpose: Purpose) -> Result<Self> {
        let envs = Environments::prepare(&mut file, purpose)?;
        Self::with_model(file, envs, purpose)
    }

    pub(crate) fn with_model(
        mut file: RunFile,
        envs: Environments,
        purpose: Purpose,
    ) -> Result<Self> {
        let place = file.path.display().to_string();
        let model = ModelFiles::find(&mut file.model).context(place.clone())?;
        for env in &envs.all {
            let checked = env.grammar.iter().try_for_each(|grammar| model.check_grammar(grammar));
            checked.with_context(|| format!("{place}, env `{}`: its `grammar`", env.name))?;
        }
        let first_turns = check_prompts(&envs, &file, &model, purpose).context(place.clone())?;
        let lora = file.lora.clone().unwrap_or_default();
        if let Some(folder) = &file.model.adapter {
            ensure!(
                lora.enabled || purpose == Purpose::Eval || Parameters::is_whole_model(folder),
                "{place}: with LoRA off, `model.adapter` cannot be trained; turn LoRA on, or give what `roundpen merge` makes of it as `model.name`"
            );
            Saved::check_for(&file.model, folder)?;
        }
        let adapter = match &file.model.adapter {
            Some(folder) if Parameters::is_whole_model(folder) => None,
            Some(folder) => Some(Parameters::load_adapter(&model, folder)?),
            None if !lora.enabled => None,
            None => Some(Parameters::new_adapter(&model, &lora, file.seed).context(place)?),
        };
        let trained = adapter.as_ref().map_or_else(LoraConfig::off, |it| it.config().clone());
        file.resolve_lora(trained, "adapter")?;
        let run = Self { file, envs, model, adapter };
        if purpose == Purpose::DryRun {
            forgive_outage(samplers::connect(&run).map(drop), purpose)?;
            memory::report(&run, first_turns);
        }
        Ok(run)
    }

    /// The steps between evaluations, or 0 if there are none.
    pub(crate) fn eval_every(&self) -> u64 {
        if crate::evaluate::eval_sets(&self.envs).next().is_some() {
            self.file.eval.every
        } else {
            0
        }
    }

    /// Loads the weights.
    pub(crate) fn load_model(&self) -> Result<Arc<Decoder>> {
        let rank = self.file.lora.as_ref().map_or(0, LoraConfig::active_rank);
        let decoder = Arc::new(Decoder::load(&self.model, rank)?);
        tracing::info!("{} runs on {}", self.file.model.name, decoder.describe());
        Ok(decoder)
    }

    /// Loads the weights and any adapter, for a command that does not train.
    pub(crate) fn local_sampler(&mut self) -> Result<LocalSampler> {
        let decoder = self.load_model()?;
        let sampler = LocalSampler::new(&self.model, decoder.clone());
        if self.file.model.adapter.is_some() {
            sampler.set_parameters(self.take_parameters(&decoder)?);
        }
        self.envs.base.share(self.model.policy(sampler.base()));
        self.announce(&decoder);
        Ok(sampler)
    }

    /// Tells the observers, once plugins can call the model.
    pub(crate) fn announce(&self, decoder: &Decoder) {
        self.envs.model_loaded(
            &self.file,
            decoder.device_kind(),
            self.model.chat().processor().ok(),
        );
    }

    /// What the KL divergence is taken from, unless that is the base model: a frozen copy of what
    /// the run has started from.
    pub(crate) fn reference(&self, decoder: &Decoder) -> Result<Option<Parameters>> {
        let folder = self.file.model.adapter.as_deref().filter(|_| self.file.train.beta != 0.0);
        let load = |folder| match Parameters::is_whole_model(folder) {
            true => Parameters::all_weights(&self.model, decoder, Some(folder)),
            false => Parameters::load_adapter(&self.model, folder),
        };
        folder.map(load).transpose()
    }

    /// What training starts from. It can be taken once.
    pub(crate) fn take_parameters(&mut self, decoder: &Decoder) -> Result<Parameters> {
        let all =
            || Parameters::all_weights(&self.model, decoder, self.file.model.adapter.as_deref());
        self.adapter.take().map_or_else(all, Ok)
    }
}
