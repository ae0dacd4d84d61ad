//! The rows that `task_ids` names.

use anyhow::{Result, bail, ensure};
use roundpen_core::config::suggest;

use crate::columns::{Columns, same_name, text};

/// A task may be named by these, as well as by its id.
const TITLES: [&str; 2] = ["name", "instruction"];
const MAX_SUGGESTED: usize = 1000;

pub(crate) struct Selection {
    /// Each name, and whether a row has had it.
    wanted: Option<Vec<(String, bool)>>,
    others: Vec<String>,
}

impl Selection {
    pub fn new(names: Option<&[String]>) -> Result<Self> {
        ensure!(
            names != Some(&[]),
            "`task_ids` is empty, so it selects no task; fill or remove it"
        );
        let wanted = names.map(|names| names.iter().map(|name| (name.clone(), false)).collect());
        Ok(Self { wanted, others: Vec::new() })
    }

    pub fn takes(&mut self, id: &str, row: &str) -> bool {
        let Some(wanted) = &mut self.wanted else { return true };
        let row = Columns::parse(row).unwrap_or_default();
        let titles = TITLES.iter().filter_map(|column| text(row.get(column)?));
        let own: Vec<_> = titles.chain([id.into()]).collect();
        let mut is_taken = false;
        for (name, is_found) in wanted {
            if own.iter().any(|own| same_name(own, name)) {
                (*is_found, is_taken) = (true, true);
            }
        }
        if !is_taken && self.others.len() < MAX_SUGGESTED {
            self.others.push(id.into());
        }
        is_taken
    }

    /// Fails if a name has selected nothing.
    pub fn finish(self, shown: &str) -> Result<()> {
        if let Some((name, _)) = self.wanted.iter().flatten().find(|(_, is_found)| !is_found) {
            let remedy = match self.others.is_empty() {
                true => "remove it".into(),
                false => suggest(name, self.others.iter().map(String::as_str)),
            };
            bail!("`task_ids` names `{name}`, which is no task of {shown}; {remedy}");
        }
        Ok(())
    }
}
