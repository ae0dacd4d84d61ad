//! GRPO's advantages and its clipped loss, both as TRL defines them by default.

use roundpen_core::Sequence;
use roundpen_model::TokenLoss;

use crate::collect::Collected;

/// `(reward - mean) / (deviation + 1e-4)` within a group, over the episodes that have a reward.
pub(crate) fn advantages(rewards: &[Option<f64>]) -> Vec<Option<f64>> {
    let known: Vec<f64> = rewards.iter().flatten().copied().collect();
    // Tested by equality, since the mean of equal rewards can differ from them by rounding.
    if known.iter().all(|&reward| reward == known[0]) {
        return rewards.iter().map(|reward| reward.map(|_| 0.0)).collect();
    }
    let (mean, deviation) = mean_and_deviation(&known);
    rewards.iter().map(|reward| reward.map(|reward| (reward - mean) / (deviation + 1e-4))).collect()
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

/// What one step trains on.
pub(crate) struct Batch {
    /// Only those with an advantage, since the rest add nothing to the gradient.
    pub sequences: Vec<Sequence>,
    sequence_advantages: Vec<f64>,
    /// The sampled tokens of all episodes that no rule has dropped. The loss is a mean over them.
    tokens: usize,
}

impl Batch {
    pub fn new(step: &Collected) -> Self {
        let mut batch = Self { sequences: Vec::new(), sequence_advantages: Vec::new(), tokens: 0 };
        let episodes = step.groups.iter().flat_map(|group| &group.episodes);
        for (episode, standing) in episodes.zip(step.standings.iter().flatten()) {
            if standing.is_in_loss() {
                batch.tokens += episode.sampled_tokens();
            }
            if let (Some(advantage), None) = (standing.advantage, standing.dropped) {
                batch.sequences.extend(episode.sequences());
                batch.sequence_advantages.resize(batch.sequences.len(), advantage);
            }
        }
        batch
    }

    pub fn loss(&self, epsilon: f64) -> ClippedLoss<'_> {
        ClippedLoss {
            batch: self,
            epsilon,
            value: 0.0,
            clipped_low: 0.0,
            clipped_high: 0.0,
            gaps: Vec::new(),
        }
    }
}

/// The mean of `-min(ratio * advantage, clip(ratio) * advantage)`. The ratio is taken against the
/// sampler's own log-probability, which saves a pass and corrects for any gap between the two.
pub(crate) struct ClippedLoss<'a> {
    batch: &'a Batch,
    epsilon: f64,
    pub value: f64,
    /// The shares of tokens that were clipped at each bound.
    pub clipped_low: f64,
    pub clipped_high: f64,
    /// How far each log-probability is from the sampler's.
    pub gaps: Vec<f64>,
}

impl TokenLoss for ClippedLoss<'_> {
    fn slope(&mut self, sequence: usize, position: usize, logprob: f32) -> f32 {
        let (advantage, share) =
            (self.batch.sequence_advantages[sequence], (self.batch.tokens as f64).recip());
        let gap = f64::from(logprob) - f64::from(self.batch.sequences[sequence].logprobs[position]);
        self.gaps.push(gap.abs());
        let ratio = gap.exp();
        let clipped = ratio.clamp(1.0 - self.epsilon, 1.0 + self.epsilon);
        if clipped * advantage < ratio * advantage {
            *(if advantage < 0.0 { &mut self.clipped_low } else { &mut self.clipped_high }) +=
                share;
            self.value -= clipped * advantage * share;
            return 0.0;
        }
        let term = -ratio * advantage * share;
        self.value += term;
        term as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // r = torch.tensor([1., 0., 0.5]); (r - r.mean()) / (r.std() + 1e-4) gives ±0.9998 and 0.
    #[test]
    fn an_episode_without_a_reward_is_not_in_the_baseline() {
        let found = advantages(&[Some(1.0), None, Some(0.0), Some(0.5)]);
        let rounded: Vec<_> =
            found.iter().map(|advantage| advantage.map(|it| (it * 1e4).round())).collect();
        assert_eq!(rounded, [Some(9998.0), None, Some(-9998.0), Some(0.0)]);
    }

    #[test]
    fn equal_rewards_give_exactly_no_advantage() {
        assert_eq!(advantages(&[Some(0.1); 3]), [Some(0.0); 3]);
        assert_eq!(advantages(&[None, Some(0.7)]), [None, Some(0.0)]);
        assert_eq!(advantages(&[None, None]), [None, None]);
    }
}
