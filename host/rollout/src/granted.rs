//! The models and services that a run file grants to plugins, and the server that may stand for its policy.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::config::suggest;
use roundpen_core::{Policy, Sampling, with_server_settings};
use roundpen_remote::{Server, ServerConfig, ServiceConfig, Services};
use roundpen_sandbox::{Backends, Model, ModelSampling, Models, Plugin};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The name of the policy's base model in metrics.
const DEFAULT_NAME: &str = "base";

with_server_settings! {
    /// An `[llm.NAME]` table. Without a `url` it is the policy's model, with the adapter off.
    #[derive(Clone, Debug, Default, Deserialize, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct LlmConfig {
        url: Option<String>,
        model: Option<String>,
        max_new_tokens: Option<NonZeroUsize>,
        temperature: Option<f64>,
        thinking: Option<bool>,
    }
}

/// Checks that each grant has a table, and that each table is granted to some plugin.
fn match_tables(
    (kind, key): (&str, &str),
    tables: &[&String],
    grants: &[(&str, &String)],
) -> Result<()> {
    if let Some((plugin, name)) = grants.iter().find(|(_, name)| !tables.contains(name)) {
        let known = tables.iter().map(|name| name.as_str());
        let remedy = if tables.is_empty() { "add that table".into() } else { suggest(name, known) };
        bail!("plugin `{plugin}` is granted `{name}`, but there is no [{kind}.{name}]; {remedy}");
    }
    match tables.iter().find(|&name| grants.iter().all(|(_, granted)| granted != name)) {
        Some(name) => bail!(
            "no plugin is granted [{kind}.{name}]; add \"{name}\" to the `grants.{key}` of one, or remove the table"
        ),
        None => Ok(()),
    }
}

/// The models and services of a run or of a command.
#[derive(Default)]
pub struct Granted {
    /// For the sandbox.
    pub backends: Arc<Backends>,
    /// Each with the name of its table.
    servers: Vec<(String, Arc<Server>)>,
}

impl Granted {
    /// `default` serves each model that has no `url`.
    pub fn new(
        llm: &BTreeMap<String, LlmConfig>,
        services: &BTreeMap<String, ServiceConfig>,
        default: Option<Arc<dyn Policy>>,
    ) -> Result<Self> {
        Self::default().with(llm, services, default)
    }

    /// The client for the `[model]` table, if that has a `url`. It is checked with the other servers.
    pub fn policy_server(&mut self, config: Option<ServerConfig>) -> Result<Option<Arc<Server>>> {
        config.map(|config| self.add_server("model", &config).context("[model]")).transpose()
    }

    fn add_server(&mut self, table: &str, config: &ServerConfig) -> Result<Arc<Server>> {
        let server = Arc::new(Server::new(config)?);
        self.servers.push((table.into(), server.clone()));
        Ok(server)
    }

    /// Opens the models and services, as [`Self::new`] does.
    pub fn with(
        mut self,
        tables: &BTreeMap<String, LlmConfig>,
        services: &BTreeMap<String, ServiceConfig>,
        default: Option<Arc<dyn Policy>>,
    ) -> Result<Self> {
        let mut named = BTreeMap::new();
        for (name, table) in tables {
            let table_name = format!("llm.{name}");
            let model = self.open(&table_name, table, default.as_ref());
            named.insert(name.clone(), model.with_context(|| format!("[{table_name}]"))?);
        }
        let default = default.map(|policy| Model::new(policy, ModelSampling::default()));
        let backends =
            Backends { models: Models { named, default }, services: Services::new(services)? };
        Ok(Self { backends: Arc::new(backends), ..self })
    }

    fn open(
        &mut self,
        table_name: &str,
        table: &LlmConfig,
        default: Option<&Arc<dyn Policy>>,
    ) -> Result<Arc<Model>> {
        let LlmConfig { max_new_tokens, temperature, thinking, .. } = *table;
        ensure!(
            temperature.is_none_or(Sampling::is_temperature),
            "`temperature` must be 0, or from 0.001 to 100"
        );
        let (url, model) = (table.url.as_deref(), table.model.as_deref());
        let policy: Arc<dyn Policy> = match ServerConfig::from_table(
            url,
            model,
            table.server_settings(),
        )? {
            Some(config) => self.add_server(table_name, &config)?,
            None if table.model.is_some() => bail!(
                "`model` names a model on a server; set `url`, or remove it to use the policy's base model"
            ),
            None => default
                .context("it has no `url`; give that of an OpenAI-compatible server")?
                .clone(),
        };
        Ok(Model::new(
            policy,
            ModelSampling { max_new_tokens, temperature, thinking, stop: Vec::new() },
        ))
    }

    /// Catches a mistyped name, which would silently give a plugin the base model or leave a table
    /// unused.
    pub fn check_grants(&self, plugins: &[&Plugin]) -> Result<()> {
        let models: Vec<_> = self.backends.models.named.keys().collect();
        for plugin in plugins {
            let mut wanted = plugin.manifest().grants.models.iter();
            let is_ungranted = |name: &&String| {
                !plugin.grants().models.contains_key(*name) && models.contains(name)
            };
            if let Some(name) = wanted.find(is_ungranted) {
                bail!(
                    "plugin `{}` wants the model `{name}`, but is not granted [llm.{name}]; add \"{name}\" to its `grants.models`",
                    plugin.name()
                );
            }
        }
        let (mut of_models, mut of_services) = (Vec::new(), Vec::new());
        for plugin in plugins {
            let (grants, wanted) = (plugin.grants(), &plugin.manifest().grants.models);
            for (name, table) in &grants.models {
                let is_base = wanted.contains(name)
                    && name.eq_ignore_ascii_case(table)
                    && !models.contains(&table);
                of_models.extend((!is_base).then_some((plugin.name(), table)));
            }
            of_services.extend(grants.services.values().map(|table| (plugin.name(), table)));
        }
        match_tables(("llm", "models"), &models, &of_models)?;
        match_tables(
            ("service", "services"),
            &self.backends.services.names().collect::<Vec<_>>(),
            &of_services,
        )
    }

    /// Checks that each server is up and has its model, and that each service is healthy.
    pub async fn check_servers(&self) -> Result<()> {
        for (table_name, server) in &self.servers {
            server.check().await.with_context(|| format!("[{table_name}]"))?;
        }
        self.backends.services.check().await
    }

    /// The models' usage since the last call, under `<prefix>llm/<name>/`.
    pub fn take_metrics(&self, prefix: &str) -> Map<String, Value> {
        let named = self.backends.models.named.iter().map(|(name, model)| (name.as_str(), model));
        let mut metrics = Map::new();
        for (name, model) in
            named.chain(self.backends.models.default.iter().map(|it| (DEFAULT_NAME, it)))
        {
            for (what, count) in model.take_usage().into_iter().flatten() {
                let total = metrics.entry(format!("{prefix}llm/{name}/{what}")).or_insert(0.into());
                *total = (total.as_u64().unwrap_or_default() + count as u64).into();
            }
        }
        metrics
    }
}
