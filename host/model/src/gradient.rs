//! Log-probabilities and gradients for a batch of sequences, in token-bounded micro-batches.

#[cfg(test)]
mod tests;

use anyhow::{Result, bail};
use candle_core::{DType, Tensor};
use roundpen_core::{Interrupt, Sequence};
use roundpen_gpu::is_out_of_memory;

use crate::dropout::DropoutMasks;
use crate::grammar::Allowed;
use crate::inputs::{Inputs, Symbol, symbols};
use crate::pass::Pass;
use crate::targets::{LossHead, Target};
use crate::tree::{Tree, pack};
use crate::{Budget, Decoder, FlatTensors, Parameters};

/// A loss that is a sum over the sampled tokens.
pub trait TokenLoss: Sync {
    /// The derivative of the loss with respect to `logprob`, the log-probability of the token at
    /// `position` of a sequence.
    fn dloss_dlogprob(&self, sequence: usize, position: usize, logprob: f32) -> f32;

    /// The derivative of the loss with respect to the entropy at each sampled position.
    fn dloss_dentropy(&self) -> f32;
}

/// Sequences, and how they are run.
#[derive(Clone, Copy)]
pub struct TrainBatch<'a> {
    /// Only tokens whose mask is 1 count.
    pub sequences: &'a [Sequence],
    /// Divides the logits.
    pub temperature: f32,
    /// Bounds the memory.
    pub budget: Budget,
    /// Seeds the adapter's dropout.
    pub seed: u64,
    /// Checked before each layer.
    pub interrupt: &'a Interrupt,
}

/// The forward pass's results for one sequence.
#[derive(Clone, Default)]
pub struct SequenceLogprobs {
    /// One for each token, and 0 where it was not sampled.
    pub logprobs: Vec<f32>,
    /// The sum over the sampled positions.
    pub entropy: f64,
}

type BatchLogprobs = Vec<SequenceLogprobs>;

/// Each sequence's index in the batch, with its input symbols.
type MicroBatch = [(usize, Vec<Symbol>)];

impl Decoder {
    /// Runs only the forward pass. Without `parameters`, it runs the base model.
    pub fn logprobs(
        &self,
        parameters: Option<&Parameters>,
        batch: TrainBatch<'_>,
    ) -> Result<BatchLogprobs> {
        ForwardBackward::new(self, parameters, batch, None)?.run(None)
    }

    /// The gradient of `loss`, and the log-probabilities that it was taken at.
    pub fn gradient(
        &self,
        parameters: &Parameters,
        batch: TrainBatch<'_>,
        loss: &dyn TokenLoss,
    ) -> Result<(FlatTensors, BatchLogprobs)> {
        let pass = ForwardBackward::new(self, Some(parameters), batch, Some(loss))?;
        let mut grads = parameters.values.zeros_like()?;
        let logprobs = pass.run(Some(&grads))?;
        if pass.loss_scale != 1.0 {
            grads = grads.with_buffer((grads.buffer() / f64::from(pass.loss_scale))?)?;
        }
        Ok((grads, logprobs))
    }
}

/// One pass through all micro-batches.
struct ForwardBackward<'a> {
    decoder: &'a Decoder,
    parameters: Option<&'a Parameters>,
    batch: TrainBatch<'a>,
    /// `None` skips the backward pass.
    loss: Option<&'a dyn TokenLoss>,
    masks: Option<DropoutMasks>,
    /// Loss scaling: the gradients of a mean over many tokens would underflow in f16.
    loss_scale: f32,
}

impl<'a> ForwardBackward<'a> {
    fn new(
        decoder: &'a Decoder,
        parameters: Option<&'a Parameters>,
        batch: TrainBatch<'a>,
        loss: Option<&'a dyn TokenLoss>,
    ) -> Result<Self> {
        let dropping = parameters.map(Parameters::config).filter(|config| config.dropout > 0.0);
        let masks =
            dropping.map(|config| DropoutMasks::new(decoder, config, batch.seed)).transpose()?;
        let sampled = batch.sequences.iter().flat_map(|it| &it.mask).filter(|&&mask| mask == 1);
        let loss_scale =
            if decoder.placement.dtype == DType::F16 { sampled.count().max(1) } else { 1 };
        Ok(Self { decoder, parameters, batch, loss, masks, loss_scale: loss_scale as f32 })
    }

    fn run(&self, grads: Option<&FlatTensors>) -> Result<BatchLogprobs> {
        let TrainBatch { sequences, budget, .. } = self.batch;
        // The last sampled token predicts nothing that is trained.
        let inputs = sequences.iter().enumerate().map(|(index, sequence)| {
            let mut symbols = symbols(&sequence.tokens, &sequence.images);
            symbols.truncate(sequence.mask.iter().rposition(|&mask| mask == 1).unwrap_or(0));
            (index, symbols)
        });
        let mut logprobs = vec![SequenceLogprobs::default(); sequences.len()];
        for micro_batch in pack(inputs.collect(), budget.tokens, |(_, symbols)| symbols) {
            self.run_with_retries(&micro_batch, budget.activations, grads, &mut logprobs)?;
        }
        Ok(logprobs)
    }

