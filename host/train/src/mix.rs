//! How the places of a step are divided among environments, and among their sources.

use anyhow::{Result, ensure};
use roundpen_rollout::{Env, TaskSource};

use crate::RunFile;

/// What an environment asks of a step, or a source of its environment's part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub weight: f64,
    /// The places that it gets in any case.
    pub least: usize,
}

impl Claim {
    pub fn of_source(file: &RunFile, source: &TaskSource) -> Self {
        Self { weight: source.weight, least: places(file, source.min_share) }
    }

    pub fn of_env(file: &RunFile, env: &Env) -> Self {
        let of_sources = env.task_sources.iter().map(|it| places(file, it.min_share)).sum();
        let own = places(file, env.config.min_share.unwrap_or_default());
        Self { weight: env.config.weight, least: own.max(of_sources) }
    }
}

/// The fewest prompts that are at least `share` of a step's.
fn places(file: &RunFile, share: f64) -> usize {
    // In floating point, 0.07 × 100 is a little over 7.
    (share * file.train.prompts_per_step as f64 * (1.0 - 1e-12)).ceil() as usize
}

/// Who gets a place, and how many it has had.
pub(crate) struct Claimant {
    pub claim: Claim,
    pub in_step: usize,
    pub in_run: u64,
}

/// One that still lacks its least share of the step, or else the one furthest behind its weight.
pub(crate) fn next(claimants: impl Iterator<Item = (usize, Claimant)>) -> Option<usize> {
    let due = |Claimant { claim, in_step, in_run }: &Claimant| {
        // The bits of positive numbers are ordered as the numbers are.
        (*in_step >= claim.least, ((*in_run as f64 + 0.5) / claim.weight.abs()).to_bits())
    };
    claimants.min_by_key(|(_, claimant)| due(claimant)).map(|(at, _)| at)
}

/// Refuses least shares that cannot all hold in one step.
pub(crate) fn check_shares(file: &RunFile) -> Result<()> {
    let (mut needed, mut sum) = (0, 0.0);
    for env in &file.env {
        let own = env.min_share.unwrap_or_default();
        let of_sources = || env.source.iter().filter_map(|source| source.min_share);
        needed += places(file, own).max(of_sources().map(|share| places(file, share)).sum());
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

/// About the most tasks that training draws from a source, if few of them are `ungradable`.
pub(crate) fn most_draws(file: &RunFile, env: &Env, source: &TaskSource) -> u64 {
    let train = &file.train;
    // An environment or source that runs out leaves its share to the others.
    let keeps_shares = file.env.iter().all(|env| env.curriculum.max_retries.is_none());
    let in_step = train.samples_per_source.map_or_else(
        || {
            let part = |claim: Claim, weights: f64, of: f64| {
                (of * claim.weight / weights).max(claim.least as f64)
            };
            let all = train.prompts_per_step as f64;
            let weights = file.env.iter().map(|env| env.weight).sum();
            let of_env = part(Claim::of_env(file, env), weights, all);
            let weights = env.task_sources.iter().map(|source| source.weight).sum();
            if keeps_shares { part(Claim::of_source(file, source), weights, of_env) } else { all }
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

    /// The places of each claim in each of `steps` steps.
    fn divide(claims: &[Claim], size: usize, steps: usize) -> Vec<Vec<usize>> {
        let mut in_run = vec![0; claims.len()];
        let step = |_| {
            let mut in_step = vec![0; claims.len()];
            for _ in 0..size {
                let claimant = |at: usize| {
                    (at, Claimant { claim: claims[at], in_step: in_step[at], in_run: in_run[at] })
                };
                let at = next((0..claims.len()).map(claimant)).unwrap();
                (in_step[at], in_run[at]) = (in_step[at] + 1, in_run[at] + 1);
            }
            in_step
        };
        (0..steps).map(step).collect()
    }

    #[test]
    fn every_step_keeps_the_least_shares_and_the_rest_follows_the_weights() {
        const STEPS: usize = 200;

        for case in 0..100 {
            let draw = |what: &str, at: u64, below: u64| seed::derive(case, what, &[at]) % below;
            let claim = |at| Claim {
                weight: 1.0 + draw("weight", at, 9) as f64,
                least: draw("least", at, 3) as usize,
            };
            let claims: Vec<_> = (0..2 + draw("count", 0, 3)).map(claim).collect();
            let size =
                claims.iter().map(|it| it.least).sum::<usize>() + draw("size", 0, 6) as usize;
            let steps = divide(&claims, size, STEPS);
            let total = |at: usize| steps.iter().map(|step| step[at]).sum::<usize>();
            for (at, claim) in claims.iter().enumerate() {
                assert!(steps.iter().all(|step| step[at] >= claim.least), "{claims:?}");
                // What has more than its least is ahead of no other by more than a step.
                let is_ahead = |other: usize| {
                    (total(at) as f64 - size as f64) / claim.weight
                        > (total(other) + size) as f64 / claims[other].weight
                };
                let has_more = total(at) > claim.least * STEPS + size;
                assert!(!(has_more && (0..claims.len()).any(is_ahead)), "{claims:?}");
            }
        }
    }
}
