//! How the prompts of a step are divided among environments, and among their sources.

use anyhow::{Result, ensure};
use roundpen_rollout::{Env, TaskSource};

use crate::RunFile;

/// An environment's share of a step, or a source's share of its environment's prompts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    pub weight: f64,
    /// The prompts that it gets in every step.
    pub min: usize,
}

impl Quota {
    pub fn of_source(file: &RunFile, source: &TaskSource) -> Self {
        Self { weight: source.weight, min: min_prompts(file, source.min_share) }
    }

    pub fn of_env(file: &RunFile, env: &Env) -> Self {
        let of_sources = env.task_sources.iter().map(|it| min_prompts(file, it.min_share)).sum();
        let own = min_prompts(file, env.config.min_share.unwrap_or_default());
        Self { weight: env.config.weight, min: own.max(of_sources) }
    }
}

/// The fewest prompts that are at least `share` of a step's.
fn min_prompts(file: &RunFile, share: f64) -> usize {
    // In floating point, 0.07 × 100 is a little over 7.
    (share * file.train.prompts_per_step as f64 * (1.0 - 1e-12)).ceil() as usize
}

/// A candidate for the next prompt, with how many it has had.
pub(crate) struct Candidate {
    pub quota: Quota,
    pub in_step: usize,
    pub in_run: u64,
}

/// One that still lacks its minimum share of the step, or else the one furthest behind its weight.
pub(crate) fn next(candidates: impl Iterator<Item = (usize, Candidate)>) -> Option<usize> {
    let priority = |Candidate { quota, in_step, in_run }: &Candidate| {
        // The bits of positive numbers are ordered as the numbers are.
        (*in_step >= quota.min, ((*in_run as f64 + 0.5) / quota.weight.abs()).to_bits())
    };
    candidates.min_by_key(|(_, candidate)| priority(candidate)).map(|(at, _)| at)
}

/// Refuses minimum shares that cannot all hold in one step.
pub(crate) fn check_shares(file: &RunFile) -> Result<()> {
    let (mut needed, mut sum) = (0, 0.0);
    for env in &file.env {
        let own = env.min_share.unwrap_or_default();
        let of_sources = || env.source.iter().filter_map(|source| source.min_share);
        needed +=
            min_prompts(file, own).max(of_sources().map(|share| min_prompts(file, share)).sum());
        sum += own.max(of_sources().sum());
    }
    let (path, step) = (file.path.display(), file.train.prompts_per_step);
    ensure!(
        sum <= 1.0 + 1e-9,
        "{path}: the values of `min_share` add up to {sum:.3} of a step; lower them to 1 in all"
    );
    ensure!(
        needed <= step,
        "{path}: in whole prompts, the values of `min_share` need {needed} in each step, and a step has {step}; \
         raise `train.prompts_per_step`, or lower them"
    );
    Ok(())
}

/// About the most tasks that training takes from a source, if few of them are `ungradable`.
pub(crate) fn max_tasks(file: &RunFile, env: &Env, source: &TaskSource) -> u64 {
    let train = &file.train;
    // An environment or source that runs out leaves its share to the others.
    let keeps_shares = file.env.iter().all(|env| env.curriculum.max_retries.is_none());
    let in_step = train.tasks_per_source().map_or_else(
        || {
            let part = |quota: Quota, weights: f64, of: f64| {
                (of * quota.weight / weights).max(quota.min as f64)
            };
            let all = train.prompts_per_step as f64;
            let weights = file.env.iter().map(|env| env.weight).sum();
            let of_env = part(Quota::of_env(file, env), weights, all);
            let weights = env.task_sources.iter().map(|source| source.weight).sum();
            if keeps_shares { part(Quota::of_source(file, source), weights, of_env) } else { all }
        },
        |samples| samples as f64,
    );
    let refills = if train.drop_flat_groups { train.max_refill } else { 0.0 };
    (train.steps as f64 * in_step * (1.0 + refills)).ceil() as u64
}

#[cfg(test)]
mod tests {
    use roundpen_core::seed;

    use super::*;

    /// The prompts of each quota in each of `steps` steps.
    fn divide(quotas: &[Quota], size: usize, steps: usize) -> Vec<Vec<usize>> {
        let mut in_run = vec![0; quotas.len()];
        let step = |_| {
            let mut in_step = vec![0; quotas.len()];
            for _ in 0..size {
                let candidate = |at: usize| {
                    (at, Candidate { quota: quotas[at], in_step: in_step[at], in_run: in_run[at] })
                };
                let at = next((0..quotas.len()).map(candidate)).unwrap();
                (in_step[at], in_run[at]) = (in_step[at] + 1, in_run[at] + 1);
            }
            in_step
        };
        (0..steps).map(step).collect()
    }

    #[test]
    fn every_step_keeps_the_minimum_shares_and_the_rest_follows_the_weights() {
        const STEPS: usize = 200;

        for case in 0..100 {
            let draw = |what: &str, at: u64, below: u64| seed::derive(case, what, &[at]) % below;
            let quota = |at| Quota {
                weight: 1.0 + draw("weight", at, 9) as f64,
                min: draw("least", at, 3) as usize,
            };
            let quotas: Vec<_> = (0..2 + draw("count", 0, 3)).map(quota).collect();
            let size = quotas.iter().map(|it| it.min).sum::<usize>() + draw("size", 0, 6) as usize;
            let steps = divide(&quotas, size, STEPS);
            let total = |at: usize| steps.iter().map(|step| step[at]).sum::<usize>();
            for (at, quota) in quotas.iter().enumerate() {
                assert!(steps.iter().all(|step| step[at] >= quota.min), "{quotas:?}");
                // What has more than its minimum is ahead of no other by more than a step.
                let is_ahead = |other: usize| {
                    (total(at) as f64 - size as f64) / quota.weight
                        > (total(other) + size) as f64 / quotas[other].weight
                };
                let has_more = total(at) > quota.min * STEPS + size;
                assert!(!(has_more && (0..quotas.len()).any(is_ahead)), "{quotas:?}");
            }
        }
    }
}
