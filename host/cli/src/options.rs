//! The options that set up a plugin outside a run file.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use roundpen_core::config::explain;
use roundpen_rollout::PluginConfig;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Args)]
pub struct PluginOptions {
    /// A setting of the plugin.
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, Value)>,
    /// A limit of the plugin, such as fuel=1e9.
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    limit: Vec<(String, Value)>,
    /// Grants the plugin a folder, read-only.
    #[arg(long, value_name = "NAME=DIR", value_parser = key_and_value)]
    folder: Vec<(String, Value)>,
    /// A folder of pure-Python packages for the code that the plugin runs.
    #[arg(long, value_name = "DIR")]
    packages: Option<PathBuf>,
    /// The digest that the plugin must have. A URL needs one.
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
}

impl PluginOptions {
    pub fn config(self, plugin: &str) -> Result<PluginConfig> {
        let table = |pairs: Vec<(String, Value)>| pairs.into_iter().collect::<Map<_, _>>();
        let config = json!({
            "plugin": plugin,
            "sha256": self.sha256,
            "settings": table(self.set),
            "limits": table(self.limit),
            "grants": {"folders": table(self.folder), "packages": self.packages},
        });
        PluginConfig::deserialize(config)
            .map_err(|error| anyhow!("--limit or --folder: {}", explain(&error.to_string())))
    }
}

/// The value is TOML, as in a run file, or else plain text.
fn key_and_value(written: &str) -> Result<(String, Value), String> {
    let (key, text) = written.split_once('=').ok_or("write it as key=value")?;
    let value = text.trim().parse::<toml::Value>().ok().filter(|value| !value.is_datetime());
    Ok((key.trim().into(), value.map_or_else(|| text.into(), |value| json!(value))))
}
