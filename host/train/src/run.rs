//! Everything that a run file names, loaded and checked before any work starts.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_chat::Processor;
use roundpen_core::{Group, Outage};
use roundpen_model::{Adapter, Decoder, LocalPolicy, ModelFiles};
use roundpen_rollout::{Env, GroupPlan, Observers, Player, events};
use roundpen_sandbox::{Plugin, Sandbox};
use tokio::runtime::Runtime;

use crate::check::{check_prompts, check_tasks};
use crate::collect::Collected;
use crate::metrics::Tally;
use crate::{Granted, Metrics, Purpose, RunFile};

/// The environments of a run file, and the runtime that their episodes are played on.
pub struct Environments {
    /// In the order of the file.
    pub all: Vec<Arc<Env>>,
    observers: Observers,
    pub(crate) granted: Granted,
    pub(crate) runtime: Runtime,
}

impl Environments {
    /// Loads every plugin and data file, and writes what it resolves back into `file`.
    pub fn load(file: &mut RunFile) -> Result<Self> {
        let runtime = Runtime::new()?;
        let (shown, copies) = (file.path.display().to_string(), file.folder().join("plugins"));
        let granted = Granted::of_run(file).context(shown.clone())?;
        let sandbox = Sandbox::new().reaching(granted.outside.clone());
        let mut all = Vec::new();
        let (mut names, mut sets) = (HashSet::new(), HashSet::new());
        for (index, config) in file.env.iter_mut().enumerate() {
            let label =
                config.name.clone().map_or(format!("env[{index}]"), |name| format!("env `{name}`"));
            let place = format!("{shown}, {label}");
            let env =
                runtime.block_on(Env::load(&sandbox, config, &copies)).context(place.clone())?;
            ensure!(
                names.insert(env.name.clone()),
                "{place}: two environments are called `{}`; give each a `name`",
                env.name
            );
            let compiled = env.grammar.iter().try_for_each(roundpen_remote::check_grammar);
            compiled.with_context(|| format!("{place}: its `grammar`"))?;
            for set in &env.eval_sets {
                ensure!(
                    sets.insert(set.name.clone()),
                    "{place}: two eval sets are called `{}`; give each a `name`",
                    set.name
                );
            }
            all.push(Arc::new(env));
        }
        let observers = runtime.block_on(Observers::load(&sandbox, &mut file.observer, &copies));
        let envs = Self { all, observers: observers.context(shown.clone())?, granted, runtime };
        envs.granted.check_grants(&envs.plugins().collect::<Vec<_>>()).context(shown)?;
        Ok(envs)
    }

    /// Loads them, and checks the servers and the tasks.
    pub(crate) fn prepare(file: &mut RunFile, purpose: Purpose) -> Result<Self> {
        file.check_policy(purpose)?;
        file.env.iter_mut().for_each(|env| env.only_evaluated = purpose == Purpose::Eval);
        let envs = Self::load(file)?;
        match envs.runtime.block_on(envs.granted.check_servers()) {
            // A run is often checked before its servers are started.
            Err(error) if purpose == Purpose::DryRun && error.is::<Outage>() => {
                tracing::warn!("{error:#}")
            }
            checked => checked.with_context(|| file.path.display().to_string())?,
        }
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
        self.runtime.block_on(player.observed_by(&self.observers).play(plans))
    }
}

/// A run whose plugins, data, model and adapter are known to work. The weights are not yet loaded.
pub struct Run {
    /// The resolved settings.
    pub file: RunFile,
    pub(crate) envs: Environments,
    pub(crate) model: ModelFiles,
    pub(crate) adapter: Adapter,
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
        check_prompts(&envs, &file, &model, purpose).context(place.clone())?;
        let adapter = match &file.model.adapter {
            Some(folder) => Adapter::load(&model, folder)?,
            None => Adapter::new(&model, &file.lora.clone().unwrap_or_default(), file.seed)
                .context(place)?,
        };
        if file.model.adapter.is_some()
            && file.lora.as_ref().is_some_and(|lora| lora != adapter.config())
        {
            tracing::warn!(
                "[lora] is ignored, since the adapter brings its own rank, alpha and targets"
            );
        }
        file.lora = Some(adapter.config().clone());
        Ok(Self { file, envs, model, adapter })
    }

    /// Loads the weights, and starts sampling with `adapter`.
    pub(crate) fn load_policy(
        &self,
        adapter: Option<Adapter>,
    ) -> Result<(Arc<Decoder>, Arc<LocalPolicy>)> {
        let decoder = Arc::new(Decoder::load(&self.model)?);
        tracing::info!("{} runs on {}", self.file.model.name, decoder.describe());
        let policy = Arc::new(LocalPolicy::new(&self.model, decoder.clone(), adapter));
        self.envs.granted.base.iter().for_each(|base| base.share(&policy));
        self.envs.model_loaded(
            &self.file,
            decoder.device_kind(),
            self.model.chat().processor().ok(),
        );
        Ok((decoder, policy))
    }
}
