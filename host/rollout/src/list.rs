//! The plugins of a run file, for those who bring their own model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use roundpen_core::Sampling;
use roundpen_remote::ServiceConfig;
use roundpen_sandbox::{Plugin, Sandbox, SandboxConfig};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Document, Env, EnvConfig, Granted, LlmConfig, PluginConfig, Rewards};

/// The tables of a run file that only a run reads.
const OF_A_RUN: [&str; 7] = ["format", "model", "lora", "train", "eval", "vllm", "observer"];

/// Loading writes digests and defaults back, so a list that is serialised after that loads alike anywhere.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginList {
    /// Names it in messages.
    #[serde(skip)]
    shown: String,
    /// Where a run's folder has its copies of plugins.
    #[serde(skip)]
    pub copies: PathBuf,
    /// The run file's.
    pub seed: Option<u64>,
    /// Environments are told its token budget, and replies end at its stop strings.
    pub sampling: Sampling,
    /// Bounds the memory of its plugins.
    pub sandbox: SandboxConfig,
    /// Each needs a `url`, since there is no base model.
    pub llm: BTreeMap<String, LlmConfig>,
    /// What may be granted.
    pub service: BTreeMap<String, ServiceConfig>,
    /// For [`Self::load_envs`].
    pub env: Vec<EnvConfig>,
    /// For [`Self::load_reward`]. No run file has it.
    pub reward: Option<PluginConfig>,
}

impl PluginList {
    /// Reads a run file, with overrides as the command line has them.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self> {
        let list = Self::of_document(Document::read(path, overrides)?)?;
        let copies = std::path::absolute(path)?.with_file_name("plugins");
        Ok(Self { shown: path.display().to_string(), copies, ..list })
    }

    /// Reads the same tables from JSON, where null means not given. Paths are from the current folder.
    pub fn of_json(mut tables: Value, shown: &str) -> Result<Self> {
        drop_nulls(&mut tables);
        let table =
            toml::Table::deserialize(tables).map_err(|error| anyhow!("{shown}: {error}"))?;
        Ok(Self { shown: shown.into(), ..Self::of_document(Document::of_table(table, shown)?)? })
    }

    fn of_document(mut document: Document) -> Result<Self> {
        let eval_tasks =
            document.table.get("eval").and_then(|it| it.get("tasks")?.clone().try_into().ok());
        document.table.retain(|key, _| !OF_A_RUN.contains(&key));
        let mut list: Self = document.deserialize()?;
        for env in &mut list.env {
            env.resolve_paths(&document.folder);
            env.eval_tasks = eval_tasks;
        }
        list.reward.iter_mut().for_each(|reward| reward.resolve_paths(&document.folder));
        Ok(list)
    }

    /// Loads every environment. Without `tasks`, no data is read, and each episode must bring its task.
    pub async fn load_envs(&mut self, sandbox: &Sandbox, tasks: bool) -> Result<Vec<Arc<Env>>> {
        let (granted, shown) = (self.granted()?, &self.shown);
        ensure!(!self.env.is_empty(), "{shown} names no environment; add an [[env]] table");
        let sandbox = sandbox.reaching(granted.outside.clone()).configured(self.sandbox);
        let mut all = Vec::new();
        if tasks {
            all = Env::load_all(&sandbox, &mut self.env, &self.copies, shown).await?;
        } else {
            for config in &mut self.env {
                let env = Env::load_plugins(&sandbox, config, &self.copies).await;
                all.push(Arc::new(env.context(shown.clone())?));
            }
        }
        let plugins: Vec<_> = all.iter().flat_map(|env| env.plugins()).collect();
        granted.check_grants(&plugins).context(shown.clone())?;
        Ok(all)
    }

    /// Loads its `reward`.
    pub async fn load_reward(&mut self, sandbox: &Sandbox) -> Result<Rewards> {
        let granted = self.granted()?;
        let config = self.reward.as_mut().context("no `reward` is named")?;
        let sandbox = sandbox.reaching(granted.outside.clone()).configured(self.sandbox);
        let rewards = Rewards::resolve(&sandbox, config, &self.copies).await?;
        granted.check_grants(&rewards.plugins().collect::<Vec<&Plugin>>())?;
        if let Some((plugin, name)) = rewards.lacking_model() {
            bail!(
                "{plugin} wants a model `{name}`; give `llm.{name}.url`, and grant it in `grants.models`"
            );
        }
        Ok(rewards)
    }

    fn granted(&self) -> Result<Granted> {
        Granted::new(&self.llm, &self.service, None).context(self.shown.clone())
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
