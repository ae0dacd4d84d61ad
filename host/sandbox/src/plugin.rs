//! A compiled plugin, with the settings, limits and grants of one place in the run file.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use roundpen_core::config::{explain, suggest};
use serde::Deserialize;
use serde_json::{Map, Value};
use wasmtime::component::{Component, InstancePre};

use crate::bindings::{
    CONTRACT, environment_role, manifest_role, parser_role, reward_role, tasks_role,
};
use crate::engine::Queues;
use crate::files::Folders;
use crate::imports::PluginState;
use crate::{Failure, Grants, Instance, Limits, Runner, Sandbox, Source};

/// What a plugin can do. Each role is an exported interface.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Role {
    /// Plays episodes.
    Environment,
    /// Makes up tasks.
    Tasks,
    /// Turns replies into actions.
    Parser,
    /// Grades episodes.
    Reward,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 4] = [Self::Environment, Self::Tasks, Self::Parser, Self::Reward];

    /// The name of its interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Tasks => "tasks",
            Self::Parser => "parser",
            Self::Reward => "reward",
        }
    }
}

/// What a plugin says about itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// One line for `plugin list`.
    pub description: String,
    /// A JSON Schema.
    pub settings: Value,
    /// The environment pays rewards itself, so a run needs no reward plugin.
    pub step_rewards: bool,
    /// Whatever the reply, `score` gives a fault for each task that `validate` refuses.
    pub score_checks_task: bool,
}

/// How a plugin is to be run.
#[derive(Clone, Debug, Default)]
pub struct PluginSetup {
    /// What its log lines are marked with.
    pub name: String,
    /// Its own settings.
    pub settings: Map<String, Value>,
    /// For each instance.
    pub limits: Limits,
    /// What it may reach.
    pub grants: Grants,
}

/// A plugin that is ready to be instantiated. Clones share everything.
#[derive(Clone)]
pub struct Plugin {
    pub(crate) linked: Arc<Linked>,
    manifest: Arc<Manifest>,
}

pub(crate) struct Linked {
    pub name: Arc<str>,
    pub source: Source,
    pub pre: InstancePre<PluginState>,
    pub exports: Exports,
    pub settings: String,
    pub limits: Limits,
    pub folders: Arc<Folders>,
    pub runner: Arc<Runner>,
    pub queues: Arc<Queues>,
}

pub(crate) struct Exports {
    pub manifest: manifest_role::GuestIndices,
    pub environment: Option<environment_role::GuestIndices>,
    pub tasks: Option<tasks_role::GuestIndices>,
    pub parser: Option<parser_role::GuestIndices>,
    pub reward: Option<reward_role::GuestIndices>,
}

impl Sandbox {
    /// Compiles and links a plugin, and reads its manifest.
    pub async fn load(&self, source: Source, setup: PluginSetup) -> Result<Plugin> {
        setup.limits.check()?;
        let origin = source.origin().to_owned();
        let linker = self.linker(setup.limits.stack)?;
        let (cache, engine, compiled) =
            (self.cache.clone(), linker.engine().clone(), source.clone());
        let component = tokio::task::spawn_blocking(move || {
            cache.component(&engine, compiled.sha256(), || Ok(compiled.bytes()))
        })
        .await?
        .map_err(|error| {
            anyhow!(
                "{origin} is not a component that can run here ({}); build it again",
                error.root_cause()
            )
        })?;
        check_contract(&origin, &component)?;
        let pre = linker.instantiate_pre(&component).map_err(|error| {
            anyhow!("{origin} needs something that this host does not offer ({error:#}); build it against contract {CONTRACT}")
        })?;
        let linked = Arc::new(Linked {
            name: setup.name.into(),
            exports: Exports::probe(&pre).map_err(|error| wrong_types(&origin, &error))?,
            source,
            pre,
            settings: Value::Object(setup.settings).to_string(),
            limits: setup.limits,
            folders: Arc::new(Folders::open(&setup.grants)?),
            runner: self.runner(setup.grants.packages.as_deref())?,
            queues: self.queues.clone(),
        });
        let not_started = || format!("{origin} does not start");
        let mut instance = Instance::start(linked.clone(), 0).await.with_context(not_started)?;
        instance.check_types().map_err(|error| wrong_types(&origin, &error))?;
        Ok(Plugin {
            manifest: Arc::new(instance.describe().await.with_context(not_started)?),
            linked,
        })
    }
}

