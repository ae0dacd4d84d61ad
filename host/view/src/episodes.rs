//! Finds episodes. Memory holds a small entry for each, and all text stays on the disk.

mod entry;
mod filter;
mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::folder::RunFolder;
use crate::tail::{LineSink, Tail};
pub(crate) use entry::{EpisodeEntry, Hit};
pub(crate) use filter::TraceFilter;
use roundpen_core::Locked;
use text::Search;

/// More readers would only wait for the disk, and take cores from the run.
const MAX_READERS: usize = 4;
/// How many searches are cached, for paging and for live updates.
const CACHED_SEARCHES: usize = 4;

pub(crate) const TRACES: &str = "traces";

/// The trace files in the order that they were played. One without a step in its name, such as a
/// user's own collection, comes first and may hold any step.
pub(crate) fn trace_files(folder: &RunFolder) -> Vec<(Option<u64>, String)> {
    let step_of = |name: &str| name.strip_prefix("step-")?.split('-').next()?.parse::<u64>().ok();
    let names = folder.names_in(TRACES).filter(|it| it.ends_with(".jsonl") && !it.starts_with('.'));
    let mut files: Vec<_> = names.map(|it| (step_of(&it), format!("{TRACES}/{it}"))).collect();
    // A step's `train` comes before its `eval`.
    files.sort_unstable_by(|one, other| one.0.cmp(&other.0).then(other.1.cmp(&one.1)));
    files
}

type SharedTail = Arc<Mutex<Tail<TraceFile>>>;

#[derive(Default)]
pub(crate) struct EpisodeIndex {
    files: Mutex<HashMap<String, SharedTail>>,
}

#[derive(Default)]
pub(crate) struct Matches {
    pub hits: Vec<Hit>,
    /// Lines in the files searched that are damaged, or of a later format.
    pub unreadable: usize,
}

impl EpisodeIndex {
    /// Reads only the files of the filter's steps. The hits are in the order of play.
    pub fn find(&self, folder: &RunFolder, filter: &TraceFilter) -> io::Result<Matches> {
        let (files, next) = (self.files_for(folder, filter), AtomicUsize::new(0));
        let (search, results) = (filter.search(), Mutex::new(BTreeMap::new()));
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((name, file)) = files.get(index) else { break };
                let found = (file.locked().follow(folder, name))
                    .and_then(|file| file.find(folder, name, filter, search.as_ref()));
                results.locked().insert(index, found);
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 1..cores.min(MAX_READERS).min(files.len()) {
                scope.spawn(work);
            }
            work();
        });

        let mut all = Matches::default();
        for found in std::mem::take(&mut *results.locked()).into_values() {
            match found {
                // A resumed run has just moved the file.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
                Ok(found) => {
                    all.hits.extend(found.hits);
                    all.unreadable += found.unreadable;
                }
            }
        }
        all.hits.sort_by_key(|hit| hit.entry.step);
        Ok(all)
    }

    /// The steps that have episodes, from the file names alone where possible.
    pub fn steps(&self, folder: &RunFolder) -> io::Result<BTreeSet<u64>> {
        match trace_files(folder).into_iter().map(|(step, _)| step).collect() {
            Some(steps) => Ok(steps),
            None => Ok(self
                .find(folder, &TraceFilter::default())?
                .hits
                .iter()
                .map(|it| it.entry.step)
                .collect()),
        }
    }

    fn files_for(&self, folder: &RunFolder, filter: &TraceFilter) -> Vec<(String, SharedTail)> {
        let present = trace_files(folder);
        let names: HashSet<_> = present.iter().map(|(_, name)| name).collect();
        let mut known = self.files.locked();
        known.retain(|name, _| names.contains(name));
        let wanted =
            present.into_iter().filter(|(step, _)| step.is_none_or(|it| filter.has_step(it)));
        wanted.map(|(_, name)| (name.clone(), known.entry(name).or_default().clone())).collect()
    }
}

#[derive(Default)]
struct TraceFile {
    entries: Vec<Arc<EpisodeEntry>>,
    unreadable: usize,
    /// Interned strings, shared by the entries.
    names: HashSet<Arc<str>>,
    /// For each cached search, whether each entry matches. `None` if it has not been checked.
    searches: VecDeque<(Search, Vec<Option<bool>>)>,
}

impl LineSink for TraceFile {
    fn add(&mut self, offset: u64, line: &mut [u8]) {
        match EpisodeEntry::parse(offset, line, &mut self.names) {
            Some(entry) => self.entries.push(Arc::new(entry)),
            None => self.unreadable += 1,
        }
    }
}

impl TraceFile {
    fn find(
        &mut self,
        folder: &RunFolder,
        name: &str,
        filter: &TraceFilter,
        search: Option<&Search>,
    ) -> io::Result<Matches> {
        let mut indices: Vec<_> =
            (0..self.entries.len()).filter(|&at| filter.matches(&self.entries[at])).collect();
        if let Some(search) = search.filter(|_| !indices.is_empty()) {
            indices = self.filter_by_text(search, &folder.file(name)?, indices)?;
        }
        let file = Arc::<str>::from(name);
        let hit = |at: usize| Hit { file: file.clone(), entry: self.entries[at].clone() };
        Ok(Matches { hits: indices.into_iter().map(hit).collect(), unreadable: self.unreadable })
    }

    /// Keeps the `indices` of the entries that contain the text.
    fn filter_by_text(
        &mut self,
        search: &Search,
        file: &std::fs::File,
        mut indices: Vec<usize>,
    ) -> io::Result<Vec<usize>> {
        let cached = self.searches.iter().position(|(earlier, _)| earlier == search);
        let cached = cached.and_then(|at| self.searches.remove(at));
        let (search, mut known) = cached.unwrap_or_else(|| (search.clone(), Vec::new()));
        known.resize(self.entries.len(), None);
        for &at in &indices {
            if known[at].is_none() {
                known[at] = Some(search.is_in(&self.entries[at].read_head(file)?));
            }
        }
        indices.retain(|&at| known[at] == Some(true));
        self.searches.push_front((search, known));
        self.searches.truncate(CACHED_SEARCHES);
        Ok(indices)
    }
}
