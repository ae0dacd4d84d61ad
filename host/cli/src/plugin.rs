//! `roundpen plugin`.

use clap::Subcommand;
use roundpen_sandbox::{PluginSetup, Sandbox, Source, builtin_names};

use crate::{Stop, print};

#[derive(Subcommand)]
pub enum Plugin {
    /// List the built-in plugins, with their roles and settings.
    List,
}

impl Plugin {
    pub fn run(self) -> Result<(), Stop> {
        match self {
            Self::List => print(list().map_err(Stop::Work)?),
        }
    }
}

fn list() -> anyhow::Result<String> {
    let (runtime, sandbox) = (tokio::runtime::Runtime::new()?, Sandbox::new());
    let mut lines = Vec::new();
    for name in builtin_names() {
        let plugin = runtime.block_on(sandbox.load(Source::find(name)?, PluginSetup::default()))?;
        let manifest = plugin.manifest();
        lines.push(format!("{name} ({}): {}", plugin.roles().join(", "), manifest.description));
        for (key, schema) in manifest.settings["properties"].as_object().into_iter().flatten() {
            let setting = if schema["default"].is_null() {
                key.clone()
            } else {
                format!("{key} = {}", schema["default"])
            };
            lines.push(format!(
                "    {setting:<26}{}",
                schema["description"].as_str().unwrap_or_default()
            ));
        }
    }
    Ok(lines.join("\n"))
}
