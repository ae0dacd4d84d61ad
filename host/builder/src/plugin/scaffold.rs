//! Writes a new plugin from the templates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Language;
use crate::embedded;

/// What a new plugin is to be.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// An environment that makes its own tasks.
    Environment,
    /// A parser.
    Parser,
    /// A reward.
    Reward,
    /// An observer.
    Observer,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Environment, Self::Parser, Self::Reward, Self::Observer];

    /// Its name on the command line, and that of its templates' folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Parser => "parser",
            Self::Reward => "reward",
            Self::Observer => "observer",
        }
    }
}

/// Fills `folder` with a working plugin, its test and a run file. No file is ever replaced.
pub fn scaffold(folder: &Path, language: Language, kind: Kind) -> Result<()> {
    let shown = folder.display();
    ensure!(!folder.is_file(), "{shown} is a file; name a new folder");
    let name = package_name(&folder.canonicalize().or_else(|_| std::path::absolute(folder))?);
    let mut files = Vec::new();
    for group in ["any", language.name()] {
        for part in ["common", kind.name()] {
            for (path, text) in embedded::files(&format!("templates/{group}/{part}")) {
                let text = text.replace("PLUGIN_NAME", &name);
                let text = text.replace("TEST_COMMAND", language.test_command());
                files.push((folder.join(real_name(path)), text));
            }
        }
    }
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    let is_empty = entries.all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
    ensure!(is_empty, "{shown} is not empty; name a new folder");
    for (path, text) in files.iter().filter(|(path, _)| !path.exists()).collect::<Vec<_>>() {
        embedded::write(path, text)?;
    }
    language.write_sdk(folder)
}

/// Writes `plugin.wit` into `folder`, and returns its path.
pub fn write_contract(folder: &Path) -> Result<PathBuf> {
    embedded::unpack("wit", folder)?;
    Ok(folder.join(embedded::files("wit").next().context("the contract is missing")?.0))
}

/// In the checkout, a template's name must not be one that cargo or git would act on.
fn real_name(path: &str) -> String {
    let path = path.strip_suffix(".in").unwrap_or(path);
    path.strip_prefix("dot.").map_or(path.into(), |rest| format!(".{rest}"))
}

/// The folder's name in a form that cargo and npm take, and that needs no escaping anywhere.
fn package_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    match words.join("-") {
        name if name.starts_with(|c: char| c.is_ascii_lowercase()) && !is_taken(&name) => name,
        name => format!("plugin-{name}").trim_end_matches('-').into(),
    }
}

/// Whether the name clashes with a crate that a new Rust plugin uses.
fn is_taken(name: &str) -> bool {
    ["alloc", "core", "roundpen-sdk", "schemars", "serde", "serde-json", "std", "test"]
        .contains(&name)
}
