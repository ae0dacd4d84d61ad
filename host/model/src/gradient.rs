//! The adapter's gradient for a batch of sequences, in memory that is bounded by tokens.

use anyhow::Result;
use candle_core::{DType, Tensor};
use roundpen_core::Sequence;

use crate::decoder::LOGIT_ROWS;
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

/// A sampled token, and the row of the tree that predicts it.
struct Target {
    sequence: usize,
    position: usize,
    row: usize,
    token: u32,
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
            Some((index, &sequence.tokens[..last]))
        });
        let mut sums =
            adapter.tensors.iter().map(Tensor::zeros_like).collect::<Result<Vec<_>, _>>()?;
        for batch in pack(inputs.collect(), budget.tokens, |(_, tokens)| tokens, |_| 0) {
            let tree = Tree::new(&batch.iter().map(|&(_, tokens)| tokens).collect::<Vec<_>>());
            let mut targets = Vec::new();
            for (&(sequence, _), path) in batch.iter().zip(&tree.paths) {
                let Sequence { tokens, mask, .. } = &sequences[sequence];
                let predicted = (1..)
                    .zip(path.iter().cloned().flatten())
                    .filter(|&(position, _)| mask[position] == 1);
                targets.extend(predicted.map(|(position, row)| Target {
                    sequence,
                    position,
                    row,
                    token: tokens[position],
                }));
            }
            self.on_cores(|| {
                let output_grad =
                    |hidden: &Tensor| self.output_gradient(hidden, &targets, temperature, loss);
                self.forward_and_back(adapter, &tree, budget.activations, output_grad, &mut sums)
            })?;
        }
        Ok(sums)
    }

    fn forward_and_back(
        &self,
        adapter: &Adapter,
        tree: &Tree,
        activations: usize,
        output_grad: impl FnOnce(&Tensor) -> Result<Tensor>,
        sums: &mut [Tensor],
    ) -> Result<()> {
        let pass = self.pass(Some(adapter), &tree.positions, &tree.blocks)?;
        let first_kept = self
            .layers
            .len()
            .saturating_sub(activations / (tree.tokens.len() * self.saved_bytes_per_token()));
        let mut hidden = self.embed(&tree.tokens)?;
        let mut trail = Vec::new();
        for layer in &self.layers {
            let (output, saved) = layer.forward(&pass, &hidden, None)?;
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
                None => layer.forward(&pass, &input, None)?.1,
            };
            grad = layer.backward(&pass, &saved, &grad, sums)?;
        }
        Ok(())
    }

    /// Logits are made for sampled positions only, and become a gradient at once.
    fn output_gradient(
        &self,
        hidden: &Tensor,
        targets: &[Target],
        temperature: f32,
        loss: &mut dyn TokenLoss,
    ) -> Result<Tensor> {
        let rows = self.indices(targets.iter().map(|target| target.row))?;
        let picked = hidden.index_select(&rows, 0)?;
        let mut parts = Vec::new();
        for (start, chunk) in (0..).step_by(LOGIT_ROWS).zip(targets.chunks(LOGIT_ROWS)) {
            let tokens: Vec<_> = chunk.iter().map(|target| target.token).collect();
            let mut slope =
                |row: usize, logprob| loss.slope(chunk[row].sequence, chunk[row].position, logprob);
            let logits = self.logits(&picked.narrow(0, start, chunk.len())?)?;
            parts.push(self.head.backward(&self.kernels.logit_gradient(
                logits,
                &tokens,
                temperature,
                &mut slope,
            )?)?);
        }
        let eps = self.architecture.norm_eps;
        let picked_grad = self.kernels.rms_norm_backward(
            &picked,
            &self.final_norm,
            eps,
            &Tensor::cat(&parts, 0)?,
        )?;
        // In f32, since the samples of a group all add to the last row of their prompt.
        let zeros = Tensor::zeros(hidden.shape(), DType::F32, hidden.device())?;
        Ok(zeros
            .index_add(&rows, &picked_grad.to_dtype(DType::F32)?, 0)?
            .to_dtype(hidden.dtype())?)
    }

    fn saved_bytes_per_token(&self) -> usize {
        let (architecture, heads) = (&self.architecture, self.architecture.heads);
        let queries_and_keys = (heads.query + heads.key_value) * heads.width;
        let copies = if architecture.head_norms { 3 } else { 2 };
        (4 * architecture.hidden + 3 * architecture.intermediate + copies * queries_and_keys)
            * self.placement.dtype.size_in_bytes()
    }
}
