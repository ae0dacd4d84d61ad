//! Reads a run file, and checks its values.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use roundpen_rollout::Document;

use super::{RunFile, by_source};

impl RunFile {
    /// Reads a run file, and applies overrides of the form `train.steps=5`.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self> {
        let document = Document::read(path, overrides)?;
        let mut file: Self = document.deserialize()?;
        file.refuse_idle(&document)?;
        if let Some((key, remedy)) = file.first_out_of_range() {
            let keys: Vec<_> = key.split('.').map(String::from).collect();
            bail!("{}: `{key}` must be {remedy}", document.origin(&keys));
        }
        ensure!(
            !file.env.is_empty(),
            "{} names no environment; add an [[env]] table with a `plugin`",
            path.display()
        );
        file.path = path.into();
        file.resolve_paths(&document.folder);
        Ok(file)
    }

    /// An argument that asks for groups by source overrules the file's settings for groups by prompt.
    fn refuse_idle(&mut self, document: &Document) -> Result<()> {
        let overrules = document.is_overridden(&["train".into(), by_source::KEY.into()]);
        for keys in by_source::take_idle(self, &document.table) {
            let finding = format!(
                "{}: `{}` does nothing with `train.{}`, which takes as many tasks from every source",
                document.origin(&keys),
                keys.join("."),
                by_source::KEY
            );
            ensure!(
                overrules && !document.is_overridden(&keys),
                "{finding}; remove one of the two"
            );
            tracing::warn!("{finding}");
        }
        Ok(())
    }
}