impl Plugin {
    /// A fresh instance, whose clocks and randomness follow from `seed`.
    pub async fn start(&self, seed: u64) -> Result<Instance, Failure> {
        Instance::start(self.linked.clone(), seed).await
    }

    /// The name that it was set up with.
    pub fn name(&self) -> &str {
        &self.linked.name
    }

    /// Its bytes.
    pub fn source(&self) -> &Source {
        &self.linked.source
    }

    /// What it says about itself.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Whether it exports a role.
    pub fn has(&self, role: Role) -> bool {
        let exports = &self.linked.exports;
        match role {
            Role::Environment => exports.environment.is_some(),
            Role::Tasks => exports.tasks.is_some(),
            Role::Parser => exports.parser.is_some(),
            Role::Reward => exports.reward.is_some(),
        }
    }

    /// The names of its roles.
    pub fn roles(&self) -> Vec<&'static str> {
        Role::ALL.into_iter().filter(|&role| self.has(role)).map(Role::name).collect()
    }

    /// Checks that it can serve in a role with its settings.
    pub async fn check(&self, role: Role) -> Result<()> {
        let (origin, wanted) = (self.source().origin(), role.name());
        ensure!(
            self.has(role),
            "{origin} cannot serve as {wanted}: it exports `{}` only; name a plugin that exports `{wanted}`",
            self.roles().join("`, `")
        );
        let checked = async {
            self.check_keys()?;
            let validated = async { self.start(0).await?.validate(role, None).await };
            validated.await.map_err(|failure| anyhow!(explain(&failure.to_string())))
        };
        checked.await.with_context(|| format!("the settings of {origin}"))
    }

    /// A plugin that ignores unknown keys would hide a typing mistake, so the schema decides.
    fn check_keys(&self) -> Result<()> {
        let schema = &self.manifest.settings;
        let open = ["additionalProperties", "patternProperties", "oneOf", "anyOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some_and(|value| value != false));
        let Some(known) = schema["properties"].as_object().filter(|_| !open) else {
            return Ok(());
        };
        let given: Map<String, Value> = serde_json::from_str(&self.linked.settings)?;
        match given.keys().find(|key| !known.contains_key(*key)) {
            Some(key) => {
                bail!("unknown key `{key}`; {}", suggest(key, known.keys().map(String::as_str)))
            }
            None => Ok(()),
        }
    }
}

impl Exports {
    fn probe(pre: &InstancePre<PluginState>) -> wasmtime::Result<Self> {
        let has = |role: Role| exports(pre.component(), role.name());
        Ok(Self {
            manifest: manifest_role::GuestIndices::new(pre)?,
            environment: has(Role::Environment)
                .then(|| environment_role::GuestIndices::new(pre))
                .transpose()?,
            tasks: has(Role::Tasks).then(|| tasks_role::GuestIndices::new(pre)).transpose()?,
            parser: has(Role::Parser).then(|| parser_role::GuestIndices::new(pre)).transpose()?,
            reward: has(Role::Reward).then(|| reward_role::GuestIndices::new(pre)).transpose()?,
        })
    }
}

fn exports(component: &Component, interface: &str) -> bool {
    component
        .get_export_index(None, format!("roundpen:plugin/{interface}@{CONTRACT}").as_str())
        .is_some()
}

fn check_contract(origin: &str, component: &Component) -> Result<()> {
    if exports(component, "manifest")
        && Role::ALL.iter().any(|role| exports(component, role.name()))
    {
        return Ok(());
    }
    let kind = component.component_type();
    let found: Vec<_> =
        kind.exports(component.engine()).map(|(name, _)| format!("`{name}`")).take(8).collect();
    let found = if found.is_empty() { "nothing".into() } else { found.join(", ") };
    bail!(
        "{origin} is no roundpen plugin: it exports {found}, but needs `roundpen:plugin/manifest@{CONTRACT}` and \
         one of `environment`, `tasks`, `parser` or `reward`; build it with the SDK, or against wit/plugin.wit"
    )
}

fn wrong_types(origin: &str, error: &wasmtime::Error) -> anyhow::Error {
    anyhow!(
        "the exports of {origin} differ from contract {CONTRACT} ({error:#}); build it against wit/plugin.wit"
    )
}
