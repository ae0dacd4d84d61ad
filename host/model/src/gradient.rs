//! The adapter's gradient for a batch of sequences, in memory that is bounded by tokens.

use anyhow::Result;
use candle_core::Tensor;
use roundpen_core::Sequence;

use crate::grammar::Allowed;
use crate::inputs::{Inputs, Symbol, symbols};
use crate::layer::Pass;
use crate::targets::Target;
use crate::tree::{Tree, pack};
use crate::{Adapter, Decoder};

/// A loss that is a sum over the sampled tokens.
pub trait TokenLoss: Send {
    /// Takes the log-probability of the token at `position` of a sequence, and gives the
    /// derivative of the loss by it.
    fn slope(&mut self, sequence: usize, position: usize, logprob: f32) -> f32;
}

/// What a training pass may hold at once. Neither changes the result beyond rounding.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Tokens in one micro-batch, with shared prefixes counted once.
    pub tokens: usize,
    /// Bytes of activations. Layers beyond that are computed again in the backward pass.
    pub activations: usize,
}

impl Decoder {
    /// The gradient of `loss` over the masked tokens, with the logits divided by `temperature`.
    pub fn gradient(
        &self,
        adapter: &Adapter,
        sequences: &[Sequence],
        temperature: f32,
        budget: Budget,
        loss: &mut dyn TokenLoss,
    ) -> Result<Vec<Tensor>> {
        // The last sampled token predicts nothing that is trained.
        let inputs = sequences.iter().enumerate().filter_map(|(index, sequence)| {
            let last = sequence.mask.iter().rposition(|&mask| mask == 1)?;
            let mut symbols = symbols(&sequence.tokens, &sequence.images);
            symbols.truncate(last);
            Some((index, symbols))
        });
        let mut sums =
            adapter.tensors.iter().map(Tensor::zeros_like).collect::<Result<Vec<_>, _>>()?;
        for batch in pack(inputs.collect(), budget.tokens, |(_, symbols)| symbols) {
            let (tree, targets) = self.lay_out(sequences, &batch, loss)?;
            if targets.is_empty() {
                continue;
            }
            let mut inputs = Inputs::default();
            for (member, places) in &tree.pieces {
                let (index, symbols) = &batch[*member];
                inputs.extend(symbols, &self.look_at(&sequences[*index].images)?, places.clone());
            }
            self.on_cores(|| {
                let pass = self.pass(Some(adapter), &inputs, &tree.blocks)?;
                let output_grad =
                    |hidden: &Tensor| self.output_gradient(hidden, &targets, temperature, loss);
                self.forward_and_back(&pass, &inputs, budget.activations, output_grad, &mut sums)
            })?;
        }
        Ok(sums)
    }

    /// The tree and the targets of the sequences in `batch`. Forced tokens go to the loss at once:
    /// they have no gradient, and those at the end of a sequence need no row either.
    fn lay_out(
        &self,
        sequences: &[Sequence],
        batch: &[(usize, Vec<Symbol>)],
        loss: &mut dyn TokenLoss,
    ) -> Result<(Tree, Vec<Target>)> {
        let own: Vec<_> = batch.iter().map(|&(index, _)| &sequences[index]).collect();
        let (mut choices, mut inputs) = (self.choices(&own)?, Vec::new());
        for (&(sequence, ref symbols), choices) in batch.iter().zip(&mut choices) {
            let is_forced = |(_, allowed): &mut (_, _)| matches!(allowed, Allowed::Forced(_));
            for (position, _) in choices.extract_if(.., is_forced) {
                loss.slope(sequence, position, 0.0);
            }
            let last = choices.last().map_or(0, |&(position, _)| position);
            inputs.push(&symbols[..last]);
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
        Ok((tree, targets))
    }

    fn forward_and_back(
        &self,
        pass: &Pass<'_>,
        inputs: &Inputs,
        activations: usize,
        output_grad: impl FnOnce(&Tensor) -> Result<Tensor>,
        sums: &mut [Tensor],
    ) -> Result<()> {
        let first_kept = self
            .layers
            .len()
            .saturating_sub(activations / (inputs.tokens.len() * self.saved_bytes_per_token()));
        let mut hidden = self.embed(inputs)?;
        let mut trail = Vec::new();
        for layer in &self.layers {
            let (output, saved) = layer.forward(pass, &hidden, None)?;
            trail.push((
                layer,
                std::mem::replace(&mut hidden, output),
                (layer.index >= first_kept).then_some(saved),
            ));
        }
        let mut grad = output_grad(&hidden)?;
        for (layer, input, saved) in trail.into_iter().rev() {
            let saved = match saved {
                Some(saved) => saved,
                None => layer.forward(pass, &input, None)?.1,
            };
            grad = layer.backward(pass, &saved, &grad, sums)?;
        }
        Ok(())
    }

    fn saved_bytes_per_token(&self) -> usize {
        let (architecture, heads) = (&self.architecture, self.architecture.heads);
        let queries_and_keys = (heads.query + heads.key_value) * heads.width;
        let copies = if architecture.head_norms { 3 } else { 2 };
        (4 * architecture.hidden + 3 * architecture.intermediate + copies * queries_and_keys)
            * self.placement.dtype.size_in_bytes()
    }
}