    /// On out-of-memory, retries with full activation checkpointing, and then in halves.
    fn run_with_retries(
        &self,
        micro_batch: &MicroBatch,
        activations: usize,
        grads: Option<&FlatTensors>,
        logprobs: &mut BatchLogprobs,
    ) -> Result<()> {
        let restorable = grads.filter(|_| self.decoder.placement.kernels.survives_out_of_memory());
        let before = restorable.map(|grads| grads.buffer().copy()).transpose()?;
        match self.micro_batch(
            micro_batch,
            activations,
            grads.map_or(&[], FlatTensors::views),
            logprobs,
        ) {
            Err(error) if error.downcast_ref().is_some_and(is_out_of_memory) => {}
            other => return other,
        }
        if let Some((grads, before)) = restorable.zip(before) {
            grads.buffer().slice_set(&before, 0, 0)?;
        }
        if activations > 0 {
            return self.run_with_retries(micro_batch, 0, grads, logprobs);
        }
        // Skipping it would drop the gradient of exactly the longest replies.
        if let [(index, _)] = micro_batch {
            bail!(
                "a sequence of {} tokens does not fit the GPU's memory; set `sampling.max_total_tokens` below that, \
                 or see `train --dry-run` for what else takes memory",
                self.batch.sequences[*index].tokens.len()
            );
        }
        let mut halves = micro_batch.chunks(micro_batch.len().div_ceil(2));
        halves.try_for_each(|half| self.run_with_retries(half, 0, grads, logprobs))
    }

    fn micro_batch(
        &self,
        micro_batch: &MicroBatch,
        activations: usize,
        grads: &[Tensor],
        logprobs: &mut BatchLogprobs,
    ) -> Result<()> {
        let (decoder, TrainBatch { sequences, temperature, .. }) = (self.decoder, self.batch);
        for &(index, _) in micro_batch {
            let zeros = vec![0.0; sequences[index].tokens.len()];
            logprobs[index] = SequenceLogprobs { logprobs: zeros, entropy: 0.0 };
        }
        let (tree, targets) = self.lay_out(micro_batch)?;
        if targets.is_empty() {
            return Ok(());
        }
        let mut inputs = Inputs::default();
        for (member, places) in &tree.pieces {
            let (index, symbols) = &micro_batch[*member];
            inputs.extend(
                symbols,
                &decoder.encode_images(&sequences[*index].images)?,
                places.clone(),
            );
        }
        decoder.enter(|| {
            let mut pass = decoder.pass(self.parameters, decoder.upload(&inputs, &tree.blocks)?)?;
            pass.dropout = self.masks.as_ref().map(|masks| masks.for_rows(&inputs));
            let (loss, loss_scale) = (self.loss, self.loss_scale);
            let logit_rows = decoder.placement.kernels.logit_rows();
            let mut head =
                LossHead { pass: &pass, temperature, loss, loss_scale, logit_rows, logprobs };
            let head = |hidden: &Tensor| head.run(hidden, &targets, grads);
            self.forward_backward(&pass, &inputs, activations, head, grads)
        })
    }

    /// The tree and the targets of a micro-batch. Forced tokens have the log-probability 0 and no
    /// gradient, and those at the end of a sequence need no row either.
    fn lay_out(&self, micro_batch: &MicroBatch) -> Result<(Tree, Vec<Target>)> {
        let sequences = self.batch.sequences;
        let own: Vec<_> = micro_batch.iter().map(|&(index, _)| &sequences[index]).collect();
        let (mut choices, mut inputs) = (self.decoder.choices(&own)?, Vec::new());
        for ((_, symbols), choices) in micro_batch.iter().zip(&mut choices) {
            choices.retain(|(_, allowed)| !matches!(allowed, Allowed::Forced(_)));
            inputs.push(&symbols[..choices.last().map_or(0, |&(position, _)| position)]);
        }
        let (tree, mut targets) = (Tree::new(&inputs), Vec::new());
        for ((&(sequence, _), choices), path) in micro_batch.iter().zip(choices).zip(&tree.paths) {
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

    fn forward_backward(
        &self,
        pass: &Pass<'_>,
        inputs: &Inputs,
        activations: usize,
        loss_head: impl FnOnce(&Tensor) -> Result<Option<Tensor>>,
        grads: &[Tensor],
    ) -> Result<()> {
        let (decoder, layers, interrupt) =
            (self.decoder, &pass.weights.layers, self.batch.interrupt);
        let first_kept =
            layers.len() - decoder.costs().kept_layers(activations, inputs.tokens.len());
        let (mut hidden, mut checkpoints) = (pass.embed()?, Vec::new());
        inputs.insert_images(&hidden)?;
        for (index, layer) in layers.iter().enumerate() {
            interrupt.check()?;
            let (output, saved) = layer.forward(pass, &hidden, &[])?;
            let input = std::mem::replace(&mut hidden, output);
            if self.loss.is_some() {
                checkpoints.push((layer, input, (index >= first_kept).then_some(saved)));
            }
        }
        let Some(mut grad) = loss_head(&hidden)? else { return Ok(()) };
        for (layer, input, saved) in checkpoints.into_iter().rev() {
            interrupt.check()?;
            let saved = match saved {
                Some(saved) => saved,
                None => layer.forward(pass, &input, &[])?.1,
            };
            grad = saved.backward(pass, &grad, grads)?;
        }
        if pass.trains_all_weights() {
            let sum = &grads[pass.weights.embeddings.index];
            pass.kernels.scatter_add_rows(sum, &inputs.tokens, &inputs.without_images(grad)?)?;
        }
        Ok(())
    }
}
