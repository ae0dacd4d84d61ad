//! The sampled tokens that are trained on, and the loss gradient at the last layer's output.

use std::collections::HashSet;
use std::sync::{Mutex, Once};

use anyhow::Result;
use candle_core::{DType, Tensor};
use rayon::prelude::*;
use roundpen_core::{Locked, Sequence};

use crate::grammar::Allowed;
use crate::kernels::{LogitRow, LossGrads};
use crate::pass::Pass;
use crate::{Decoder, SequenceLogprobs, TokenLoss};

const TOKENS_OUTSIDE_GRAMMAR: &str = "the sampler spelled a reply in other tokens than its grammar allows here, so such replies are trained on without the grammar's masks";

/// A sampled token that was not forced, and the row of the tree that predicts it.
pub(crate) struct Target {
    pub sequence: usize,
    pub position: usize,
    pub row: usize,
    pub token: u32,
    pub allowed: Allowed,
}

impl Decoder {
    /// For each sequence, its sampled positions and the tokens allowed at each. Masks are
    /// recomputed per micro-batch, since those of a whole step could take gigabytes.
    pub(crate) fn choices(&self, sequences: &[&Sequence]) -> Result<Vec<Vec<(usize, Allowed)>>> {
        let distinct = Mutex::new(HashSet::<Allowed>::new());
        let share = |allowed: Allowed| {
            let mut distinct = distinct.locked();
            let known = distinct.get(&allowed).cloned().unwrap_or(allowed);
            distinct.insert(known.clone());
            known
        };
        let follow = |sequence: &&Sequence| {
            let mut all = vec![Allowed::Any; sequence.tokens.len()];
            for (span, constraint) in &sequence.constraints {
                let mut guide = self.grammars.guide(constraint)?;
                for position in span.clone() {
                    let token = sequence.tokens[position];
                    all[position] = share(guide.allowed()?);
                    if !all[position].contains(token) {
                        static WARNING: Once = Once::new();
                        WARNING.call_once(|| tracing::warn!("{TOKENS_OUTSIDE_GRAMMAR}"));
                        all[span.clone()].fill(Allowed::Any);
                        break;
                    }
                    if position + 1 < span.end {
                        guide.accept(token)?;
                    }
                }
            }
            let sampled = |&(position, _): &(usize, Allowed)| sequence.mask[position] == 1;
            Ok(all.into_iter().enumerate().filter(sampled).collect())
        };
        sequences.par_iter().map(follow).collect()
    }
}

/// Turns the last layer's output into log-probabilities and, if there is a loss, into its gradient.
pub(crate) struct LossHead<'a> {
    pub pass: &'a Pass<'a>,
    pub temperature: f32,
    pub loss: Option<&'a dyn TokenLoss>,
    pub loss_scale: f32,
    /// Rows of logits that are materialised at once.
    pub logit_rows: usize,
    pub logprobs: &'a mut [SequenceLogprobs],
}

impl LossHead<'_> {
    /// Logits are computed only for rows with targets, once per row, and each chunk is turned into
    /// a gradient right away. `targets` must be sorted by row.
    pub fn run(
        &mut self,
        hidden: &Tensor,
        targets: &[Target],
        grads: &[Tensor],
    ) -> Result<Option<Tensor>> {
        let (pass, norm) = (self.pass, &self.pass.weights.final_norm);
        let alike = targets.chunk_by(|a, b| a.row == b.row && a.allowed == b.allowed);
        let (few, many): (Vec<_>, Vec<_>) = alike.partition(|own| own[0].allowed.few().is_some());
        let rows: Vec<_> = few.iter().chain(&many).map(|own| own[0].row as u32).collect();
        let picked = pass.kernels.gather_rows(hidden, &Tensor::new(&rows[..], hidden.device())?)?;
        let (normed, mut parts, mut start) = (norm.forward(pass, &picked)?, Vec::new(), 0);
        for chunk in few.chunks(self.logit_rows).chain(many.chunks(self.logit_rows)) {
            parts.extend(self.chunk(&normed.narrow(0, start, chunk.len())?, chunk, grads)?);
            start += chunk.len();
        }
        if self.loss.is_none() {
            return Ok(None);
        }
        let picked_grad = norm.backward(pass, &picked, &Tensor::cat(&parts, 0)?, None, grads)?;
        // Targets under different grammars can share a row.
        let grad = Tensor::zeros(hidden.shape(), DType::F32, hidden.device())?;
        pass.kernels.scatter_add_rows(&grad, &rows, &picked_grad)?;
        Ok(Some(grad.to_dtype(hidden.dtype())?))
    }

    fn chunk(
        &mut self,
        normed: &Tensor,
        targets: &[&[Target]],
        grads: &[Tensor],
    ) -> Result<Option<Tensor>> {
        let Self { pass, temperature, loss, loss_scale, .. } = *self;
        let rows = targets.iter().map(|own| LogitRow {
            allowed: &own[0].allowed,
            targets: own.iter().map(|target| target.token).collect(),
        });
        let (rows, head) = (Vec::from_iter(rows), &pass.weights.lm_head);
        let weight_grad = grads.get(head.index).filter(|_| pass.trains_all_weights());
        let found = head.value.logprobs(normed, &rows, temperature, weight_grad)?;
        let each = || targets.iter().copied().flatten().zip(&found.tokens);
        for (target, token) in each() {
            let own = &mut self.logprobs[target.sequence];
            own.logprobs[target.position] = token.logprob;
            own.entropy += f64::from(token.entropy);
        }
        let Some(loss) = loss else { return Ok(None) };
        let dloss_dlogprob = &Vec::from_iter(each().map(|(target, token)| {
            loss_scale * loss.dloss_dlogprob(target.sequence, target.position, token.logprob)
        }));
        let dloss_dentropy = loss_scale * loss.dloss_dentropy();
        Ok(Some((found.backward)(LossGrads { dloss_dlogprob, dloss_dentropy })?))
    }
}
