//! Groups by source: one episode for each of several tasks of a source, compared with each other.

use std::collections::HashSet;

use anyhow::Result;
use roundpen_core::{Group, Outcome};
use roundpen_rollout::{GroupPlan, Player};

use super::{Collected, plan};
use crate::Run;
use crate::prompts::{Draw, Origin, Prompts};

/// A group that is being filled.
struct Forming {
    origin: Origin,
    /// Its place in the step.
    index: usize,
    /// Each task so far, with its one episode.
    played: Vec<(Draw, Group)>,
    taken: HashSet<u64>,
    /// How many more tasks it needs.
    missing: usize,
    /// How many more `ungradable` ones it may replace.
    refills: usize,
}

/// Plays a group of `size` tasks for each source, and others in the place of those that are dropped.
pub(super) fn collect(
    run: &Run,
    player: &Player,
    prompts: &mut Prompts,
    step: u64,
    size: usize,
) -> Result<Collected> {
    let (mut all, mut origins) = (Collected::default(), Origin::all(run).collect::<Vec<_>>());
    let refills = |count: usize| (run.file.train.max_refill * count as f64).ceil() as usize;
    let (cap, mut is_refill) = (refills(origins.len()), false);
    while !origins.is_empty() {
        origins.retain(|&origin| prompts.is_open(run, origin));
        if is_refill {
            let allowed = origins.len().min(cap - all.refilled);
            all.unfilled += origins.drain(allowed..).count();
            all.refilled += allowed;
        }
        let begin = |(index, origin)| {
            let (played, taken) = Default::default();
            Forming { origin, index, played, taken, missing: size, refills: refills(size) }
        };
        let mut forming: Vec<_> = (all.groups.len()..).zip(origins.drain(..)).map(begin).collect();
        while fill(run, player, prompts, step, &mut forming)? {}
        for Forming { origin, played, .. } in forming {
            played.iter().for_each(|(draw, alone)| prompts.note(run, *draw, alone));
            let whole = size.min(played.len());
            let group = played.into_iter().map(|(_, alone)| alone).reduce(|mut group, alone| {
                group.episodes.extend(alone.episodes);
                group
            });
            if let Some(group) = group
                && all.add(run, origin, group, whole)?
            {
                origins.push(origin);
            }
        }
        is_refill = true;
    }
    Ok(all)
}

/// Plays the tasks that are missing, and gives whether there were any.
fn fill(
    run: &Run,
    player: &Player,
    prompts: &mut Prompts,
    step: u64,
    forming: &mut [Forming],
) -> Result<bool> {
    let (mut draws, mut plans) = (Vec::new(), Vec::new());
    for (at, group) in forming.iter_mut().enumerate() {
        for first_sample in (group.played.len()..).take(std::mem::take(&mut group.missing)) {
            let Some(draw) = prompts.draw_from(run, group.origin, &group.taken) else { break };
            group.taken.insert(draw.task);
            plans.push(GroupPlan { size: 1, first_sample, ..plan(run, &draw, step, group.index) });
            draws.push((at, draw));
        }
    }
    let any = !draws.is_empty();
    for ((at, draw), alone) in draws.into_iter().zip(run.envs.play(player, plans)?) {
        let group = &mut forming[at];
        if alone.episodes[0].outcome == Outcome::Ungradable && group.refills > 0 {
            (group.missing, group.refills) = (group.missing + 1, group.refills - 1);
        }
        group.played.push((draw, alone));
    }
    Ok(any)
}
