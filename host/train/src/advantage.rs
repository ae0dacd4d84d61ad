//! How much better an episode did than the others of its group.

use roundpen_core::Group;

use crate::run_file::{Scaling, TrainConfig};
use crate::standing::{FLAT_GROUP, Standing};

/// Each reward less the mean of those that there are.
pub(crate) fn centred(rewards: &[Option<f64>]) -> Vec<Option<f64>> {
    let known: Vec<f64> = rewards.iter().flatten().copied().collect();
    // Tested by equality, since the mean of equal rewards can differ from them by rounding.
    let is_flat = known.iter().all(|&reward| reward == known[0]);
    let (mean, _) = mean_and_deviation(&known);
    rewards.iter().map(|reward| reward.map(|it| if is_flat { 0.0 } else { it - mean })).collect()
}

/// Divides the centred rewards of a step by a deviation.
pub(crate) fn scale(config: &TrainConfig, groups: &[Group], standings: &mut [Vec<Standing>]) {
    let compared = |(group, standings): (&Group, &Vec<Standing>)| -> Vec<f64> {
        let counts = |it: &Standing| it.advantage.is_some() && it.dropped != Some(FLAT_GROUP);
        let episodes = group.episodes.iter().zip(standings);
        episodes.filter(|(_, it)| counts(it)).filter_map(|(episode, _)| episode.reward).collect()
    };
    let rewards: Vec<_> = groups.iter().zip(&*standings).map(compared).collect();
    let of_batch = divisor(config, &rewards.concat());
    for (standings, rewards) in standings.iter_mut().zip(&rewards) {
        let divisor = match config.scale_rewards {
            Scaling::Group => divisor(config, rewards),
            Scaling::Batch => of_batch,
            Scaling::None => 1.0,
        };
        let advantages = standings.iter_mut().filter_map(|it| it.advantage.as_mut());
        advantages.filter(|it| **it != 0.0).for_each(|it| *it /= divisor);
    }
}

fn divisor(config: &TrainConfig, rewards: &[f64]) -> f64 {
    let ((_, deviation), count) = (mean_and_deviation(rewards), rewards.len() as f64);
    match config.std_floor {
        Some(floor) => (deviation * (1.0 - count.recip()).sqrt()).max(floor),
        None => deviation + 1e-4,
    }
}

/// The deviation divides by one less than the count, and is 0 for one value.
pub(crate) fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
            .sqrt(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_episode_without_a_reward_is_not_in_the_baseline() {
        let found = centred(&[Some(1.0), None, Some(0.0), Some(0.5)]);
        assert_eq!(found, [Some(0.5), None, Some(-0.5), Some(0.0)]);
    }

    #[test]
    fn equal_rewards_give_exactly_no_advantage() {
        assert_eq!(centred(&[Some(0.1); 3]), [Some(0.0); 3]);
        assert_eq!(centred(&[None, Some(0.7)]), [None, Some(0.0)]);
        assert_eq!(centred(&[None, None]), [None, None]);
    }
}
