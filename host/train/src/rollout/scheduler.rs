//! Which tasks each step gets, and the position in the data.

use std::collections::{BTreeMap, HashSet, VecDeque};

use roundpen_core::{Group, Outcome, seed};
use roundpen_rollout::{Env, Shuffle, TaskSet, TaskSource};
use serde::{Deserialize, Serialize};

use super::mix::{self, Candidate, Quota};
use crate::{Metrics, Run, RunFile};

/// The size of an infinite task set, so that each index fits a JavaScript number.
const INFINITE: u64 = 1 << 48;

/// The data loader's state, which checkpoints store. The maps are keyed by the names of
/// environments, sources and eval sets.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct TaskScheduler {
    /// How many prompts each environment and source has had. Refills do not count.
    positions: BTreeMap<String, u64>,
    /// A digest of the weights and minimum shares that those were assigned by.
    mix: Option<u64>,
    #[serde(rename = "walks")]
    cursors: BTreeMap<String, Cursor>,
    eval_checksums: BTreeMap<String, u64>,
}

/// The position in the tasks of one source.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Cursor {
    checksum: u64,
    /// How many tasks were served, retries apart.
    served: u64,
    /// The tasks that wait for another try, each with the retries that it has had.
    queue: VecDeque<(u64, u32)>,
    /// Tasks that were skipped because their group by source had them already.
    #[serde(default, rename = "put_off", skip_serializing_if = "VecDeque::is_empty")]
    deferred: VecDeque<u64>,
}

/// A source, by its indices in the run.
#[derive(Clone, Copy)]
pub(crate) struct SourceId {
    pub env: usize,
    pub index: usize,
}

/// A task that is to be played.
#[derive(Clone, Copy)]
pub(crate) struct ScheduledTask {
    pub source: SourceId,
    pub index: u64,
    retries: u32,
}

impl SourceId {
    /// Every source of the run.
    pub fn all(run: &Run) -> impl Iterator<Item = Self> {
        let envs = run.envs.all.iter().enumerate();
        envs.flat_map(|(env, it)| (0..it.task_sources.len()).map(move |index| Self { env, index }))
    }

    pub fn get(self, run: &Run) -> (&Env, &TaskSource) {
        let env = &run.envs.all[self.env];
        (env, &env.task_sources[self.index])
    }
}

/// Names a source in checkpoints, and below `env/` in metrics.
fn key(env: &Env, source: &TaskSource) -> String {
    source.name.as_ref().map_or(env.name.clone(), |name| format!("{}/source/{name}", env.name))
}

fn checksum(tasks: &TaskSet) -> u64 {
    tasks.rows().map_or(tasks.count().unwrap_or(INFINITE), |rows| rows.checksum().into())
}

/// The task that a source serves after `served` others.
pub(crate) fn nth_task(file: &RunFile, env: &Env, source: &TaskSource, served: u64) -> u64 {
    let count = source.tasks.count().unwrap_or(INFINITE);
    let (epoch, position) = (served / count, served % count);
    let order =
        |epoch| seed::derive(file.seed, &format!("tasks of {}", key(env, source)), &[epoch]);
    match env.config.shuffle {
        Shuffle::EachPass => seed::shuffled(order(epoch), count, position),
        Shuffle::Once => seed::shuffled(order(0), count, position),
        Shuffle::Never => position,
    }
}

