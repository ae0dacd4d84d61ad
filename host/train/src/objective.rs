//! The losses, as TRL defines them, and their gradients for one rank's part of a batch.

mod figures;

use std::ops::Range;

use anyhow::Result;
use roundpen_core::{Interrupt, Sequence};
use roundpen_model::{
    Budget, Decoder, FlatTensors, Parameters, SequenceLogprobs, TokenLoss, TrainBatch,
};

use crate::batch::{Batch, Rules};
use crate::run_file::{Correction, Level, LossType};
pub(crate) use figures::Figures;

/// A log-probability for each token of each sequence.
type Logprobs = Vec<Vec<f32>>;

/// A batch, with what has been read of it in earlier passes.
pub(crate) struct Objective {
    rules: Rules,
    /// The same for all passes, so that they round alike.
    budget: Budget,
    sequences: Vec<Sequence>,
    /// For each sequence, the place of its episode.
    owners: Vec<usize>,
    episodes: Vec<Episode>,
    /// Those of the policy before the step. While they are absent, that policy is the one at work.
    old: Option<Logprobs>,
    /// Those of the reference model, for the KL divergence.
    reference: Option<Logprobs>,
}

struct Episode {
    sequences: Range<usize>,
    advantage: f64,
    share: f64,
    /// The logarithm of its probability before the step over that by the sampler.
    drift: f64,
    /// Where ratios are of sequences: its ratio, and the mean importance weight of its tokens.
    whole: Option<(f64, f64)>,
}

/// One token's part in the loss, before its episode's share.
struct Term {
    value: f64,
    dloss_dlogprob: f64,
    kl: f64,
    weight: f64,
    is_clipped: bool,
}

fn logprobs(found: Vec<SequenceLogprobs>) -> Logprobs {
    found.into_iter().map(|own| own.logprobs).collect()
}

impl Objective {
    pub fn new(
        Batch { rules, lessons }: Batch,
        decoder: &Decoder,
        parameters: &Parameters,
    ) -> Self {
        let (mut sequences, mut owners, mut episodes) = (Vec::new(), Vec::new(), Vec::new());
        for lesson in lessons {
            let own = sequences.len()..sequences.len() + lesson.sequences.len();
            owners.resize(own.end, episodes.len());
            sequences.extend(lesson.sequences);
            let (advantage, share) = (lesson.advantage, lesson.share);
            episodes.push(Episode { sequences: own, advantage, share, drift: 0.0, whole: None });
        }
        let sampled = || sequences.iter().map(|it| it.logprobs.clone()).collect();
        let longest = sequences.iter().map(|it| it.tokens.len()).max().unwrap_or(1);
        Self {
            rules,
            budget: decoder.budget(rules.budget, parameters, longest),
            // Where the sampler rounds otherwise, its log-probabilities would trigger clipping.
            old: (rules.is_same_model && decoder.is_batch_invariant()).then(sampled),
            reference: None,
            sequences,
            owners,
            episodes,
        }
    }

    /// The gradient for one update. `seed` decides its dropout. Without a `reference`, that is the base model.
    pub fn gradient(
        &mut self,
        decoder: &Decoder,
        parameters: &Parameters,
        reference: Option<&Parameters>,
        seed: u64,
        interrupt: &Interrupt,
    ) -> Result<(FlatTensors, Figures)> {
        if self.rules.beta != 0.0 && self.reference.is_none() {
            let mut reference = reference.cloned();
            // The target of the KL term is fixed, whatever dropout its adapter was trained with.
            reference.iter_mut().for_each(|it| it.set_dropout(0.0));
            let found = decoder.logprobs(reference.as_ref(), self.train_batch(seed, interrupt))?;
            self.reference = Some(logprobs(found));
        }
        // What depends on a whole episode must be known before any of its tokens has a gradient.
        if self.rules.level == Level::Sequence || (self.corrects_sequences() && self.old.is_none())
        {
            let found = decoder.logprobs(Some(parameters), self.train_batch(seed, interrupt))?;
            let now = logprobs(found);
            self.old.get_or_insert_with(|| now.clone());
            self.sum_up_episodes(&now);
        }
        let (gradient, found) =
            decoder.gradient(parameters, self.train_batch(seed, interrupt), self)?;
        let figures = self.figures(&found);
        if self.old.is_none() {
            self.old = Some(logprobs(found));
        }
        Ok((gradient, figures))
    }

    fn train_batch<'a>(&'a self, seed: u64, interrupt: &'a Interrupt) -> TrainBatch<'a> {
        TrainBatch {
            sequences: &self.sequences,
            temperature: self.rules.temperature as f32,
            budget: self.budget,
            seed,
            interrupt,
        }
    }

    /// The sequence and position of each sampled token of some sequences.
    fn sampled(&self, sequences: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        sequences.flat_map(|at| {
            let masks = self.sequences[at].mask.iter().enumerate();
            masks.filter(|&(_, &mask)| mask == 1).map(move |(position, _)| (at, position))
        })
    }

