//! The rows that `task_ids` names.

use anyhow::{Result, bail, ensure};
use roundpen_core::config::suggest;

use crate::columns::{Columns, names_match, text};

/// A task may be named by these, as well as by its id.
const NAME_COLUMNS: [&str; 2] = ["name", "instruction"];
const MAX_SUGGESTED: usize = 1000;

pub(crate) struct Selection {
    /// Each requested name, and whether a row has matched it.
    wanted: Option<Vec<(String, bool)>>,
    unselected_ids: Vec<String>,
}

impl Selection {
    pub fn new(names: Option<&[String]>) -> Result<Self> {
        ensure!(
            names != Some(&[]),
            "`task_ids` is empty, so it selects no task; fill or remove it"
        );
        let wanted = names.map(|names| names.iter().map(|name| (name.clone(), false)).collect());
        Ok(Self { wanted, unselected_ids: Vec::new() })
    }

    pub fn selects(&mut self, id: &str, row: &str) -> bool {
        let Some(wanted) = &mut self.wanted else { return true };
        let row = Columns::parse(row).unwrap_or_default();
        let titles = NAME_COLUMNS.iter().filter_map(|column| text(row.get(column)?));
        let names: Vec<_> = titles.chain([id.into()]).collect();
        let mut is_selected = false;
        for (name, is_found) in wanted {
            if names.iter().any(|names| names_match(names, name)) {
                (*is_found, is_selected) = (true, true);
            }
        }
        if !is_selected && self.unselected_ids.len() < MAX_SUGGESTED {
            self.unselected_ids.push(id.into());
        }
        is_selected
    }

    /// Fails if a name has selected nothing.
    pub fn finish(self, shown: &str) -> Result<()> {
        if let Some((name, _)) = self.wanted.iter().flatten().find(|(_, is_found)| !is_found) {
            let remedy = match self.unselected_ids.is_empty() {
                true => "remove it".into(),
                false => suggest(name, self.unselected_ids.iter().map(String::as_str)),
            };
            bail!("`task_ids` names `{name}`, which is not a task of {shown}; {remedy}");
        }
        Ok(())
    }
}
