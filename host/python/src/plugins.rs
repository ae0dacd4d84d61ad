//! A reward or an environment, loaded.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;
use roundpen_core::Sampling;
use roundpen_core::config::suggest;
use roundpen_rollout::{Env, EnvConfig, PluginList, Rewards, RolloutConfig, Verdict};
use roundpen_sandbox::{Plugin, Source};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::host::{ForkSafe, Process, TaskHandle};
use crate::session::Session;

/// Far more rows than cores are open at once, since a row may wait for a judge.
const OPEN_ROWS: usize = 256;

#[derive(Deserialize)]
struct LoadRequest {
    #[serde(flatten)]
    source: ConfigSource,
    /// Chooses among several environments.
    name: Option<String>,
    /// A folder of plugins by their digests.
    copies: Option<PathBuf>,
    #[serde(default)]
    tasks: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ConfigSource {
    File { path: PathBuf, overrides: Vec<String> },
    Tables { tables: Value, shown: String },
}

pub enum Loaded {
    Reward(Rewards),
    Env(Arc<Env>, Sampling),
}

impl Loaded {
    pub fn env(&self) -> Result<(&Arc<Env>, &Sampling)> {
        match self {
            Self::Env(env, sampling) => Ok((env, sampling)),
            Self::Reward(_) => anyhow::bail!("a reward has no tasks or episodes"),
        }
    }

    async fn score(&self, row: String) -> Verdict {
        match self {
            Self::Reward(rewards) => rewards.score_row(row).await,
            Self::Env(env, sampling) => env.score_row(sampling, row).await,
        }
    }
}

pub async fn load(process: &'static Process, request: String) -> Result<Plugins> {
    let LoadRequest { source, name, copies, tasks } = serde_json::from_str(&request)?;
    let mut list = match source {
        ConfigSource::File { path, overrides } => PluginList::read(&path, &overrides)?,
        ConfigSource::Tables { tables, shown } => PluginList::of_json(tables, &shown)?,
    };
    list.copies = copies.unwrap_or(list.copies);
    let loaded = if list.reward.is_some() {
        Loaded::Reward(list.load_reward(&process.sandbox).await?)
    } else {
        keep_one_env(&mut list.config, name.as_deref())?;
        let env = list.load_envs(&process.sandbox, tasks).await?.remove(0);
        Loaded::Env(env, list.config.sampling.clone())
    };
    let splits = loaded.env().into_iter().flat_map(|(env, _)| env.splits());
    let splits: Vec<_> = splits.map(|(name, tasks)| json!([name, tasks.count()])).collect();
    let about = json!({"tables": list, "copies": list.copies, "splits": splits}).to_string();
    Ok(Plugins { about, loaded: process.fork_safe(Arc::new(loaded)) })
}

/// Drops the other environments, and the tables that only they are granted, so that none is loaded.
fn keep_one_env(config: &mut RolloutConfig, name: Option<&str>) -> Result<()> {
    let name_of = |env: &EnvConfig| env.name.clone().unwrap_or(Source::default_name(&env.plugin));
    let names: Vec<_> = config.env.iter().map(name_of).collect();
    let chosen = match name {
        Some(name) => names.iter().position(|known| known == name).with_context(|| {
            let remedy = suggest(name, names.iter().map(String::as_str));
            format!("no environment is called `{name}`; {remedy}")
        })?,
        None => 0,
    };
    if names.len() > 1 {
        ensure!(name.is_some(), "give the `name` of one environment: `{}`", names.join("`, `"));
        let mut env = config.env.swap_remove(chosen);
        let grants: Vec<_> = env.plugins_mut().map(|(_, _, grants)| grants.clone()).collect();
        let has =
            |granted: &BTreeMap<String, String>, table| granted.values().any(|it| *it == table);
        config.llm.retain(|table, _| grants.iter().any(|it| has(&it.models, table.clone())));
        config.service.retain(|table, _| grants.iter().any(|it| has(&it.services, table.clone())));
        config.env = vec![env];
    }
    Ok(())
}

/// A reward or an environment, in the process that loaded it.
#[pyclass(frozen, module = "roundpen._native")]
pub struct Plugins {
    /// JSON: the resolved `tables`, the folder of `copies`, and the `splits` with their counts.
    #[pyo3(get)]
    about: String,
    loaded: ForkSafe<Arc<Loaded>>,
}

#[pymethods]
impl Plugins {
    /// Each plugin by its digest.
    fn components(&self) -> BTreeMap<&str, &[u8]> {
        let plugins: Vec<&Plugin> = match &**self.loaded {
            Loaded::Reward(rewards) => rewards.plugins().collect(),
            Loaded::Env(env, _) => env.plugins().collect(),
        };
        plugins.into_iter().map(|it| (it.source().sha256(), it.source().bytes())).collect()
    }

    fn score(&self, token: Py<PyAny>, rows: Vec<String>) -> TaskHandle {
        let (process, loaded) = (self.loaded.process, self.loaded.clone());
        process.spawn(token, async move {
            // Dropping the set stops its rows, and a slow row holds up no later one.
            let (mut open, mut verdicts) = (JoinSet::new(), Vec::new());
            for (index, row) in rows.into_iter().enumerate() {
                if open.len() >= OPEN_ROWS.max(4 * process.cores) {
                    verdicts.extend(open.join_next().await.transpose()?);
                }
                let loaded = loaded.clone();
                open.spawn(async move { (index, loaded.score(row).await) });
            }
            verdicts.extend(open.join_all().await);
            verdicts.sort_unstable_by_key(|&(index, _)| index);
            let verdicts: Vec<_> = verdicts.into_iter().map(|(_, verdict)| verdict).collect();
            Ok(serde_json::to_string(&verdicts)?)
        })
    }

    fn tasks(&self, token: Py<PyAny>, split: usize, start: u64, end: u64) -> TaskHandle {
        let loaded = self.loaded.clone();
        self.loaded.process.spawn(token, async move {
            let (_, tasks) = loaded.env()?.0.splits().nth(split).context("no such split")?;
            let rows = stream::iter(start..end).then(|index| tasks.task(index)).map_ok(|it| it.row);
            Ok(serde_json::to_string(&rows.try_collect::<Vec<_>>().await?)?)
        })
    }

    fn session(&self, reset_options: String) -> Session {
        Session::new(self.loaded.process, self.loaded.clone(), reset_options)
    }
}
