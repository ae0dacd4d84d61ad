//! Log-probabilities and gradients for a batch of sequences, in memory that is bounded by tokens.

#[cfg(test)]
mod tests;

use anyhow::Result;
use candle_core::{DType, Tensor};
use roundpen_core::{Interrupt, Sequence};
use serde::{Deserialize, Serialize};

use crate::dropout::Masks;
use crate::grammar::Allowed;
use crate::inputs::{Inputs, Symbol, symbols};
use crate::layer::Pass;
use crate::targets::{Scorer, Target};
use crate::tree::{Tree, pack};
use crate::{Decoder, Parameters};

/// A loss that is a sum over the sampled tokens.
pub trait TokenLoss: Sync {
    /// Takes the log-probability of the token at `position` of a sequence, and gives the
    /// derivative of the loss by it.
    fn slope(&self, sequence: usize, position: usize, logprob: f32) -> f32;

    /// The derivative of the loss by the entropy at any one sampled position.
    fn entropy_slope(&self) -> f32;
}

/// What a training pass may hold at once. Neither changes the result beyond rounding.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Budget {
    /// Tokens in one micro-batch, with shared prefixes counted once.
    pub tokens: usize,
    /// Bytes of activations. Layers beyond that are computed again in the backward pass.
    pub activations: usize,
}

/// Sequences, and how they are run.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    /// Only their masked tokens count.
    pub sequences: &'a [Sequence],
    /// Divides the logits.
    pub temperature: f32,
    /// Bounds the memory.
    pub budget: Budget,
    /// Decides what the adapter's dropout drops.
    pub seed: u64,
    /// Looked at before each layer.
    pub interrupt: &'a Interrupt,
}

/// What the model makes of one sequence.
#[derive(Clone)]
pub struct Reading {
    /// One for each token, and 0 where it was not sampled.
    pub logprobs: Vec<f32>,
    /// The sum over the sampled positions, if the loss has a use for it.
    pub entropy: f64,
}

/// For each sequence, its reading, or nothing if it did not fit the device's memory by itself.
type Readings = Vec<Option<Reading>>;

/// Sequences by their place in the work, each with the symbols that are read of it.
type MicroBatch = [(usize, Vec<Symbol>)];

impl Decoder {
    /// Reads the sequences. Without `parameters`, the base model does.
    pub fn read(&self, parameters: Option<&Parameters>, work: Work<'_>) -> Result<Readings> {
        Ok(Sweep::new(self, parameters, work, None)?.run()?.1)
    }

    /// The gradient of `loss`, and what was read on the way.
    pub fn gradient(
        &self,
        parameters: &Parameters,
        work: Work<'_>,
        loss: &dyn TokenLoss,
    ) -> Result<(Vec<Tensor>, Readings)> {
        Sweep::new(self, Some(parameters), work, Some(loss))?.run()
    }
}

/// One way through all micro-batches.
struct Sweep<'a> {
    decoder: &'a Decoder,
    parameters: Option<&'a Parameters>,
    work: Work<'a>,
    /// Without it, there is no backward pass.
    loss: Option<&'a dyn TokenLoss>,
    masks: Option<Masks>,
    /// Multiplies the loss, since the slopes of a mean over many tokens would vanish in f16.
    boost: f32,
}

impl<'a> Sweep<'a> {
    fn new(
        decoder: &'a Decoder,
        parameters: Option<&'a Parameters>,
        work: Work<'a>,
        loss: Option<&'a dyn TokenLoss>,
    ) -> Result<Self> {
        let dropping = parameters.map(Parameters::config).filter(|config| config.dropout > 0.0);
        let masks = dropping.map(|config| Masks::new(decoder, config, work.seed)).transpose()?;
        let sampled = work.sequences.iter().flat_map(|it| &it.mask).filter(|&&mask| mask == 1);
        let boost = if decoder.placement.dtype == DType::F16 { sampled.count().max(1) } else { 1 };
        Ok(Self { decoder, parameters, work, loss, masks, boost: boost as f32 })
    }

    fn run(&self) -> Result<(Vec<Tensor>, Readings)> {
        let Work { sequences, budget, .. } = self.work;
        // The last sampled token predicts nothing that is trained.
        let inputs = sequences.iter().enumerate().map(|(index, sequence)| {
            let mut symbols = symbols(&sequence.tokens, &sequence.images);
            symbols.truncate(sequence.mask.iter().rposition(|&mask| mask == 1).unwrap_or(0));
            (index, symbols)
        });
        let trained = self.loss.and(self.parameters).map_or(&[][..], Parameters::tensors);
        let mut sums = trained.iter().map(Tensor::zeros_like).collect::<Result<Vec<_>, _>>()?;
        let mut readings = vec![None; sequences.len()];
        for batch in pack(inputs.collect(), budget.tokens, |(_, symbols)| symbols) {
            self.fit(&batch, budget.activations, &mut sums, &mut readings)?;
        }
        if self.boost != 1.0 {
            for sum in &mut sums {
                *sum = (&*sum / f64::from(self.boost))?;
            }
        }
        Ok((sums, readings))
    }

