//! Finds episodes. Memory holds a small entry for each, and all text stays on the disk.

mod entry;
mod filter;
mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::folder::Folder;
use crate::lock;
use crate::tail::{Digest, Tail};
pub(crate) use entry::{Entry, Hit};
pub(crate) use filter::Filter;
use text::Search;

/// More readers would only wait for the disk, and take cores from the run.
const MAX_READERS: usize = 4;
/// The results of so many searches are kept, for further pages and for live updates.
const KEPT_SEARCHES: usize = 4;

pub(crate) const TRACES: &str = "traces";

/// The files of traces, in the order that they were played. One whose name has no step, such as
/// a user's own collection, comes first, and may hold any.
pub(crate) fn trace_files(folder: &Folder) -> Vec<(Option<u64>, String)> {
    let step_of = |name: &str| name.strip_prefix("step-")?.split('-').next()?.parse::<u64>().ok();
    let names = folder.names_in(TRACES).filter(|it| it.ends_with(".jsonl") && !it.starts_with('.'));
    let mut files: Vec<_> = names.map(|it| (step_of(&it), format!("{TRACES}/{it}"))).collect();
    // A step's `train` comes before its `eval`.
    files.sort_unstable_by(|one, other| one.0.cmp(&other.0).then(other.1.cmp(&one.1)));
    files
}

type Shared = Arc<Mutex<Tail<TraceFile>>>;

#[derive(Default)]
pub(crate) struct Index {
    files: Mutex<HashMap<String, Shared>>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub hits: Vec<Hit>,
    /// Lines in the files searched that are damaged, or of a later format.
    pub unreadable: usize,
}

impl Index {
    /// Reads only the files of the filter's steps. The hits are in the order of play.
    pub fn find(&self, folder: &Folder, filter: &Filter) -> io::Result<Found> {
        let (files, next) = (self.files_for(folder, filter), AtomicUsize::new(0));
        let (search, results) = (filter.search(), Mutex::new(BTreeMap::new()));
        let work = || {
            loop {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some((name, file)) = files.get(place) else { break };
                let found = (lock(file).follow(folder, name))
                    .and_then(|file| file.find(folder, name, filter, search.as_ref()));
                lock(&results).insert(place, found);
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 1..cores.min(MAX_READERS).min(files.len()) {
                scope.spawn(work);
            }
            work();
        });

        let mut all = Found::default();
        for found in std::mem::take(&mut *lock(&results)).into_values() {
            match found {
                // A resumed run has just set the file aside.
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

    /// The steps that have episodes, as a rule by the names of the files alone.
    pub fn steps(&self, folder: &Folder) -> io::Result<BTreeSet<u64>> {
        match trace_files(folder).into_iter().map(|(step, _)| step).collect() {
            Some(steps) => Ok(steps),
            None => Ok(self
                .find(folder, &Filter::default())?
                .hits
                .iter()
                .map(|it| it.entry.step)
                .collect()),
        }
    }

    fn files_for(&self, folder: &Folder, filter: &Filter) -> Vec<(String, Shared)> {
        let present = trace_files(folder);
        let names: HashSet<_> = present.iter().map(|(_, name)| name).collect();
        let mut known = lock(&self.files);
        known.retain(|name, _| names.contains(name));
        let wanted =
            present.into_iter().filter(|(step, _)| step.is_none_or(|it| filter.has_step(it)));
        wanted.map(|(_, name)| (name.clone(), known.entry(name).or_default().clone())).collect()
    }
}

#[derive(Default)]
struct TraceFile {
    entries: Vec<Arc<Entry>>,
    unreadable: usize,
    /// Each name once, for all entries that have it.
    names: HashSet<Arc<str>>,
    /// For each entry, whether it has the text, as far as that is known.
    searches: VecDeque<(Search, Vec<Option<bool>>)>,
}

impl Digest for TraceFile {
    fn add(&mut self, offset: u64, line: &mut [u8]) {
        match Entry::parse(offset, line, &mut self.names) {
            Some(entry) => self.entries.push(Arc::new(entry)),
            None => self.unreadable += 1,
        }
    }
}

impl TraceFile {
    fn find(
        &mut self,
        folder: &Folder,
        name: &str,
        filter: &Filter,
        search: Option<&Search>,
    ) -> io::Result<Found> {
        let mut places: Vec<_> =
            (0..self.entries.len()).filter(|&at| filter.admits(&self.entries[at])).collect();
        if let Some(search) = search.filter(|_| !places.is_empty()) {
            places = self.having(search, &folder.file(name)?, places)?;
        }
        let file = Arc::<str>::from(name);
        let hit = |at: usize| Hit { file: file.clone(), entry: self.entries[at].clone() };
        Ok(Found { hits: places.into_iter().map(hit).collect(), unreadable: self.unreadable })
    }

    /// Those of the entries at `places` that have the text.
    fn having(
        &mut self,
        search: &Search,
        file: &std::fs::File,
        mut places: Vec<usize>,
    ) -> io::Result<Vec<usize>> {
        let kept = self.searches.iter().position(|(earlier, _)| earlier == search);
        let kept = kept.and_then(|at| self.searches.remove(at));
        let (search, mut known) = kept.unwrap_or_else(|| (search.clone(), Vec::new()));
        known.resize(self.entries.len(), None);
        for &at in &places {
            if known[at].is_none() {
                known[at] = Some(search.is_in(&self.entries[at].read_head(file)?));
            }
        }
        places.retain(|&at| known[at] == Some(true));
        self.searches.push_front((search, known));
        self.searches.truncate(KEPT_SEARCHES);
        Ok(places)
    }
}
