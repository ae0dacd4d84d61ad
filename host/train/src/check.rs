//! Looks at the tasks before any work starts. Each is checked again when it is played.

mod lengths;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use roundpen_core::seed;
use roundpen_data::Reasons;
use roundpen_rollout::{Env, EvalSet, TaskSet};

use crate::{Environments, RunFile};
pub(crate) use lengths::check_prompts;

/// So many tasks are looked at side by side, and always at least once.
const AT_ONCE: usize = 64;

/// What a run is prepared for, which decides how much is checked.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Purpose {
    /// Training.
    Train,
    /// An evaluation, which needs no training tasks.
    Eval,
    /// The checks alone. They take longer, and measure the prompts.
    DryRun,
}

/// The training tasks of an environment, or one of its eval sets.
struct Set<'a> {
    env: &'a Arc<Env>,
    eval: Option<&'a EvalSet>,
    tasks: &'a TaskSet,
    /// How many of the tasks are used. `None` means without end.
    count: Option<u64>,
    label: String,
}

/// The sets that will be played.
fn sets<'a>(envs: &'a Environments, file: &RunFile, purpose: Purpose) -> Vec<Set<'a>> {
    let mut sets = Vec::new();
    for env in &envs.all {
        if purpose != Purpose::Eval || env.eval_sets.is_empty() {
            let (tasks, label) = (&env.tasks, format!("env `{}`", env.name));
            sets.push(Set { env, eval: None, tasks, count: tasks.count(), label });
        }
        for set in &env.eval_sets {
            let (count, label) = (file.eval.count(set), format!("the eval set `{}`", set.name));
            sets.push(Set { env, eval: Some(set), tasks: &set.tasks, count: Some(count), label });
        }
    }
    sets
}

impl Set<'_> {
    /// Does `look` for `least` tasks, and then for more while `time` lasts. The longest rows come
    /// first, and the rest in a random order. The findings are sorted by their tasks.
    fn survey<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        envs: &Environments,
        (least, time): (usize, Duration),
        look: impl Fn(Arc<Env>, TaskSet, u64) -> F,
    ) -> Result<Vec<(u64, T)>> {
        let (started, count) = (Instant::now(), self.count.unwrap_or(AT_ONCE as u64));
        let longest = self.tasks.rows().map(|rows| rows.longest(AT_ONCE / 2)).unwrap_or_default();
        let longest: Vec<_> =
            longest.into_iter().map(|it| it as u64).filter(|&it| it < count).collect();
        let rest = (0..count).map(|nth| seed::shuffled(0, count, nth));
        let mut order =
            longest.iter().copied().chain(rest.filter(|it| !longest.contains(it))).peekable();
        let mut found = Vec::new();
        while order.peek().is_some() && (found.len() < least || started.elapsed() < time) {
            let start = |index| {
                (index, envs.runtime.spawn(look(self.env.clone(), self.tasks.clone(), index)))
            };
            let running: Vec<_> = order.by_ref().take(AT_ONCE).map(start).collect();
            for (index, finding) in running {
                found.push((index, envs.runtime.block_on(finding)?));
            }
        }
        found.sort_by_key(|(index, _)| *index);
        Ok(found)
    }
}

/// Has the plugins check the tasks, and reports those that are both trained and evaluated on.
pub(crate) fn check_tasks(envs: &Environments, file: &RunFile, purpose: Purpose) -> Result<()> {
    let effort = match purpose {
        Purpose::DryRun => (20_000, Duration::from_secs(3)),
        _ => (AT_ONCE, Duration::from_secs(2)),
    };
    for set in sets(envs, file, purpose) {
        let Set { env, tasks, label, .. } = &set;
        ensure!(
            set.count != Some(0),
            "{label} has no tasks; set `data`, or check the plugin's settings"
        );
        ensure!(
            set.count.is_some() || env.config.curriculum.max_retries.is_none(),
            "{label} has tasks without end, so a first pass would never finish; set `data`, or remove `curriculum.max_retries`"
        );
        let check = |env: Arc<Env>, tasks: TaskSet, index| async move {
            env.check_task(&tasks, index).await
        };
        let found = set.survey(envs, effort, check)?;
        let mut unusable = Reasons::default();
        for (index, checked) in &found {
            if let Err(why) = checked {
                unusable.add(&tasks.place(*index), why);
            }
        }
        let checked = found.len() as u64;
        let data = set.eval.map_or(&env.config.data, |eval| &eval.config.data);
        match unusable.first() {
            Some(first) if unusable.count() == checked => {
                bail!("no task of {label} can be used: {first}")
            }
            Some(first) if data.as_ref().is_some_and(|data| data.strict) => {
                bail!("{label}: {first}")
            }
            Some(_) => tracing::warn!(
                "{} of {checked} checked tasks of {label} cannot be used, and will be skipped:{unusable}",
                unusable.count()
            ),
            None => {}
        }
        match set.count.filter(|_| tasks.rows().is_some()) {
            Some(count) if checked < count => {
                tracing::info!("{label} has {count} tasks, of which {checked} were checked");
            }
            Some(count) => tracing::info!("{label} has {count} tasks"),
            None => {}
        }
        if set.eval.is_some() {
            envs.all.iter().for_each(|trained| report_overlap(&set, trained));
        }
    }
    Ok(())
}

fn report_overlap(set: &Set<'_>, env: &Env) {
    let (Some(own), Some(trained), Some(count)) = (set.tasks.rows(), env.tasks.rows(), set.count)
    else {
        return;
    };
    let shared = own.shared_with(count as usize, trained);
    if let Some(&(first, there)) = shared.first() {
        tracing::warn!(
            "{} of the {count} tasks of {} are also in the training data of env `{}`, which flatters its score. The first is {}, as at {}",
            shared.len(),
            set.label,
            env.name,
            own.place(first),
            trained.place(there)
        );
    }
}
