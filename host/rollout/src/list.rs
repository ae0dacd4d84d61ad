//! Loads a run file's plugins without a model, for the Python package.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use roundpen_sandbox::{Plugin, Sandbox};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Document, Env, Granted, PluginConfig, Rewards, RolloutConfig};

/// Environments, or one reward. Loading writes digests and defaults back, so a list that is
/// serialised after that loads the same plugins anywhere.
#[derive(Deserialize, Serialize)]
pub struct PluginList {
    /// Names it in messages.
    #[serde(skip)]
    shown: String,
    /// Where a run's folder has its copies of plugins.
    #[serde(skip)]
    pub copies: PathBuf,
    /// Each of its `[llm]` tables needs a `url`, since there is no base model.
    #[serde(flatten, skip_deserializing)]
    pub config: RolloutConfig,
    /// For [`Self::load_reward`]. No run file has it.
    pub reward: Option<PluginConfig>,
}

impl PluginList {
    /// Reads a run file, with overrides as the command line has them.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self> {
        let config = RolloutConfig::read(&Document::read(path, overrides)?)?;
        let copies = std::path::absolute(path)?.with_file_name("plugins");
        Ok(Self { shown: path.display().to_string(), copies, config, reward: None })
    }

    /// Reads the same tables from JSON, where null means not given. Paths are from the current folder.
    pub fn of_json(mut tables: Value, shown: &str) -> Result<Self> {
        drop_nulls(&mut tables);
        let table =
            toml::Table::deserialize(tables).map_err(|error| anyhow!("{shown}: {error}"))?;
        let mut document = Document::from_table(table, shown)?;
        let mut list: Self = document.deserialize()?;
        list.reward.iter_mut().for_each(|reward| reward.resolve_paths(&document.folder));
        document.table.remove("reward");
        Ok(Self { shown: shown.into(), config: RolloutConfig::read(&document)?, ..list })
    }

    /// Loads every environment. Without `tasks`, no data is read, and each episode must bring its task.
    pub async fn load_envs(&mut self, sandbox: &Sandbox, tasks: bool) -> Result<Vec<Arc<Env>>> {
        let (granted, shown) = (self.granted()?, &self.shown);
        self.config.check_has_env(shown)?;
        let sandbox =
            sandbox.with_backends(granted.backends.clone()).configured(self.config.sandbox);
        let mut all = Vec::new();
        if tasks {
            all = Env::load_all(&sandbox, &mut self.config.env, &self.copies, shown).await?;
        } else {
            for config in &mut self.config.env {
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
        let sandbox =
            sandbox.with_backends(granted.backends.clone()).configured(self.config.sandbox);
        let rewards = Rewards::resolve(&sandbox, config, &self.copies).await?;
        granted.check_grants(&rewards.plugins().collect::<Vec<&Plugin>>())?;
        if let Some((plugin, name)) = rewards.missing_model() {
            bail!(
                "{plugin} wants a model `{name}`; give `llm.{name}.url`, and grant it in `grants.models`"
            );
        }
        Ok(rewards)
    }

    fn granted(&self) -> Result<Granted> {
        Granted::new(&self.config.llm, &self.config.service, None).context(self.shown.clone())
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tables_from_python_get_the_range_checks_of_a_run_file() {
        let tables = json!({"env": [{"plugin": "math", "held_out": 1.5}]});
        let error = PluginList::of_json(tables, "Env").err().unwrap().to_string();
        assert!(error.starts_with("Env: `env.0.held_out` must be"), "{error}");
    }

    #[test]
    fn a_serialised_list_reads_back_the_same() {
        let read = |tables| json!(PluginList::of_json(tables, "Reward").unwrap());
        let tables = read(json!({"reward": {"plugin": "math"}, "llm": {"a": {"retries": 1}}}));
        assert_eq!(tables["reward"]["plugin"], "math");
        assert_eq!(read(tables.clone()), tables);
    }
}