    /// Where the device runs out of memory, it tries without kept activations, and then in halves.
    fn fit(
        &self,
        batch: &MicroBatch,
        activations: usize,
        sums: &mut [Tensor],
        readings: &mut Readings,
    ) -> Result<()> {
        // The tuned kernels add in place, but the CPU's memory never runs out with an error.
        let before = if self.decoder.placement.tuned { Vec::new() } else { sums.to_vec() };
        match self.micro_batch(batch, activations, sums, readings) {
            Err(error) if format!("{error:#}").contains("OUT_OF_MEMORY") => {}
            other => return other,
        }
        sums.iter_mut().zip(before).for_each(|(sum, before)| *sum = before);
        batch.iter().for_each(|&(index, _)| readings[index] = None);
        if activations > 0 {
            return self.fit(batch, 0, sums, readings);
        }
        let halves = batch.chunks(batch.len().div_ceil(2)).filter(|_| batch.len() > 1);
        halves.into_iter().try_for_each(|half| self.fit(half, 0, sums, readings))
    }

    fn micro_batch(
        &self,
        batch: &MicroBatch,
        activations: usize,
        sums: &mut [Tensor],
        readings: &mut Readings,
    ) -> Result<()> {
        let (decoder, Work { sequences, temperature, .. }) = (self.decoder, self.work);
        for &(index, _) in batch {
            let logprobs = vec![0.0; sequences[index].tokens.len()];
            readings[index] = Some(Reading { logprobs, entropy: 0.0 });
        }
        let (tree, targets) = self.lay_out(batch)?;
        if targets.is_empty() {
            return Ok(());
        }
        let mut inputs = Inputs::default();
        for (member, places) in &tree.pieces {
            let (index, symbols) = &batch[*member];
            inputs.extend(symbols, &decoder.look_at(&sequences[*index].images)?, places.clone());
        }
        decoder.on_cores(|| {
            let mut pass = decoder.pass(self.parameters, &inputs, &tree.blocks)?;
            pass.dropout = self.masks.as_ref().map(|masks| masks.for_rows(&inputs));
            let (loss, boost) = (self.loss, self.boost);
            let mut scorer = Scorer { decoder, pass: &pass, temperature, loss, boost, readings };
            let score = |hidden: &Tensor, sums: &mut [Tensor]| scorer.score(hidden, &targets, sums);
            self.forward_and_back(&pass, &inputs, activations, score, sums)
        })
    }

    /// The tree and the targets of a micro-batch. Forced tokens have the log-probability 0 and no
    /// gradient, and those at the end of a sequence need no row either.
    fn lay_out(&self, batch: &MicroBatch) -> Result<(Tree, Vec<Target>)> {
        let sequences = self.work.sequences;
        let own: Vec<_> = batch.iter().map(|&(index, _)| &sequences[index]).collect();
        let (mut choices, mut inputs) = (self.decoder.choices(&own)?, Vec::new());
        for ((_, symbols), choices) in batch.iter().zip(&mut choices) {
            choices.retain(|(_, allowed)| !matches!(allowed, Allowed::Forced(_)));
            inputs.push(&symbols[..choices.last().map_or(0, |&(position, _)| position)]);
        }
        let (tree, mut targets) = (Tree::new(&inputs), Vec::new());
        for ((&(sequence, _), choices), path) in batch.iter().zip(choices).zip(&tree.paths) {
            let rows: Vec<_> = path.iter().cloned().flatten().collect();
            targets.extend(choices.into_iter().map(|(position, allowed)| Target {
                sequence,
                position,
                row: rows[position - 1],
                token: sequences[sequence].tokens[position],
                allowed,
            }));
        }
        targets.sort_by_key(|target| target.row);
        Ok((tree, targets))
    }

    fn forward_and_back(
        &self,
        pass: &Pass<'_>,
        inputs: &Inputs,
        activations: usize,
        score: impl FnOnce(&Tensor, &mut [Tensor]) -> Result<Option<Tensor>>,
        sums: &mut [Tensor],
    ) -> Result<()> {
        let (decoder, layers, interrupt) = (self.decoder, &pass.body.layers, self.work.interrupt);
        let for_each =
            decoder.architecture.saved_values() * decoder.placement.dtype.size_in_bytes();
        let first_kept =
            layers.len().saturating_sub(activations / (inputs.tokens.len() * for_each));
        let (mut hidden, mut trail) = (decoder.embed(pass.body, inputs)?, Vec::new());
        for layer in layers {
            interrupt.check()?;
            let (output, saved) = layer.forward(pass, &hidden, None)?;
            let input = std::mem::replace(&mut hidden, output);
            if self.loss.is_some() {
                trail.push((layer, input, (layer.index >= first_kept).then_some(saved)));
            }
        }
        let Some(mut grad) = score(&hidden, sums)? else { return Ok(()) };
        for (layer, input, saved) in trail.into_iter().rev() {
            interrupt.check()?;
            let saved = match saved {
                Some(saved) => saved,
                None => layer.forward(pass, &input, None)?.1,
            };
            grad = layer.backward(pass, &saved, &grad, sums)?;
        }
        if pass.trains_body() {
            let (at, grad) = (pass.body.embeddings.at, inputs.without_images(&grad)?);
            let tokens = Tensor::new(&inputs.tokens[..], grad.device())?;
            sums[at] = sums[at].index_add(&tokens, &grad, 0)?;
        }
        Ok(())
    }
}
