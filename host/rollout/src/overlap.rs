//! Decontamination: keeps the tasks of eval sets out of training.

use std::collections::HashSet;

use roundpen_data::Tasks;

use crate::Env;

/// Takes the rows of every environment's eval sets out of every environment's training data.
pub(crate) fn exclude_eval_tasks(envs: &mut [Env]) {
    let mut problems = HashSet::new();
    for env in envs.iter() {
        for set in &env.eval_sets {
            let count = set
                .config
                .tasks
                .or(env.config.eval_tasks)
                .map_or(usize::MAX, |it| it.get() as usize);
            problems.extend(set.tasks.rows().into_iter().flat_map(|rows| rows.problems(count)));
        }
    }
    for env in envs.iter_mut().filter(|env| !env.config.only_evaluated) {
        remove(env, &problems);
    }
}

fn remove(env: &mut Env, problems: &HashSet<u64>) {
    let mut is_changed = false;
    for at in 0..env.task_sources.len() {
        let (label, source) = (env.label(&env.task_sources[at]), &mut env.task_sources[at]);
        let Some(rows) = source.tasks.rows() else { continue };
        let Some(first) = rows.problems(usize::MAX).position(|it| problems.contains(&it)) else {
            continue;
        };
        let rest = rows.without(problems);
        // The user has named one file for both, so the overlap is intended.
        if rest.count() == 0 {
            tracing::warn!(
                "every task of {label} is also evaluated on, so its score says nothing of new ones; `held_out` keeps some apart"
            );
            continue;
        }
        tracing::warn!(
            "{} of the {} tasks of {label} are also in an eval set, and are left out of training. The first is {}",
            rows.count() - rest.count(),
            rows.count(),
            rows.place(first)
        );
        (source.tasks, is_changed) = (rest.into(), true);
    }
    let trained: Vec<_> =
        env.task_sources.iter().filter_map(|it| it.tasks.rows().cloned()).collect();
    if let Some(all) = is_changed.then(|| Tasks::mixed(&trained)).flatten() {
        env.tasks = all.into();
    }
}
