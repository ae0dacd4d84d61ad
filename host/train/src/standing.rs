//! The group rules: what each episode of a group is worth to training.

use anyhow::Result;
use roundpen_core::{Diagnosis, Episode, Group};
use roundpen_rollout::EnvConfig;

use crate::advantage::centred;
use crate::penalty;

const NO_ADVANTAGE: &str = "no-advantage";
pub(crate) const CUT_OFF: &str = "cut-off";
pub(crate) const FLAT_GROUP: &str = "flat-group";
const TOO_SHORT: &str = "too-short";

/// An episode's part in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Standing {
    /// Absent if the episode is not in its group's baseline.
    pub advantage: Option<f64>,
    /// Why it adds nothing to the gradient, as traces and metrics name it.
    pub dropped: Option<&'static str>,
}

impl Standing {
    /// Whether its tokens are among those that the loss is a mean over.
    pub fn is_in_loss(self) -> bool {
        self.dropped.is_none_or(|why| why == NO_ADVANTAGE)
    }
}

pub(crate) fn has_signal(group: &[Standing]) -> bool {
    group.iter().any(|standing| standing.dropped.is_none())
}

/// Applies the length penalties to `group`, and compares its episodes. It is complete with `size`.
/// The advantages are not yet scaled.
pub(crate) fn judge(
    config: &EnvConfig,
    drop_flat: bool,
    group: &mut Group,
    size: usize,
    count_tokens: impl Fn(&str) -> Result<usize>,
) -> Result<Vec<Standing>> {
    let rules = config.group;
    // A group by source is put together from several.
    group.charge_turns();
    let why_lost = |episode: &Episode| match episode.reward {
        None => Some(episode.outcome.name()),
        // Otherwise a short reply that breaks the grader would escape the floor.
        Some(_) if episode.outcome.is_floor() => None,
        Some(_) => (episode.sampled_tokens() < rules.min_tokens).then_some(TOO_SHORT),
    };
    let mut lost: Vec<_> = group.episodes.iter().map(why_lost).collect();
    let members: Vec<_> = (0..lost.len()).filter(|&at| lost[at].is_none()).collect();
    penalty::apply(config, group, &members, count_tokens)?;
    // If the policy was at fault, leaving that episode out would rank it above the worst of the others.
    let is_unresolved = group.episodes.iter().any(|it| it.diagnosis == Some(Diagnosis::Unresolved));
    if is_unresolved || (rules.drop_incomplete && members.len() < size) {
        members.iter().for_each(|&at| lost[at] = Some("incomplete-group"));
    }

    let episodes = || group.episodes.iter().zip(&lost);
    let rewards: Vec<_> =
        episodes().map(|(it, lost)| it.reward.filter(|_| lost.is_none())).collect();
    let stand = |((episode, &lost), advantage): ((&Episode, _), Option<f64>)| match advantage {
        None => Standing { advantage, dropped: lost },
        Some(_) if rules.mask_cut_off && episode.is_cut_off() => {
            Standing { advantage: Some(0.0), dropped: Some(CUT_OFF) }
        }
        Some(value) => Standing { advantage, dropped: (value == 0.0).then_some(NO_ADVANTAGE) },
    };
    let mut standings: Vec<_> = episodes().zip(centred(&rewards)).map(stand).collect();
    if drop_flat && !has_signal(&standings) {
        for standing in standings.iter_mut().filter(|standing| standing.is_in_loss()) {
            standing.dropped = Some(FLAT_GROUP);
        }
    }
    Ok(standings)
}

#[cfg(test)]
mod tests;
