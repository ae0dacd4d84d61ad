//! Finds and names the runs in the given folders, including runs that start later.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use roundpen_core::Locked;

use crate::run::{METRICS, Run};

/// How far below a named folder runs are looked for.
const MAX_DEPTH: usize = 3;

pub(crate) struct Catalog {
    /// Each given folder's display name and path.
    roots: Vec<(PathBuf, PathBuf)>,
    runs: Mutex<BTreeMap<String, Arc<Run>>>,
}

impl Catalog {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let mut paths = BTreeSet::new();
        for folder in folders {
            let shown = folder.display();
            let found = folder.canonicalize().and_then(|path| Ok((path.read_dir()?.next(), path)));
            let (first, path) = found
                .with_context(|| format!("cannot open {shown} as a folder; name that of a run"))?;
            ensure!(
                first.is_none() || !runs_in(&path, MAX_DEPTH).is_empty(),
                "{shown} neither is a run nor holds one; name a folder with a {METRICS}, such as `train --out` makes"
            );
            paths.insert(path);
        }
        let roots = paths.iter().map(|path| (shortest_name(path, &paths), path.clone())).collect();
        Ok(Self { roots, runs: Mutex::default() })
    }

    /// Rescans the folders. Returns the runs sorted by name.
    pub fn runs(&self) -> Vec<Arc<Run>> {
        let mut found = BTreeMap::new();
        for (root_name, root) in &self.roots {
            for path in runs_in(root, MAX_DEPTH) {
                let name = match path.strip_prefix(root) {
                    Ok(inside) if path != *root && self.roots.len() == 1 => inside.into(),
                    Ok(inside) if path != *root => root_name.join(inside),
                    _ => root_name.clone(),
                };
                found.entry(path).or_insert(name.display().to_string());
            }
        }
        let mut runs = self.runs.locked();
        let mut known = std::mem::take(&mut *runs);
        for (path, name) in found {
            let run = known.remove(&name).filter(|run| run.path == path);
            runs.insert(name.clone(), run.unwrap_or_else(|| Arc::new(Run::new(name, path))));
        }
        runs.values().cloned().collect()
    }

    pub fn run(&self, name: &str) -> Option<Arc<Run>> {
        let known = self.runs.locked().get(name).cloned();
        known.or_else(|| self.runs().into_iter().find(|run| run.name == name))
    }
}

/// Symbolic links are not followed, since they may lead outside the given folders.
fn runs_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(METRICS).symlink_metadata().is_ok() {
        return vec![folder.into()];
    }
    let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let inner = entries.filter(|entry| {
        entry.file_type().is_ok_and(|it| it.is_dir())
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    inner.flat_map(|entry| runs_in(&entry.path(), depth)).collect()
}

/// The shortest suffix of `path` that distinguishes it from the others.
fn shortest_name(path: &Path, all: &BTreeSet<PathBuf>) -> PathBuf {
    let parts: Vec<_> = path.components().collect();
    let mut endings = (0..parts.len()).rev().map(|from| parts[from..].iter().collect::<PathBuf>());
    let is_unique = |ending: &PathBuf| all.iter().all(|it| it == path || !it.ends_with(ending));
    endings.find(is_unique).unwrap_or_else(|| path.into())
}
