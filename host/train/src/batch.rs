//! What one step trains on, in a form that can be shared out among ranks.

use roundpen_core::Sequence;
use roundpen_model::BudgetSettings;
use serde::{Deserialize, Serialize};

use crate::RunFile;
use crate::collect::Collected;
use crate::run_file::{Correction, Level, LossType};

/// The loss is a plain sum over its lessons, so any split of them gives the same gradient.
#[derive(Deserialize, Serialize)]
pub(crate) struct Batch {
    pub rules: Rules,
    /// Only the episodes that add to the gradient.
    pub lessons: Vec<Lesson>,
}

/// One episode.
#[derive(Deserialize, Serialize)]
pub(crate) struct Lesson {
    pub sequences: Vec<Sequence>,
    pub advantage: f64,
    /// The weight of each of its sampled tokens in the loss.
    pub share: f64,
}

/// The settings of the loss for one step.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Rules {
    pub loss_type: LossType,
    pub level: Level,
    pub epsilon: f64,
    pub epsilon_high: f64,
    pub beta: f64,
    pub entropy_coef: f64,
    /// The sampled tokens of all episodes that no rule has dropped.
    pub tokens: usize,
    /// Whether the sampler has run the same model as the trainer. A server has not, and neither has
    /// any sampler under dropout.
    pub is_same_model: bool,
    pub correction: Correction,
    pub correction_limit: f64,
    pub temperature: f64,
    pub budget: BudgetSettings,
}

impl Batch {
    pub fn new(file: &RunFile, played: &Collected, step: u64) -> Self {
        let (train, vllm) = (&file.train, file.vllm.as_ref());
        let episodes = played.groups.iter().flat_map(|group| &group.episodes);
        let counted: Vec<_> = episodes
            .zip(played.standings.iter().flatten())
            .filter(|(_, it)| it.is_in_loss())
            .collect();
        let rules = Rules {
            loss_type: train.loss_type,
            level: train.importance_sampling_level,
            epsilon: train.epsilon,
            epsilon_high: train.epsilon_high.unwrap_or(train.epsilon),
            beta: train.beta,
            entropy_coef: train.entropy_coef,
            tokens: counted.iter().map(|(episode, _)| episode.sampled_tokens()).sum(),
            is_same_model: vllm.is_none() && file.lora.as_ref().is_none_or(|it| it.dropout == 0.0),
            correction: vllm.map_or(Correction::None, |it| it.correction),
            correction_limit: vllm.map_or(1.0, |it| it.correction_limit),
            temperature: train.temperature(file.sampling.temperature, step),
            budget: train.budget(),
        };
        let needs_all = train.beta != 0.0 || train.entropy_coef != 0.0;
        let trained = counted.iter().filter(|(episode, standing)| {
            episode.sampled_tokens() > 0 && (needs_all || standing.dropped.is_none())
        });
        let lessons = trained.map(|(episode, standing)| {
            let over = match train.loss_type {
                LossType::Dapo | LossType::Bnpo | LossType::Cispo => rules.tokens,
                LossType::Grpo => counted.len() * episode.sampled_tokens(),
                LossType::DrGrpo => {
                    counted.len().saturating_mul(file.sampling.max_new_tokens.get())
                }
            };
            let (sequences, advantage) =
                (episode.sequences(), standing.advantage.unwrap_or_default());
            Lesson { sequences, advantage, share: (over as f64).recip() }
        });
        Self { rules, lessons: lessons.collect() }
    }

    /// Parts with about equally many tokens. Neighbours stay together, since they share prompts.
    pub fn split(self, count: usize) -> Vec<Self> {
        let size =
            |lesson: &Lesson| lesson.sequences.iter().map(|it| it.tokens.len()).sum::<usize>();
        let (total, mut before) = (self.lessons.iter().map(size).sum::<usize>(), 0);
        let mut parts =
            Vec::from_iter((0..count).map(|_| Self { rules: self.rules, lessons: Vec::new() }));
        for lesson in self.lessons {
            let own = size(&lesson);
            parts[(before + own / 2) * count / total].lessons.push(lesson);
            before += own;
        }
        parts
    }
}