    fn sum_up_episodes(&mut self, now: &Logprobs) {
        for place in 0..self.episodes.len() {
            let tokens: Vec<_> = self.sampled(self.episodes[place].sequences.clone()).collect();
            let olds: Vec<_> =
                tokens.iter().map(|&(at, it)| self.old(at, it, now[at][it])).collect();
            let each = || tokens.iter().copied().zip(&olds);
            let drift =
                each().map(|((at, it), old)| old - f64::from(self.sequences[at].logprobs[it]));
            self.episodes[place].drift = drift.sum();
            if self.rules.level == Level::Sequence {
                let count = tokens.len() as f64;
                let moved: f64 = each().map(|((at, it), old)| f64::from(now[at][it]) - old).sum();
                let weights: f64 = each().map(|((at, it), &old)| self.weight(at, it, old)).sum();
                self.episodes[place].whole = Some(((moved / count).exp(), weights / count));
            }
        }
    }

    fn old(&self, sequence: usize, position: usize, now: f32) -> f64 {
        self.old.as_ref().map_or(now, |old| old[sequence][position]).into()
    }

    fn corrects_sequences(&self) -> bool {
        matches!(self.rules.correction, Correction::SequenceMask | Correction::SequenceTruncate)
    }

    /// How much likelier the policy before the step finds a token, or its episode, than the sampler did.
    fn weight(&self, sequence: usize, position: usize, old: f64) -> f64 {
        let ratio = match self.corrects_sequences() {
            true => self.episodes[self.owners[sequence]].drift.exp(),
            false => (old - f64::from(self.sequences[sequence].logprobs[position])).exp(),
        };
        match self.rules.correction {
            Correction::None => 1.0,
            _ if ratio <= self.rules.correction_limit => ratio,
            Correction::TokenTruncate | Correction::SequenceTruncate => self.rules.correction_limit,
            Correction::TokenMask | Correction::SequenceMask => 0.0,
        }
    }

    fn term(&self, sequence: usize, position: usize, logprob: f32) -> Term {
        let Rules { loss_type, epsilon, epsilon_high, beta, .. } = self.rules;
        let Episode { advantage, whole, .. } = self.episodes[self.owners[sequence]];
        let (old, logprob) = (self.old(sequence, position, logprob), f64::from(logprob));
        let (own_ratio, weight) = ((logprob - old).exp(), self.weight(sequence, position, old));
        // A token moves the ratio of its whole episode, and with that every token's term.
        let (ratio, moved_weight) = whole.unwrap_or((own_ratio, weight));
        let (value, dloss_dlogprob, is_clipped) = if loss_type == LossType::Cispo {
            let factor = -ratio.min(epsilon_high) * advantage * weight;
            (factor * logprob, factor, ratio > epsilon_high && advantage > 0.0)
        } else {
            match ratio.clamp(1.0 - epsilon, 1.0 + epsilon_high) * advantage {
                bounded if bounded < ratio * advantage => (-bounded * weight, 0.0, true),
                _ => (-ratio * advantage * weight, -ratio * advantage * moved_weight, false),
            }
        };
        let gap =
            self.reference.as_ref().map_or(0.0, |it| f64::from(it[sequence][position]) - logprob);
        let kl = (gap.exp_m1() - gap) * own_ratio;
        Term {
            value: value + beta * kl,
            dloss_dlogprob: dloss_dlogprob - beta * gap * own_ratio,
            kl,
            weight,
            is_clipped,
        }
    }

    fn figures(&self, found: &[SequenceLogprobs]) -> Figures {
        let mut figures = Figures::default();
        for (at, SequenceLogprobs { logprobs, entropy }) in found.iter().enumerate() {
            let Episode { advantage, share, .. } = self.episodes[self.owners[at]];
            figures.loss += f64::from(self.dloss_dentropy()) * entropy;
            for (_, position) in self.sampled(at..at + 1) {
                let term = self.term(at, position, logprobs[position]);
                figures.loss += term.value * share;
                figures.kl += term.kl;
                figures.clipped[usize::from(advantage > 0.0)] += usize::from(term.is_clipped);
                figures.weights.note(term.weight);
                figures.gaps.note(
                    (logprobs[position] - self.sequences[at].logprobs[position]).abs().into(),
                );
            }
        }
        figures
    }
}

impl TokenLoss for Objective {
    fn dloss_dlogprob(&self, sequence: usize, position: usize, logprob: f32) -> f32 {
        (self.term(sequence, position, logprob).dloss_dlogprob
            * self.episodes[self.owners[sequence]].share) as f32
    }

    fn dloss_dentropy(&self) -> f32 {
        (-self.rules.entropy_coef / self.rules.tokens as f64) as f32
    }
}
