//! The `[[env]]` tables of a run file.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use roundpen_sandbox::{Grants, Limits};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One environment, with its tasks, parser and rewards.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct EnvConfig {
    /// Names it in metrics and traces. By default the plugin's name.
    pub name: Option<String>,
    /// A built-in's name, a URL, or the path of a `.wasm` file or of source.
    pub plugin: String,
    /// The digest that the plugin must have.
    pub sha256: Option<String>,
    /// A JSON Lines file of tasks. Without it, the plugin makes them up.
    pub data: Option<PathBuf>,
    /// Its share of the prompts, beside other environments.
    #[serde(default = "one")]
    pub weight: f64,
    /// The host ends an episode after this many replies.
    #[serde(default = "default_max_turns")]
    pub max_turns: NonZeroUsize,
    /// How often a `failed` episode is tried again.
    #[serde(default = "default_retries")]
    pub retries: u32,
    /// The plugin's own settings.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// For each instance.
    #[serde(default)]
    pub limits: Limits,
    /// What the plugin may reach.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    /// By default the plugin itself, if it is a parser too.
    pub parser: Option<PluginConfig>,
    /// By default the plugin itself, if it is a reward too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reward: Vec<PluginConfig>,
    /// By default the plugin's own held-out tasks, if it makes its tasks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eval: Vec<EvalSetConfig>,
}

/// A parser, a reward or an observer.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PluginConfig {
    /// Names it in metrics and traces. By default the plugin's name.
    pub name: Option<String>,
    /// A built-in's name, a URL, or the path of a `.wasm` file or of source.
    pub plugin: String,
    /// The digest that the plugin must have.
    pub sha256: Option<String>,
    /// Multiplies a reward. By default 1.
    pub weight: Option<f64>,
    /// The plugin's own settings.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// For each instance.
    #[serde(default)]
    pub limits: Limits,
    /// What the plugin may reach.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
}

/// Tasks to evaluate on.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvalSetConfig {
    /// Names it in metrics and traces. By default its file's name, else the environment's.
    pub name: Option<String>,
    /// A JSON Lines file of tasks. Without it, the plugin's held-out tasks.
    pub data: Option<PathBuf>,
    /// Use only so many of the first tasks.
    pub tasks: Option<NonZeroU64>,
}

impl EnvConfig {
    /// The environment's own plugin, as a parser or a reward would name it.
    pub(crate) fn own_plugin(&self) -> PluginConfig {
        PluginConfig {
            name: self.name.clone(),
            plugin: self.plugin.clone(),
            sha256: self.sha256.clone(),
            weight: None,
            settings: self.settings.clone(),
            limits: self.limits,
            grants: self.grants.clone(),
        }
    }
}

fn one() -> f64 {
    1.0
}

fn default_max_turns() -> NonZeroUsize {
    const { NonZeroUsize::new(32).unwrap() }
}

pub(crate) fn default_retries() -> u32 {
    2
}
