//! Which tasks training gets, and how far it has come in them.

use std::collections::{BTreeMap, HashSet, VecDeque};

use roundpen_core::{Group, Outcome, seed};
use roundpen_rollout::{Env, Shuffle, TaskSet, TaskSource};
use serde::{Deserialize, Serialize};

use crate::mix::{self, Claim, Claimant};
use crate::{Metrics, Run, RunFile};

/// Without an end, the indices of tasks are still kept small enough for a JavaScript number.
const ENDLESS: u64 = 1 << 48;

/// All that a checkpoint must know of the data. The maps go by the names of environments, sources
/// and sets.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Prompts {
    /// How many of the steps' places each environment and source has had. A refill takes none.
    positions: BTreeMap<String, u64>,
    /// A digest of the weights and least shares that those places were given by.
    mix: Option<u64>,
    walks: BTreeMap<String, Walk>,
    eval_checksums: BTreeMap<String, u64>,
}

/// The way through the tasks of one source.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Walk {
    checksum: u64,
    /// How many tasks were served, retries apart.
    served: u64,
    /// The tasks that wait for another try, each with the retries that it has had.
    queue: VecDeque<(u64, u32)>,
    /// The tasks whose turn came in a group that had them already.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    put_off: VecDeque<u64>,
}

/// A source, by its place in the run.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub env: usize,
    pub source: usize,
}

/// A task that is to be played.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub origin: Origin,
    pub task: u64,
    retries: u32,
}

impl Origin {
    /// Every source of the run.
    pub fn all(run: &Run) -> impl Iterator<Item = Self> {
        let envs = run.envs.all.iter().enumerate();
        envs.flat_map(|(env, it)| {
            (0..it.task_sources.len()).map(move |source| Self { env, source })
        })
    }

    pub fn find(self, run: &Run) -> (&Env, &TaskSource) {
        let env = &run.envs.all[self.env];
        (env, &env.task_sources[self.source])
    }
}

/// Names a source in checkpoints, and below `env/` in metrics.
fn key(env: &Env, source: &TaskSource) -> String {
    source.name.as_ref().map_or(env.name.clone(), |name| format!("{}/source/{name}", env.name))
}

fn checksum(tasks: &TaskSet) -> u64 {
    tasks.rows().map_or(tasks.count().unwrap_or(ENDLESS), |rows| rows.checksum().into())
}

/// The task that a source serves after `served` others.
pub(crate) fn task_after(file: &RunFile, env: &Env, source: &TaskSource, served: u64) -> u64 {
    let count = source.tasks.count().unwrap_or(ENDLESS);
    let (pass, place) = (served / count, served % count);
    let order = |pass| seed::derive(file.seed, &format!("tasks of {}", key(env, source)), &[pass]);
    match env.config.shuffle {
        Shuffle::EachPass => seed::shuffled(order(pass), count, place),
        Shuffle::Once => seed::shuffled(order(0), count, place),
        Shuffle::Never => place,
    }
}

impl Prompts {
    /// Takes up the run's data. A place in data that has changed would mean other rows, so it is given up.
    pub fn begin(&mut self, run: &Run) {
        let mut claims = BTreeMap::new();
        for (env, source) in Origin::all(run).map(|origin| origin.find(run)) {
            let key = key(env, source);
            let fresh = Walk { checksum: checksum(&source.tasks), ..Walk::default() };
            let served = self.positions.get(&key).copied().unwrap_or_default();
            let walk = self.walks.entry(key.clone()).or_insert(Walk { served, ..fresh.clone() });
            if walk.checksum != fresh.checksum {
                tracing::warn!(
                    "the data of {} has changed since the checkpoint, so training begins a new first pass over it",
                    env.label(source)
                );
                *walk = fresh;
            }
            let both = [Claim::of_env(&run.file, env), Claim::of_source(&run.file, source)];
            claims.insert(key, both.map(|claim| (claim.weight, claim.least)));
        }
        // Under new weights, whatever is behind would otherwise fill the steps until it had caught up.
        let mix = seed::derive(0, &serde_json::json!(claims).to_string(), &[]);
        if self.mix.replace(mix).is_some_and(|earlier| earlier != mix) {
            self.positions.clear();
        }
        for set in run.envs.all.iter().flat_map(|env| &env.eval_sets) {
            let now = checksum(&set.tasks);
            if self.eval_checksums.insert(set.name.clone(), now).is_some_and(|then| then != now) {
                tracing::warn!(
                    "the data of the eval set `{}` has changed since the checkpoint, so its scores do not compare with earlier ones",
                    set.name
                );
            }
        }
    }

