//! Which tasks a step trains on.

use std::collections::BTreeMap;
use std::sync::Arc;

use roundpen_core::seed;
use roundpen_rollout::{Env, GroupPlan};

use crate::RunFile;

/// How many tasks each environment has served, by its name.
pub(crate) type Positions = BTreeMap<String, u64>;

/// The next groups. Each goes to the environment that is furthest behind its weight, which walks
/// through its tasks in a new shuffle on each pass.
pub(crate) fn plan_step(
    file: &RunFile,
    envs: &[Arc<Env>],
    positions: &mut Positions,
    step: u64,
) -> Vec<GroupPlan> {
    let plan = |index: usize| {
        let due = |env: &Env| {
            (positions.get(&env.name).copied().unwrap_or_default() as f64 + 0.5) / env.weight
        };
        let env = envs.iter().min_by(|a, b| due(a).total_cmp(&due(b)))?;
        let position = positions.entry(env.name.clone()).or_default();
        // Without an end, the indices are still kept small enough for a JavaScript number.
        let count = env.tasks.count().unwrap_or(1 << 48);
        let order =
            seed::derive(file.seed, &format!("tasks of {}", env.name), &[*position / count]);
        let task = seed::shuffled(order, count, *position % count);
        *position += 1;
        Some(GroupPlan {
            env: env.clone(),
            tasks: env.tasks.clone(),
            task,
            index,
            size: file.train.group_size,
            seed: seed::derive(file.seed, "group", &[step, index as u64]),
            step,
            split: "train".into(),
            sampling: file.sampling,
        })
    };
    (0..file.train.prompts_per_step).filter_map(plan).collect()
}
