//! Which tasks training gets, and how far it has come in them.

use std::collections::{BTreeMap, VecDeque};

use roundpen_core::{Group, Outcome, seed};
use roundpen_rollout::{Env, Shuffle, TaskSet};
use serde::{Deserialize, Serialize};

use crate::{Metrics, Run};

/// Without an end, the indices of tasks are still kept small enough for a JavaScript number.
const ENDLESS: u64 = 1 << 48;

/// All that a checkpoint must know of the data. The maps go by the names of environments and sets.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Prompts {
    /// How many of the steps' places each environment has had. A refill takes none.
    positions: BTreeMap<String, u64>,
    walks: BTreeMap<String, Walk>,
    eval_checksums: BTreeMap<String, u64>,
}

/// One environment's way through its tasks.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Walk {
    checksum: u64,
    /// How many tasks were served, retries apart.
    served: u64,
    /// The tasks that wait for another try, each with the retries that it has had.
    queue: VecDeque<(u64, u32)>,
}

/// A task that is to be played.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    /// The environment's place in the run file.
    pub env: usize,
    pub task: u64,
    retries: u32,
}

fn checksum(tasks: &TaskSet) -> u64 {
    tasks.rows().map_or(tasks.count().unwrap_or(ENDLESS), |rows| rows.checksum().into())
}

impl Prompts {
    /// Takes up the run's data. A place in data that has changed would mean other rows, so it is given up.
    pub fn begin(&mut self, run: &Run) {
        for env in &run.envs.all {
            let fresh = Walk { checksum: checksum(&env.tasks), ..Walk::default() };
            let served = *self.positions.entry(env.name.clone()).or_default();
            let walk =
                self.walks.entry(env.name.clone()).or_insert(Walk { served, ..fresh.clone() });
            if walk.checksum != fresh.checksum {
                tracing::warn!(
                    "the data of env `{}` has changed since the checkpoint, so training begins a new first pass over it",
                    env.name
                );
                *walk = fresh;
            }
            for set in &env.eval_sets {
                let now = checksum(&set.tasks);
                if self.eval_checksums.insert(set.name.clone(), now).is_some_and(|then| then != now)
                {
                    tracing::warn!(
                        "the data of the eval set `{}` has changed since the checkpoint, so its scores do not compare with earlier ones",
                        set.name
                    );
                }
            }
        }
    }

    /// A task of the environment that is furthest behind its weight, among those that have one.
    pub fn draw(&mut self, run: &Run) -> Option<Draw> {
        let envs = &run.envs.all;
        let due =
            |&at: &usize| (self.positions[&envs[at].name] as f64 + 0.5) / envs[at].config.weight;
        let open = (0..envs.len()).filter(|&at| self.has_more(&envs[at]));
        let at = open.min_by(|a, b| due(a).total_cmp(&due(b)))?;
        *self.positions.get_mut(&envs[at].name)? += 1;
        self.draw_from(run, at)
    }

    /// The next task of one environment.
    pub fn draw_from(&mut self, run: &Run, at: usize) -> Option<Draw> {
        let env = &run.envs.all[at];
        let (walk, count) = (self.walks.get_mut(&env.name)?, env.tasks.count().unwrap_or(ENDLESS));
        let (pass, place) = (walk.served / count, walk.served % count);
        if pass > 0 && env.config.curriculum.max_retries.is_some() {
            let (task, retries) = walk.queue.pop_front()?;
            return Some(Draw { env: at, task, retries: retries + 1 });
        }
        walk.served += 1;
        let order = |pass| seed::derive(run.file.seed, &format!("tasks of {}", env.name), &[pass]);
        let task = match env.config.shuffle {
            Shuffle::EachPass => seed::shuffled(order(pass), count, place),
            Shuffle::Once => seed::shuffled(order(0), count, place),
            Shuffle::Never => place,
        };
        Some(Draw { env: at, task, retries: 0 })
    }

    /// Queues a task that no episode solved, if it has a retry left and could be solved at all.
    pub fn note(&mut self, env: &Env, draw: Draw, group: &Group) {
        let is_due = env.config.curriculum.max_retries.is_some_and(|most| draw.retries < most)
            && group.tries().right == 0
            && group.episodes.iter().any(|episode| episode.outcome != Outcome::Ungradable);
        if let Some(walk) = self.walks.get_mut(&env.name).filter(|_| is_due) {
            walk.queue.push_back((draw.task, draw.retries));
        }
    }

    /// Whether every environment has come to the end of its retry curriculum.
    pub fn is_finished(&self, run: &Run) -> bool {
        !run.envs.all.iter().any(|env| self.has_more(env))
    }

    pub fn add_metrics(&self, env: &Env, metrics: &mut Metrics) {
        let (walk, name) = (&self.walks[&env.name], &env.name);
        metrics.insert(format!("env/{name}/tasks_served"), walk.served.into());
        if env.config.curriculum.max_retries.is_some() {
            metrics.insert(format!("env/{name}/retry_queue"), walk.queue.len().into());
        }
    }

    fn has_more(&self, env: &Env) -> bool {
        let walk = &self.walks[&env.name];
        env.config.curriculum.max_retries.is_none()
            || walk.served < env.tasks.count().unwrap_or(ENDLESS)
            || !walk.queue.is_empty()
    }
}
