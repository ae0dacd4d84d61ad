//! Resolves the paths of a `data` table to a list of files.

mod card;
mod hub;
mod local;
mod splits;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::DataConfig;
use crate::config::HUB;
pub(crate) use local::matching;

/// What the rows are for, which decides the default split.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Purpose {
    /// `train`.
    Train,
    /// `test`, else `validation`.
    Eval,
    /// All of a folder, and of a data set on the hub as for `Eval`.
    Any,
}

impl Purpose {
    /// The default splits, in order of preference.
    pub(crate) fn splits(self) -> &'static [&'static str] {
        match self {
            Self::Train => &["train"],
            Self::Eval | Self::Any => &["test", "validation"],
        }
    }
}

pub(crate) struct DataFile {
    /// `-` is standard input.
    pub path: PathBuf,
    /// For messages. It has the file's extension.
    pub name: String,
}

pub(crate) fn find(config: &mut DataConfig, purpose: Purpose) -> Result<Vec<DataFile>> {
    ensure!(!config.path.is_empty(), "`data` names no file; add one, or remove the key");
    if let [path] = &config.path.clone()[..]
        && let Some(address) = path.strip_prefix(HUB)
    {
        return hub::find(address, config, purpose);
    }
    ensure!(
        !config.is_remote(),
        "a data set on the hub cannot be one of several paths; give it an [[env]] or an eval set of its own"
    );
    ensure!(
        config.revision.is_none(),
        "{} is not on the hub, and has no revisions; remove `revision`",
        config.path[0]
    );
    let mut files = Vec::new();
    for path in &config.path {
        files.extend(local::find(path, config, purpose)?);
    }
    Ok(files)
}

/// `*` stays within a folder, and `**` does not.
const GLOB: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};
