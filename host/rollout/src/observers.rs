//! Plugins that watch a run. Nothing that they do changes it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use roundpen_core::{Context, Episode, Measure, Trace};
use roundpen_sandbox::{Failure, Instance, Plugin, Role, Sandbox};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use crate::load::load_plugin;
use crate::{PluginConfig, events};

/// After this many failures in a row an observer no longer gets the event, since each may take seconds.
const MAX_FAILURES: u32 = 3;

/// The observers of a run. Clones share them.
#[derive(Clone, Default)]
pub struct Observers(Arc<[Observer]>);

struct Observer {
    plugin: Plugin,
    state: Mutex<ObserverState>,
}

#[derive(Default)]
struct ObserverState {
    instance: Option<Instance>,
    /// In a row, for each event.
    failures: HashMap<&'static str, u32>,
    /// The events that it has been warned about.
    warned: HashSet<&'static str>,
    metrics: Vec<(String, Measure)>,
}

impl Observers {
    /// Loads and checks them, as [`Env::load`](crate::Env::load) does.
    pub async fn load(
        sandbox: &Sandbox,
        configs: &mut [PluginConfig],
        copies: &Path,
    ) -> Result<Self> {
        let mut all: Vec<Observer> = Vec::new();
        for (index, config) in configs.iter_mut().enumerate() {
            ensure!(config.weight.is_none(), "observer[{index}] has no `weight`; remove it");
            let plugin = load_plugin(sandbox, config, Role::Observer, copies).await;
            let plugin = plugin.with_context(|| format!("observer[{index}]"))?;
            ensure!(
                all.iter().all(|other| other.plugin.name() != plugin.name()),
                "two observers are called `{}`; give each a `name`",
                plugin.name()
            );
            all.push(Observer { plugin, state: Mutex::default() });
        }
        Ok(Self(all.into()))
    }

    /// Their plugins.
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.0.iter().map(|observer| &observer.plugin)
    }

    /// The weights are on `device`, with the adapter that the run was told to start from.
    pub async fn model_loaded(
        &self,
        model: &str,
        device: &str,
        adapter: Option<&Path>,
        processor: Option<serde_json::Value>,
    ) {
        self.notify("model-loaded", || events::model_loaded(model, device, adapter, processor))
            .await;
    }

    pub(crate) async fn before_episode(&self, env: &str, context: &Context, place: (usize, usize)) {
        self.notify("before-episode", || events::before_episode(env, context, place)).await;
    }

    pub(crate) async fn after_episode(&self, env: &str, episode: &Episode, place: (usize, usize)) {
        let trace = || {
            let mut trace = Trace::new(env, episode);
            (trace.group, trace.sample) = place;
            trace
        };
        self.notify("after-episode", trace).await;
    }

    /// Returns the metrics that they have logged since the last step, under `observer/<name>/`.
    pub async fn after_step(
        &self,
        step: u64,
        episodes: impl Iterator<Item = Value>,
        metrics: &Map<String, Value>,
    ) -> Vec<(String, Measure)> {
        self.notify("after-step", || events::after_step(step, episodes, metrics)).await;
        let mut logged = Vec::new();
        for Observer { plugin, state } in self.0.iter() {
            for (name, measure) in state.lock().await.metrics.drain(..) {
                logged.push((format!("observer/{}/{name}", plugin.name()), measure));
            }
        }
        logged
    }

    async fn notify<T: Serialize>(&self, event: &'static str, data: impl FnOnce() -> T) {
        let subscribed =
            || self.0.iter().filter(|observer| observer.plugin.manifest().wants(event));
        if subscribed().next().is_some() {
            let data = serde_json::to_string(&data()).unwrap_or_default();
            for observer in subscribed().collect::<Vec<_>>() {
                observer.notify(event, &data).await;
            }
        }
    }
}

impl Observer {
    async fn notify(&self, event: &'static str, data: &str) {
        let state = &mut *self.state.lock().await;
        if state.failures.get(event) == Some(&MAX_FAILURES) {
            return;
        }
        let Err(failure) = state.deliver(&self.plugin, event, data).await else {
            state.failures.remove(event);
            return;
        };
        let (name, failures) = (self.plugin.name(), state.failures.entry(event).or_default());
        *failures += 1;
        if *failures == MAX_FAILURES {
            tracing::warn!(
                "observer `{name}` failed on `{event}` {MAX_FAILURES} times in a row, and gets that event no more"
            );
        } else if state.warned.insert(event) {
            tracing::warn!("observer `{name}` failed on `{event}`: {failure}");
        }
    }
}

impl ObserverState {
    async fn deliver(&mut self, plugin: &Plugin, event: &str, data: &str) -> Result<(), Failure> {
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            // It is outside the memory budget: episodes wait for it, so waiting for theirs would
            // deadlock.
            None => plugin.start_in(&Default::default(), 0).await?,
        };
        let result = instance.notify(event, data).await;
        self.metrics.append(&mut instance.take_metrics());
        if matches!(result, Ok(()) | Err(Failure::Fault(_))) {
            self.instance = Some(instance);
        }
        result
    }
}