    /// The tasks of a step: the least shares, and the rest by weight, among the sources that have any.
    pub fn draw_step(&mut self, run: &Run) -> Vec<Draw> {
        let envs = run.envs.all.iter();
        let mut given: Vec<_> = envs.map(|env| vec![0; env.task_sources.len()]).collect();
        let draw = |_| {
            let origin = self.next_origin(run, &given)?;
            given[origin.env][origin.source] += 1;
            let (env, source) = origin.find(run);
            let own = source.name.is_some().then(|| key(env, source));
            for key in own.into_iter().chain([env.name.clone()]) {
                *self.positions.entry(key).or_default() += 1;
            }
            self.draw_from(run, origin, &HashSet::new())
        };
        (0..run.file.train.prompts_per_step).map_while(draw).collect()
    }

    /// `given` are the places of this step so far, by environment and source.
    fn next_origin(&self, run: &Run, given: &[Vec<usize>]) -> Option<Origin> {
        let claimant = |key: &str, claim, in_step| Claimant {
            claim,
            in_step,
            in_run: self.positions.get(key).copied().unwrap_or_default(),
        };
        let envs = run.envs.all.iter().enumerate();
        let open = envs.filter(|(_, env)| env.task_sources.iter().any(|it| self.has_more(env, it)));
        let at = mix::next(open.map(|(at, env)| {
            (at, claimant(&env.name, Claim::of_env(&run.file, env), given[at].iter().sum()))
        }))?;
        let (env, given) = (&run.envs.all[at], &given[at]);
        let open = env.task_sources.iter().enumerate().filter(|(_, it)| self.has_more(env, it));
        let source = mix::next(open.map(|(at, it)| {
            (at, claimant(&key(env, it), Claim::of_source(&run.file, it), given[at]))
        }))?;
        Some(Origin { env: at, source })
    }

    /// The next task of one source. It is none of `taken`, unless those are all that there are.
    pub fn draw_from(&mut self, run: &Run, origin: Origin, taken: &HashSet<u64>) -> Option<Draw> {
        let (env, source) = origin.find(run);
        let walk = self.walks.get_mut(&key(env, source))?;
        let count = source.tasks.count().unwrap_or(ENDLESS);
        if walk.served >= count && env.config.curriculum.max_retries.is_some() {
            let (task, retries) = walk.queue.pop_front()?;
            return Some(Draw { origin, task, retries: retries + 1 });
        }
        let is_free = |task: &u64| !taken.contains(task) || taken.len() as u64 >= count;
        let waiting = walk.put_off.iter().position(is_free);
        let mut next = waiting.and_then(|at| walk.put_off.remove(at));
        while next.is_none() {
            let task = task_after(&run.file, env, source, walk.served);
            walk.served += 1;
            if is_free(&task) {
                next = Some(task);
            } else {
                walk.put_off.push_back(task);
            }
        }
        next.map(|task| Draw { origin, task, retries: 0 })
    }

    /// Queues a task that no episode solved, if it has a retry left and could be solved at all.
    pub fn note(&mut self, run: &Run, draw: Draw, played: &Group) {
        let (env, source) = draw.origin.find(run);
        let is_due = env.config.curriculum.max_retries.is_some_and(|most| draw.retries < most)
            && played.tries().right == 0
            && played.episodes.iter().any(|episode| episode.outcome != Outcome::Ungradable);
        if let Some(walk) = self.walks.get_mut(&key(env, source)).filter(|_| is_due) {
            walk.queue.push_back((draw.task, draw.retries));
        }
    }

    /// Whether every source has come to the end of its retry curriculum.
    pub fn is_finished(&self, run: &Run) -> bool {
        !Origin::all(run).any(|origin| self.is_open(run, origin))
    }

    /// Whether a source has a task left.
    pub fn is_open(&self, run: &Run, origin: Origin) -> bool {
        let (env, source) = origin.find(run);
        self.has_more(env, source)
    }

    pub fn add_metrics(&self, env: &Env, metrics: &mut Metrics) {
        let mut put = |key: &str, (served, queued): (u64, usize)| {
            metrics.insert(format!("env/{key}/tasks_served"), served.into());
            if env.config.curriculum.max_retries.is_some() {
                metrics.insert(format!("env/{key}/retry_queue"), queued.into());
            }
        };
        let mut all = (0, 0);
        for key in env.task_sources.iter().map(|source| key(env, source)) {
            let walk = &self.walks[&key];
            let own = (walk.served - walk.put_off.len() as u64, walk.queue.len());
            put(&key, own);
            all = (all.0 + own.0, all.1 + own.1);
        }
        put(&env.name, all);
    }

    fn has_more(&self, env: &Env, source: &TaskSource) -> bool {
        env.config.curriculum.max_retries.is_none() || {
            let walk = &self.walks[&key(env, source)];
            walk.served < source.tasks.count().unwrap_or(ENDLESS) || !walk.queue.is_empty()
        }
    }
}
