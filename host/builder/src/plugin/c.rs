//! Builds a plugin.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Project, Tools};

/// Writes the SDK into a project's `.roundpen` folder.
pub(super) fn equip(sdk: &Path) -> Result<()> {
    crate::embedded::unpack("sdk/c", sdk)
}

pub(super) fn build(project: &Project, _tools: &Tools) -> Result<Vec<u8>> {
    bail!("{} cannot be built by this version", project.path.display())
}