impl TaskScheduler {
    /// Attaches to the run's data. If that has changed, an old position would mean other rows, so it is reset.
    pub fn attach(&mut self, run: &Run) {
        let mut quotas = BTreeMap::new();
        for (env, source) in SourceId::all(run).map(|id| id.get(run)) {
            let key = key(env, source);
            let fresh = Cursor { checksum: checksum(&source.tasks), ..Cursor::default() };
            let served = self.positions.get(&key).copied().unwrap_or_default();
            let cursor =
                self.cursors.entry(key.clone()).or_insert(Cursor { served, ..fresh.clone() });
            if cursor.checksum != fresh.checksum {
                tracing::warn!(
                    "the data of {} has changed since the checkpoint, so training begins a new first pass over it",
                    env.label(source)
                );
                *cursor = fresh;
            }
            let both = [Quota::of_env(&run.file, env), Quota::of_source(&run.file, source)];
            quotas.insert(key, both.map(|quota| (quota.weight, quota.min)));
        }
        // Under new weights, whatever is behind would otherwise fill the steps until it had caught up.
        let mix = seed::derive(0, &serde_json::json!(quotas).to_string(), &[]);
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

    /// The tasks of a step: the minimum shares, and the rest by weight, among the sources that have any.
    pub fn next_step(&mut self, run: &Run) -> Vec<ScheduledTask> {
        let envs = run.envs.all.iter();
        let mut given: Vec<_> = envs.map(|env| vec![0; env.task_sources.len()]).collect();
        let next = |_| {
            let id = self.next_source(run, &given)?;
            given[id.env][id.index] += 1;
            let (env, source) = id.get(run);
            let own = source.name.is_some().then(|| key(env, source));
            for key in own.into_iter().chain([env.name.clone()]) {
                *self.positions.entry(key).or_default() += 1;
            }
            self.next_from(run, id, &HashSet::new())
        };
        (0..run.file.train.prompts_per_step).map_while(next).collect()
    }

    /// `given` counts the prompts of this step so far, by environment and source.
    fn next_source(&self, run: &Run, given: &[Vec<usize>]) -> Option<SourceId> {
        let candidate = |key: &str, quota, in_step| Candidate {
            quota,
            in_step,
            in_run: self.positions.get(key).copied().unwrap_or_default(),
        };
        let envs = run.envs.all.iter().enumerate();
        let open = envs.filter(|(_, env)| env.task_sources.iter().any(|it| self.has_more(env, it)));
        let at = mix::next(open.map(|(at, env)| {
            (at, candidate(&env.name, Quota::of_env(&run.file, env), given[at].iter().sum()))
        }))?;
        let (env, given) = (&run.envs.all[at], &given[at]);
        let open = env.task_sources.iter().enumerate().filter(|(_, it)| self.has_more(env, it));
        let index = mix::next(open.map(|(at, it)| {
            (at, candidate(&key(env, it), Quota::of_source(&run.file, it), given[at]))
        }))?;
        Some(SourceId { env: at, index })
    }

    /// The next task of one source. It is none of `taken`, unless those are all that there are.
    pub fn next_from(
        &mut self,
        run: &Run,
        id: SourceId,
        taken: &HashSet<u64>,
    ) -> Option<ScheduledTask> {
        let (env, source) = id.get(run);
        let cursor = self.cursors.get_mut(&key(env, source))?;
        let count = source.tasks.count().unwrap_or(INFINITE);
        if cursor.served >= count && env.config.curriculum.max_retries.is_some() {
            let (task, retries) = cursor.queue.pop_front()?;
            return Some(ScheduledTask { source: id, index: task, retries: retries + 1 });
        }
        let is_free = |task: &u64| !taken.contains(task) || taken.len() as u64 >= count;
        let waiting = cursor.deferred.iter().position(is_free);
        let mut next = waiting.and_then(|at| cursor.deferred.remove(at));
        while next.is_none() {
            let task = nth_task(&run.file, env, source, cursor.served);
            cursor.served += 1;
            if is_free(&task) {
                next = Some(task);
            } else {
                cursor.deferred.push_back(task);
            }
        }
        next.map(|index| ScheduledTask { source: id, index, retries: 0 })
    }

    /// Queues a task that no episode solved, if it has a retry left and could be solved at all.
    pub fn retry_if_unsolved(&mut self, run: &Run, task: ScheduledTask, played: &Group) {
        let (env, source) = task.source.get(run);
        let is_due = env.config.curriculum.max_retries.is_some_and(|most| task.retries < most)
            && played.pass_counts().right == 0
            && played.episodes.iter().any(|episode| episode.outcome != Outcome::Ungradable);
        if let Some(cursor) = self.cursors.get_mut(&key(env, source)).filter(|_| is_due) {
            cursor.queue.push_back((task.index, task.retries));
        }
    }

    /// Whether every source has come to the end of its retry curriculum.
    pub fn is_finished(&self, run: &Run) -> bool {
        !SourceId::all(run).any(|id| self.is_open(run, id))
    }

    /// Whether a source has a task left.
    pub fn is_open(&self, run: &Run, id: SourceId) -> bool {
        let (env, source) = id.get(run);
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
            let cursor = &self.cursors[&key];
            let own = (cursor.served - cursor.deferred.len() as u64, cursor.queue.len());
            put(&key, own);
            all = (all.0 + own.0, all.1 + own.1);
        }
        put(&env.name, all);
    }

    fn has_more(&self, env: &Env, source: &TaskSource) -> bool {
        env.config.curriculum.max_retries.is_none() || {
            let cursor = &self.cursors[&key(env, source)];
            cursor.served < source.tasks.count().unwrap_or(INFINITE) || !cursor.queue.is_empty()
        }
    }
}
