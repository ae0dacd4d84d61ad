//! Finds the tasks that the plugins refuse, such as those with an unreadable gold answer.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use roundpen_data::SkipReasons;
use roundpen_rollout::{Env, TaskSet};

use super::{CONCURRENCY, Purpose, TaskSetCheck, Usage};
use crate::rollout::{mix, nth_task};
use crate::{Environments, RunFile};

/// A dry run checks every row, and this many generated tasks.
const GENERATED_IN_DRY_RUN: u64 = 20_000;
const BETWEEN_REPORTS: Duration = Duration::from_secs(5);

roundpen_core::with_defaults! {
    /// How long checks may delay a run.
    #[derive(Clone, Copy)]
    pub(super) struct TimeBudget {
        /// For the rows that it will play.
        played: Duration = Duration::from_secs(10),
        /// For the other tasks.
        others: Duration = Duration::from_secs(2),
    }
}

impl TimeBudget {
    /// Runs `work` with an equal share of the time that is left for `sets` sets.
    pub fn spend<T>(&mut self, sets: usize, work: impl FnOnce(Self) -> T) -> T {
        let (started, sets) = (Instant::now(), sets as u32);
        let result = work(Self { played: self.played / sets, others: self.others / sets });
        self.played = self.played.saturating_sub(started.elapsed());
        self.others = self.others.saturating_sub(started.elapsed());
        result
    }
}

/// Checks the tasks in the order that the run will come to them.
pub(super) fn check(
    set: &TaskSetCheck<'_>,
    envs: &Environments,
    file: &RunFile,
    purpose: Purpose,
    time: TimeBudget,
) -> Result<()> {
    let TaskSetCheck { env, tasks, label, .. } = set;
    let (count, rows) = (set.count.unwrap_or(CONCURRENCY as u64), tasks.rows());
    let played = count.min(match set.usage {
        Usage::Trained(source) => mix::max_tasks(file, env, source),
        Usage::Evaluated(_) => count,
        Usage::StandIn => file.eval.tasks.map_or(count, NonZeroU64::get),
    });
    let least = match purpose {
        Purpose::DryRun => rows.map_or(GENERATED_IN_DRY_RUN, |_| count),
        _ => CONCURRENCY as u64,
    };
    let started = Instant::now();
    let has_time = |&nth: &u64| {
        let allowed = if nth < played && rows.is_some() { time.played } else { time.others };
        nth < least || started.elapsed() < allowed
    };
    let order = (0..count).take_while(has_time).map(|nth| match set.usage {
        Usage::Trained(source) if least < count => nth_task(file, env, source, nth),
        _ => nth,
    });
    let check_task =
        |env: Arc<Env>, tasks: TaskSet, index| async move { env.check_task(&tasks, index).await };

    let (mut unusable, mut checked, mut reported) = (SkipReasons::default(), 0, started);
    for result in set.inspect(envs, order, check_task) {
        if let (index, Err(why)) = result? {
            let place = tasks.place(index);
            if rows.is_some_and(|rows| rows.is_strict(index as usize)) {
                bail!("{label}: {place}: {why}");
            }
            unusable.add(&place, &why);
        }
        checked += 1;
        if reported.elapsed() > BETWEEN_REPORTS {
            tracing::info!("checking {label}: {checked} of {count} tasks");
            reported = Instant::now();
        }
    }
    match unusable.first() {
        Some(first) if unusable.count() == checked => {
            bail!("no task of {label} can be used: {first}")
        }
        Some(_) => tracing::warn!(
            "{} of {checked} checked tasks of {label} cannot be used, and will be skipped:{unusable}",
            unusable.count()
        ),
        None => {}
    }
    if rows.is_some() {
        tracing::info!("{label} has {count} tasks{}", coverage(checked, played, count));
    }
    Ok(())
}

fn coverage(checked: u64, played: u64, count: u64) -> String {
    let which = match checked {
        _ if checked == count => return String::new(),
        _ if checked >= played => format!("among them the {played} that this run should reach"),
        _ => format!("of the {played} that this run should reach"),
    };
    format!("; {checked} were checked, {which}. `train --dry-run` checks them all")
}
