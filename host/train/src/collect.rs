//! Plays the groups of one step, and others in the place of those that are dropped.

mod by_source;

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;

use anyhow::Result;
use roundpen_core::{Group, Outcome, Sampling, seed};
use roundpen_rollout::{Env, GroupPlan, Player};

use crate::metrics::Tally;
use crate::prompts::{Draw, Origin, Prompts};
use crate::standing::{Standing, has_signal, judge};
use crate::{Metrics, Run, RunFile, advantage};

/// All groups of a step, also those that were dropped.
#[derive(Default)]
pub(crate) struct Collected {
    pub groups: Vec<Group>,
    /// For each group, for each episode.
    pub standings: Vec<Vec<Standing>>,
    refilled: usize,
    /// The places that stayed empty because refilling had reached its cap.
    unfilled: usize,
}

pub(crate) fn collect(
    run: &Run,
    player: &Player,
    prompts: &mut Prompts,
    step: u64,
) -> Result<Collected> {
    let mut all = match run.file.train.samples_per_source {
        Some(size) => by_source::collect(run, player, prompts, step, size)?,
        None => by_prompt(run, player, prompts, step)?,
    };
    advantage::scale(&run.file.train, &all.groups, &mut all.standings);
    Ok(all)
}

/// Each round plays only as many groups as are missing, so none with a signal is ever thrown away.
fn by_prompt(run: &Run, player: &Player, prompts: &mut Prompts, step: u64) -> Result<Collected> {
    let (train, mut all) = (&run.file.train, Collected::default());

    let cap = (train.max_refill * train.prompts_per_step as f64).ceil() as usize;
    let mut draws = prompts.draw_step(run);
    while !draws.is_empty() {
        let plans =
            (all.groups.len()..).zip(&draws).map(|(index, draw)| plan(run, draw, step, index));
        let groups = run.envs.play(player, plans)?;
        let mut missing = Vec::new();
        for (draw, group) in draws.drain(..).zip(groups) {
            prompts.note(run, draw, &group);
            if all.add(run, draw.origin, group, train.group_size)? {
                missing.push(draw.origin);
            }
        }
        // From the same source, so that the weights hold for what is trained on.
        for origin in missing {
            if all.refilled == cap {
                all.unfilled += 1;
            } else if let Some(draw) = prompts.draw_from(run, origin, &HashSet::new()) {
                all.refilled += 1;
                draws.push(draw);
            }
        }
    }
    Ok(all)
}

fn plan(run: &Run, draw: &Draw, step: u64, index: usize) -> GroupPlan {
    let (file, env) = (&run.file, &run.envs.all[draw.origin.env]);
    let cap = token_cap(file, env, step);
    let max_new_tokens = cap.unwrap_or(file.sampling.max_new_tokens);
    GroupPlan {
        env: env.clone(),
        tasks: env.task_sources[draw.origin.source].tasks.clone(),
        task: draw.task,
        index,
        size: file.train.group_size,
        first_sample: 0,
        seed: seed::derive(file.seed, "group", &[step, index as u64]),
        step,
        split: "train".into(),
        sampling: Sampling {
            max_new_tokens,
            cap,
            temperature: file.train.temperature(file.sampling.temperature, step),
            ..file.sampling.clone()
        },
    }
}

/// The length curriculum's budget, if there is one.
fn token_cap(file: &RunFile, env: &Env, step: u64) -> Option<NonZeroUsize> {
    let (start, end) = (env.config.curriculum.start_tokens?, file.sampling.max_new_tokens);
    NonZeroUsize::new(ramp(start.get(), end.get(), step - 1, file.train.steps))
}

fn ramp(start: usize, end: usize, done: u64, steps: u64) -> usize {
    start + ((end - start) as u128 * u128::from(done.min(steps)) / u128::from(steps)) as usize
}

impl Collected {
    /// Judges a group that is complete with `size` episodes. Gives whether another should take its place.
    fn add(&mut self, run: &Run, origin: Origin, mut group: Group, size: usize) -> Result<bool> {
        let (config, drop_flat) = (&origin.find(run).0.config, run.file.train.drop_flat_groups);
        let count_tokens = |text: &str| run.model.chat().count_tokens(text);
        let standings = judge(config, drop_flat, &mut group, size, count_tokens)?;
        let is_skipped = group.episodes.iter().all(|it| it.outcome == Outcome::Ungradable);
        let is_missing = is_skipped || (drop_flat && !has_signal(&standings));
        self.groups.push(group);
        self.standings.push(standings);
        Ok(is_missing)
    }

    /// What the length penalties took off the mean episode, if the run has any.
    fn mean_penalty(&self, run: &Run) -> Option<f64> {
        let mut configs = run.envs.all.iter().map(|env| &env.config);
        let has_any =
            configs.any(|it| it.length_penalty.is_some() || it.thinking_penalty.is_some());
        let episodes = self.groups.iter().flat_map(|group| &group.episodes);
        let taken: Vec<_> =
            episodes.filter_map(|it| it.reward.and(Some(it.length_penalty))).collect();
        (has_any && !taken.is_empty()).then(|| taken.iter().sum::<f64>() / taken.len() as f64)
    }

    pub fn metrics(&self, run: &Run, prompts: &Prompts, step: u64) -> Metrics {
        let tally = Tally::of(&self.groups, run.envs.all.len() > 1);
        let solved = tally.solved();
        let mut metrics = tally.finish();
        let played = self.groups.len();
        let trained = self.standings.iter().filter(|group| has_signal(group)).count();
        metrics
            .insert("frac_reward_zero_std".into(), (1.0 - trained as f64 / played as f64).into());
        metrics.extend(solved.map(|share| ("frac_groups_solved".into(), share.into())));
        metrics.extend(self.share_at_ceiling().map(|it| ("frac_reward_max".into(), it.into())));
        metrics.extend(self.mean_penalty(run).map(|it| ("length_penalty".into(), it.into())));
        for (name, count) in [
            ("played", played),
            ("trained", trained),
            ("refilled", self.refilled),
            ("unfilled", self.unfilled),
        ] {
            metrics.insert(format!("groups/{name}"), count.into());
        }
        let mut dropped = BTreeMap::<_, u64>::new();
        for why in self.standings.iter().flatten().filter_map(|standing| standing.dropped) {
            *dropped.entry(why).or_default() += 1;
        }
        metrics.extend(
            dropped.into_iter().map(|(why, count)| (format!("dropped/{why}"), count.into())),
        );
        for env in &run.envs.all {
            prompts.add_metrics(env, &mut metrics);
            if let Some(cap) = token_cap(&run.file, env, step) {
                metrics.insert(format!("env/{}/token_cap", env.name), cap.get().into());
            }
        }
        metrics
    }

    /// Of the episodes with a reward. A ceiling of 0 is no sign of a solved task.
    fn share_at_ceiling(&self) -> Option<f64> {
        let (mut rewarded, mut at_ceiling) = (0, 0);
        for Group { episodes, ceiling, .. } in &self.groups {
            for reward in episodes.iter().filter_map(|episode| episode.reward) {
                rewarded += 1;
                at_ceiling += u32::from(reward >= *ceiling && *ceiling != 0.0);
            }
        }
        (rewarded > 0).then(|| f64::from(at_ceiling) / f64::from(rewarded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_grows_evenly_and_stays_at_its_end() {
        let caps = [0, 1, 500, 1000, 5000].map(|done| ramp(8192, 31000, done, 1000));
        assert_eq!(caps, [8192, 8214, 19596, 31000, 31000]);
    }
}
