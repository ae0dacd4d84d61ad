//! The sampled tokens that are trained on, and the gradient that they give the last layer's output.

use std::collections::HashSet;
use std::sync::{Mutex, Once, PoisonError};

use anyhow::Result;
use candle_core::{DType, Tensor};
use rayon::prelude::*;
use roundpen_core::Sequence;

use crate::decoder::LOGIT_ROWS;
use crate::grammar::{Allowed, masked};
use crate::kernels::{Slopes, softmax};
use crate::layer::Pass;
use crate::shortlist::Shortlist;
use crate::{Decoder, Reading, TokenLoss};

const OTHER_SPELLING: &str = "the sampler spelled a reply in other tokens than its grammar allows here, so such replies are trained on without the grammar's masks";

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
                    if !all[position].contains(token) {
                        static WARNING: Once = Once::new();
                        WARNING.call_once(|| tracing::warn!("{OTHER_SPELLING}"));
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

/// Turns the last layer's output into readings and, if there is a loss, into its gradient.
pub(crate) struct Scorer<'a> {
    pub decoder: &'a Decoder,
    pub pass: &'a Pass<'a>,
    pub temperature: f32,
    pub loss: Option<&'a dyn TokenLoss>,
    /// Multiplies the loss.
    pub boost: f32,
    pub readings: &'a mut [Option<Reading>],
}

impl Scorer<'_> {
    /// Logits are made only for the rows with targets, once for all that share a row, and become a
    /// gradient at once. `targets` are in the order of their rows.
    pub fn score(
        &mut self,
        hidden: &Tensor,
        targets: &[Target],
        sums: &mut [Tensor],
    ) -> Result<Option<Tensor>> {
        let alike = targets.chunk_by(|a, b| a.row == b.row && a.allowed == b.allowed);
        let (few, many): (Vec<_>, Vec<_>) = alike.partition(|own| own[0].allowed.few().is_some());
        let rows = self.decoder.indices(few.iter().chain(&many).map(|own| own[0].row))?;
        let (picked, norm) = (hidden.index_select(&rows, 0)?, &self.pass.body.final_norm);
        let (normed, mut parts, mut start) = (self.pass.norm(&picked, norm)?, Vec::new(), 0);
        for chunk in few.chunks(LOGIT_ROWS).chain(many.chunks(LOGIT_ROWS)) {
            parts.extend(self.chunk(&normed.narrow(0, start, chunk.len())?, chunk, sums)?);
            start += chunk.len();
        }
        if self.loss.is_none() {
            return Ok(None);
        }
        let picked_grad = self.pass.norm_backward(&picked, norm, &Tensor::cat(&parts, 0)?, sums)?;
        // Targets under different grammars can share a row.
        let zeros = Tensor::zeros(hidden.shape(), DType::F32, hidden.device())?;
        let grad = zeros.index_add(&rows, &picked_grad.to_dtype(DType::F32)?, 0)?;
        Ok(Some(grad.to_dtype(hidden.dtype())?))
    }

    fn chunk(
        &mut self,
        normed: &Tensor,
        rows: &[&[Target]],
        sums: &mut [Tensor],
    ) -> Result<Option<Tensor>> {
        let Self { decoder, pass, temperature, loss, boost, .. } = *self;
        let targets: Vec<_> = rows.iter().copied().flatten().collect();
        let mut slope = |target: usize, logprob: f32, entropy: f32| {
            let Target { sequence, position, .. } = *targets[target];
            if let Some(reading) = &mut self.readings[sequence] {
                reading.logprobs[position] = logprob;
                reading.entropy += f64::from(entropy);
            }
            loss.map_or(0.0, |loss| boost * loss.slope(sequence, position, logprob))
        };
        let by_entropy = loss.map_or(0.0, |loss| boost * loss.entropy_slope());
        let slopes = Slopes { by_logprob: &mut slope, by_entropy };

        let allowed: Vec<_> = rows.iter().map(|own| &own[0].allowed).collect();
        let shortlist = Shortlist::new(pass.body, allowed.iter().filter_map(|it| it.few()))?;
        let head = shortlist.as_ref().map_or(&*pass.body.head.value, |it| &*it.head);
        let logits = head.forward(normed)?;
        let grad = match &shortlist {
            Some(shortlist) => among_few(shortlist, &logits, rows, temperature, slopes)?,
            None => {
                let tokens: Vec<_> =
                    rows.iter().map(|own| own.iter().map(|it| it.token).collect()).collect();
                pass.kernels.logit_gradient(
                    masked(logits, &allowed)?,
                    &tokens,
                    temperature,
                    slopes,
                )?
            }
        };
        if loss.is_none() {
            return Ok(None);
        }
        if pass.trains_body() {
            let sum = &mut sums[pass.body.head.at];
            *sum = match &shortlist {
                Some(Shortlist { tokens, .. }) => {
                    let own = sum.narrow(0, 0, tokens.len())?.zeros_like()?;
                    let rows = decoder.indices(tokens.iter().map(|&token| token as usize))?;
                    sum.index_add(&rows, &pass.kernels.add_product(own, &grad.t()?, normed)?, 0)?
                }
                None => pass.kernels.add_product(sum.clone(), &grad.t()?, normed)?,
            };
        }
        Ok(Some(head.backward(&grad)?))
    }
}

/// The gradient of a shortlist's logits. Each row's softmax is over its own tokens alone, as in
/// the sampler, so that its rounding does not depend on the other rows.
fn among_few(
    shortlist: &Shortlist,
    logits: &Tensor,
    rows: &[&[Target]],
    temperature: f32,
    Slopes { by_logprob, by_entropy }: Slopes<'_>,
) -> Result<Tensor> {
    let mut values = logits.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>()?;
    let mut numbers = 0..;
    for (row, targets) in values.chunks_mut(logits.dim(1)?).zip(rows) {
        let tokens = targets[0].allowed.few().unwrap_or_default();
        let columns: Vec<_> = shortlist.columns(tokens).collect();
        let mut weights: Vec<_> = columns.iter().map(|&column| row[column]).collect();
        let softmax = softmax(&mut weights, temperature);
        let slopes = targets.iter().zip(&mut numbers).map(|(target, number)| {
            let chosen = tokens.partition_point(|&token| token < target.token);
            (chosen, by_logprob(number, softmax.logprob(row[columns[chosen]]), softmax.entropy))
        });
        softmax.pull_back(&mut weights, &Vec::from_iter(slopes), by_entropy);
        row.fill(0.0);
        columns.into_iter().zip(weights).for_each(|(column, grad)| row[column] = grad);
    }
    Ok(Tensor::from_vec(values, logits.shape(), logits.device())?.to_dtype(logits.dtype())?)
}
