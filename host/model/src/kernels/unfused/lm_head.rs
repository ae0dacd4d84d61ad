//! The output layer. Where grammars allow few tokens, only their logits are computed.

use std::sync::Arc;

use candle_core::{DType, Result, Tensor};

use super::scatter_add_rows;
use crate::grammar::{Allowed, masked};
use crate::kernels::{FrozenWeight, LmHead, LogitRow, Logprobs, LossGrads, Ops, softmax};
use crate::sample::{SampleRow, SampledToken};

pub(super) struct UnfusedHead {
    pub ops: Arc<dyn Ops>,
    pub weight: Box<dyn FrozenWeight>,
}

/// The weight for only the few tokens that some rows allow.
struct Shortlist {
    /// Sorted token ids.
    tokens: Vec<u32>,
    weight: Box<dyn FrozenWeight>,
}

impl UnfusedHead {
    fn shortlist<'a>(&self, rows: impl Iterator<Item = &'a Allowed>) -> Result<Option<Shortlist>> {
        let mut tokens: Vec<u32> = rows.filter_map(Allowed::few).flatten().copied().collect();
        if tokens.is_empty() {
            return Ok(None);
        }
        tokens.sort_unstable();
        tokens.dedup();
        Ok(Some(Shortlist { weight: self.weight.select(&tokens)?, tokens }))
    }
}

impl LmHead for UnfusedHead {
    fn logits(&self, hidden: &Tensor) -> Result<Tensor> {
        self.weight.forward(hidden)
    }

    fn sample(
        &self,
        hidden: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>> {
        match self.shortlist(requests.iter().map(|it| it.allowed))? {
            Some(shortlist) => shortlist.sample(hidden, requests),
            None => self.ops.sample(&self.logits(hidden)?, requests),
        }
    }

    fn logprobs<'a>(
        &'a self,
        hidden: &'a Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
        weight_grad: Option<&'a Tensor>,
    ) -> Result<Logprobs<'a>> {
        let allowed: Vec<_> = rows.iter().map(|row| row.allowed).collect();
        let shortlist = self.shortlist(allowed.iter().copied())?;
        let Logprobs { tokens, backward } = match &shortlist {
            Some(shortlist) => shortlist.logprobs(hidden, rows, temperature)?,
            None => {
                let logits = masked(self.logits(hidden)?, &allowed)?;
                self.ops.logprobs(logits, rows, temperature)?
            }
        };
        let backward = move |loss: LossGrads<'_>| {
            let grad = backward(loss)?;
            match (weight_grad, &shortlist) {
                (Some(sum), Some(Shortlist { tokens, .. })) => {
                    let own = sum.narrow(0, 0, tokens.len())?.zeros_like()?;
                    scatter_add_rows(sum, tokens, &self.ops.add_product(own, &grad.t()?, hidden)?)?;
                }
                (Some(sum), None) => self.ops.add_product_in_place(sum, &grad.t()?, hidden)?,
                (None, _) => {}
            }
            shortlist.as_ref().map_or(&self.weight, |it| &it.weight).backward(&grad)
        };
        Ok(Logprobs { tokens, backward: Box::new(backward) })
    }
}

/// Each row's softmax is over its own tokens alone, so that its rounding does not depend on the
/// other rows.
impl Shortlist {
    /// Where each of a row's tokens is among the logits.
    fn columns(&self, allowed: &Allowed) -> Vec<usize> {
        let tokens = allowed.few().unwrap_or_default().iter();
        tokens.map(|token| self.tokens.partition_point(|other| other < token)).collect()
    }

    fn logits(&self, hidden: &Tensor) -> Result<Vec<Vec<f32>>> {
        self.weight.forward(hidden)?.to_dtype(DType::F32)?.to_vec2()
    }

    fn sample(
        &self,
        hidden: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>> {
        let logits = self.logits(hidden)?;
        let sample = |request: &SampleRow<'_>| {
            let columns = self.columns(request.allowed);
            let own: Vec<_> = columns.iter().map(|&column| logits[request.row][column]).collect();
            let among_own = SampleRow { allowed: &Allowed::Any, ..*request };
            let sampled = among_own.sample(&own, &mut Vec::new())?;
            Some(SampledToken { token: self.tokens[columns[sampled.token as usize]], ..sampled })
        };
        Ok(requests.iter().map(sample).collect())
    }

    fn logprobs<'a>(
        &self,
        hidden: &'a Tensor,
        rows: &[LogitRow<'_>],
        temperature: f32,
    ) -> Result<Logprobs<'a>> {
        let (mut tokens, mut saved, width) = (Vec::new(), Vec::new(), self.tokens.len());
        for (logits, row) in self.logits(hidden)?.into_iter().zip(rows) {
            let columns = self.columns(row.allowed);
            let mut weights: Vec<_> = columns.iter().map(|&column| logits[column]).collect();
            let softmax = softmax(&mut weights, temperature);
            let place = |&token: &u32| columns.partition_point(|&it| self.tokens[it] < token);
            let places: Vec<_> = row.targets.iter().map(place).collect();
            let targets = row.targets.iter().zip(&places);
            tokens.extend(targets.map(|(&token, &at)| softmax.token(token, logits[columns[at]])));
            saved.push((columns, weights, softmax, places));
        }
        let backward = move |loss: LossGrads<'_>| {
            let (shape, mut by_logprob) = ((saved.len(), width), loss.dloss_dlogprob.iter());
            let mut grad = vec![0.0; saved.len() * width];
            for (row, (columns, mut weights, softmax, places)) in grad.chunks_mut(width).zip(saved)
            {
                let targets = Vec::from_iter(places.into_iter().zip(by_logprob.by_ref().copied()));
                softmax.backward(&mut weights, &targets, loss.dloss_dentropy);
                columns.into_iter().zip(weights).for_each(|(column, grad)| row[column] = grad);
            }
            Tensor::from_vec(grad, shape, hidden.device())?.to_dtype(hidden.dtype())
        };
        Ok(Logprobs { tokens, backward: Box::new(backward) })
    }
}
