//! The sampled tokens that are trained on, and the gradient that they give the last layer's output.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use rayon::prelude::*;
use roundpen_core::Sequence;

use crate::decoder::LOGIT_ROWS;
use crate::grammar::Allowed;
use crate::kernels::softmax;
use crate::shortlist::Shortlist;
use crate::{Decoder, TokenLoss};

/// A sampled token that was not forced, and the row of the tree that predicts it.
pub(crate) struct Target {
    pub sequence: usize,
    pub position: usize,
    pub row: usize,
    pub token: u32,
    pub allowed: Allowed,
}

impl Decoder {
    /// For each sequence, its sampled positions and what was allowed at each. Masks are made again
    /// for one micro-batch at a time, since those of a whole step could take gigabytes.
    pub(crate) fn choices(&self, sequences: &[&Sequence]) -> Result<Vec<Vec<(usize, Allowed)>>> {
        let distinct = Mutex::new(HashSet::<Allowed>::new());
        let share = |allowed: Allowed| {
            let mut distinct = distinct.lock().unwrap_or_else(PoisonError::into_inner);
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
                    ensure!(all[position].contains(token), "a reply does not fit its grammar");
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

    /// Logits are made for the targets only, and become a gradient at once.
    pub(crate) fn output_gradient(
        &self,
        hidden: &Tensor,
        targets: &[Target],
        temperature: f32,
        loss: &mut dyn TokenLoss,
    ) -> Result<Tensor> {
        let (few, many): (Vec<_>, Vec<_>) =
            targets.iter().partition(|target| target.allowed.few().is_some());
        let rows = self.indices(few.iter().chain(&many).map(|target| target.row))?;
        let picked = hidden.index_select(&rows, 0)?;
        let (mut parts, mut start) = (Vec::new(), 0);
        for chunk in few.chunks(LOGIT_ROWS).chain(many.chunks(LOGIT_ROWS)) {
            let mut slope =
                |row: usize, logprob| loss.slope(chunk[row].sequence, chunk[row].position, logprob);
            let shortlist = Shortlist::new(self, chunk.iter().filter_map(|it| it.allowed.few()))?;
            let head = shortlist.as_ref().map_or(&*self.head, |shortlist| &*shortlist.head);
            let logits = self.logits(head, &picked.narrow(0, start, chunk.len())?)?;
            let grad = match &shortlist {
                Some(shortlist) => among_few(shortlist, &logits, chunk, temperature, &mut slope)?,
                None => {
                    let tokens: Vec<_> = chunk.iter().map(|target| target.token).collect();
                    let logits = masked(logits, chunk)?;
                    self.kernels.logit_gradient(logits, &tokens, temperature, &mut slope)?
                }
            };
            parts.push(head.backward(&grad)?);
            start += chunk.len();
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
}

/// Whole rows of logits, with minus infinity for the tokens that were not allowed.
fn masked(logits: Tensor, targets: &[&Target]) -> Result<Tensor> {
    if targets.iter().all(|target| target.allowed == Allowed::Any) {
        return Ok(logits);
    }
    let mut kept = vec![0u8; logits.elem_count()];
    kept.par_chunks_mut(logits.dim(1)?).zip(targets).for_each(|(row, target)| {
        (0..).zip(row).for_each(|(token, kept)| *kept = target.allowed.contains(token).into());
    });
    let (shape, device) = (logits.shape(), logits.device());
    let barred = Tensor::new(f32::NEG_INFINITY, device)?.to_dtype(logits.dtype())?;
    Ok(Tensor::from_vec(kept, shape, device)?.where_cond(&logits, &barred.broadcast_as(shape)?)?)
}

/// The gradient of a shortlist's logits. Each row's softmax is over its own tokens alone, as in
/// the sampler, so that its rounding does not depend on the other rows.
fn among_few(
    shortlist: &Shortlist,
    logits: &Tensor,
    targets: &[&Target],
    temperature: f32,
    slope: &mut dyn FnMut(usize, f32) -> f32,
) -> Result<Tensor> {
    let mut values = logits.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>()?;
    for (index, (row, target)) in values.chunks_mut(logits.dim(1)?).zip(targets).enumerate() {
        let tokens = target.allowed.few().unwrap_or_default();
        let columns: Vec<_> = shortlist.columns(tokens).collect();
        let chosen = columns[tokens.partition_point(|&token| token < target.token)];
        let mut weights: Vec<_> = columns.iter().map(|&column| row[column]).collect();
        let softmax = softmax(&mut weights, temperature);
        let slope = slope(index, softmax.logprob(row[chosen])) / temperature;
        row.fill(0.0);
        for (column, weight) in columns.into_iter().zip(weights) {
            row[column] = -slope * weight / softmax.total;
        }
        row[chosen] += slope;
    }
    Ok(Tensor::from_vec(values, logits.shape(), logits.device())?.to_dtype(logits.dtype())?)
}
