//! Decontamination: keeps the tasks of eval sets out of training.

use roundpen_data::{EvalRows, Tasks};

use crate::Env;

/// Takes the rows of every environment's eval sets out of every environment's training data.
pub(crate) fn exclude_eval_tasks(envs: &mut [Env]) {
    let mut problems = EvalRows::default();
    for env in envs.iter() {
        for set in &env.eval_sets {
            let count = set.config.tasks.or(env.config.eval_tasks);
            let count = count.map_or(usize::MAX, |it| it.get() as usize);
            set.tasks.rows().into_iter().for_each(|rows| problems.add(rows, count));
        }
    }
    for env in envs.iter_mut().filter(|env| !env.config.only_evaluated) {
        remove(env, &problems);
    }
}

fn remove(env: &mut Env, problems: &EvalRows) {
    let mut is_changed = false;
    for at in 0..env.task_sources.len() {
        let (label, source) = (env.label(&env.task_sources[at]), &mut env.task_sources[at]);
        let Some(rows) = source.tasks.rows() else { continue };
        let evaluated = problems.find_in(rows);
        let Some(&first) = evaluated.iter().min() else { continue };
        let rest = rows.without(&evaluated);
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
