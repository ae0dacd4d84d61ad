//! Attention on the CPU, for one block of queries and one key head at a time.
//!
//! Scores are held as `[keys, queries]`. A vector then spans queries, and each query sums over its
//! keys in the order of their positions, wherever the prefix tree has put them.

use std::array::from_fn;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::math::{exp, vectorised};
use super::matmul::add;
use super::matrix::Matrix;
use super::storage::Borrowed;
use crate::architecture::Heads;
use crate::kernels::{Attention, AttentionOutput};
use crate::tree::QueryBlock;

const QUERIES_PER_BLOCK: usize = 64;
/// Queries are padded to a multiple of this.
const LANES: usize = 16;
/// The backward pass is split into about this many tasks on every machine: each accumulates its own
/// key gradients, so the split determines the rounding.
const BACKWARD_TASKS: usize = 16;

pub(super) struct BlockedAttention {
    blocks: Vec<QueryBlock>,
    heads: Heads,
}

impl BlockedAttention {
    pub fn new(blocks: &[QueryBlock], heads: Heads) -> Self {
        let rows = (QUERIES_PER_BLOCK / heads.group()).max(1);
        Self { blocks: blocks.iter().flat_map(|block| block.split(rows)).collect(), heads }
    }

    /// Gathers each task's results into a tensor shaped like `template`.
    fn assemble<'a>(
        &self,
        template: &Tensor,
        parts: impl Iterator<Item = &'a (Task<'a>, Vec<f32>)>,
    ) -> Result<Tensor> {
        let mut values = vec![0.0; template.elem_count()];
        for (task, part) in parts {
            for (start, query) in task.query_starts().zip(part.chunks_exact(self.heads.width)) {
                values[start..][..query.len()].copy_from_slice(query);
            }
        }
        Tensor::from_vec(values, template.shape(), &Device::Cpu)
    }
}

impl Attention for BlockedAttention {
    fn forward(&self, [queries, keys, values]: &[Tensor; 3]) -> Result<AttentionOutput> {
        let borrowed = [queries, keys, values].map(Borrowed::new);
        let (q, k, v) = (borrowed[0].values()?, borrowed[1].values()?, borrowed[2].values()?);
        let heads = self.heads;
        let attend = |index: usize| {
            let task =
                Task::new(&self.blocks[index / heads.key_value], index % heads.key_value, heads);
            let attn_output =
                task.weighted_sum(&task.probabilities(&task.own_queries(q, task.scale()), k), v);
            (task, attn_output)
        };
        let parts: Vec<_> =
            (0..self.blocks.len() * heads.key_value).into_par_iter().map(attend).collect();
        Ok(AttentionOutput { values: self.assemble(queries, parts.iter())?, log_sum_exp: None })
    }

    fn backward(
        &self,
        [queries, keys, values]: &[Tensor; 3],
        _output: &AttentionOutput,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let borrowed = [queries, keys, values, grad].map(Borrowed::new);
        let q = borrowed[0].values()?;
        let k = borrowed[1].values()?;
        let v = borrowed[2].values()?;
        let grad = borrowed[3].values()?;
        let Heads { key_value, width, .. } = self.heads;
        let shares = BACKWARD_TASKS.div_ceil(key_value).min(self.blocks.len());
        let backward = |index: usize| {
            let mut sums = [vec![0.0; k.len() / key_value], vec![0.0; k.len() / key_value]];
            let mut query_grads = Vec::new();
            for block in self.blocks.iter().skip(index / key_value).step_by(shares) {
                let task = Task::new(block, index % key_value, self.heads);
                let query_grad = task.backward([q, k, v], grad, &mut sums);
                query_grads.push((task, query_grad));
            }
            (query_grads, sums)
        };
        let found: Vec<_> = (0..shares * key_value).into_par_iter().map(backward).collect();
        let total = |which: usize| {
            let mut total = vec![0.0; k.len()];
            for (index, (_, sums)) in found.iter().enumerate() {
                for (row, part) in
                    total.chunks_exact_mut(key_value * width).zip(sums[which].chunks_exact(width))
                {
                    row[index % key_value * width..]
                        .iter_mut()
                        .zip(part)
                        .for_each(|(total, part)| *total += part);
                }
            }
            Tensor::from_vec(total, keys.shape(), &Device::Cpu)
        };
        let (key_grad, value_grad) = rayon::join(|| total(0), || total(1));
        Ok([
            self.assemble(queries, found.iter().flat_map(|(parts, _)| parts))?,
            key_grad?,
            value_grad?,
        ])
    }
}

/// The queries of one block that share one key head, row by row.
struct Task<'a> {
    block: &'a QueryBlock,
    head: usize,
    heads: Heads,
    count: usize,
    padded: usize,
}

impl<'a> Task<'a> {
    fn new(block: &'a QueryBlock, head: usize, heads: Heads) -> Self {
        let count = block.rows.len() * heads.group();
        Self { block, head, heads, count, padded: count.next_multiple_of(LANES) }
    }

    fn scale(&self) -> f32 {
        (self.heads.width as f32).sqrt().recip()
    }

    fn query_starts(&self) -> impl Iterator<Item = usize> {
        let (Heads { query, width, .. }, group) = (self.heads, self.heads.group());
        let own_heads = self.head * group..(self.head + 1) * group;
        self.block
            .rows
            .clone()
            .flat_map(move |row| own_heads.clone().map(move |head| (row * query + head) * width))
    }

    /// `[queries, width]`, times `scale`.
    fn own_queries(&self, all: &[f32], scale: f32) -> Vec<f32> {
        let mut own = Vec::with_capacity(self.count * self.heads.width);
        for start in self.query_starts() {
            own.extend(all[start..][..self.heads.width].iter().map(|value| value * scale));
        }
        own
    }

    /// Each span of keys or values, with its offset among the block's keys and its first row.
    fn spans<'b>(&self, all: &'b [f32]) -> impl Iterator<Item = (usize, usize, Matrix<'b>)> {
        let Heads { key_value, width, .. } = self.heads;
        self.block.keys.iter().scan(0, move |next, span| {
            let place = std::mem::replace(next, *next + span.len());
            let values = &all[(span.start * key_value + self.head) * width..];
            Some((place, span.start, Matrix::new(values, span.len(), width, key_value * width)))
        })
    }

    /// `[keys, padded]`: the dot product of each key or value with each row of `own`.
    fn products(&self, own: &[f32], all: &[f32]) -> Vec<f32> {
        let (width, padded) = (self.heads.width, self.padded);
        let mut transposed = vec![0.0; width * padded];
        for (query, values) in own.chunks_exact(width).enumerate() {
            transposed[query..]
                .iter_mut()
                .step_by(padded)
                .zip(values)
                .for_each(|(transposed, value)| *transposed = *value);
        }
        let mut products = vec![0.0; self.block.key_count() * padded];
        for (place, _, span) in self.spans(all) {
            let transposed = Matrix::new(&transposed, width, padded, padded);
            add(&mut products[place * padded..], padded, span, transposed);
        }
        products
    }

    /// `[queries, width]`: the keys or values, summed by `weights`.
    fn weighted_sum(&self, weights: &[f32], all: &[f32]) -> Vec<f32> {
        let mut attn_output = vec![0.0; self.count * self.heads.width];
        for (place, _, span) in self.spans(all) {
            let weights = self.weights_of(weights, place, span.rows).transposed();
            add(&mut attn_output, self.heads.width, weights, span);
        }
        attn_output
    }

    fn weights_of<'b>(&self, weights: &'b [f32], place: usize, keys: usize) -> Matrix<'b> {
        Matrix::new(&weights[place * self.padded..], keys, self.count, self.padded)
    }

    fn probabilities(&self, own: &[f32], keys: &[f32]) -> Vec<f32> {
        let mut scores = self.products(own, keys);
        let first_own = self.block.key_count() - self.block.rows.len();
        for (row, key) in
            scores[first_own * self.padded..].chunks_exact_mut(self.padded).enumerate()
        {
            key[..row * self.heads.group()].fill(f32::NEG_INFINITY);
        }
        let (chunks, step) = (scores.as_chunks_mut::<LANES>().0, self.padded / LANES);
        // Key by key, since the scores of a long context outgrow the cache.
        vectorised!({
            let mut columns = vec![([f32::NEG_INFINITY; LANES], [0.0; LANES]); step];
            for key in chunks.chunks_exact(step) {
                for (scores, (maxes, _)) in key.iter().zip(&mut columns) {
                    let (scores, old) = (*scores, *maxes);
                    *maxes = from_fn(|at| if scores[at] > old[at] { scores[at] } else { old[at] });
                }
            }
            for key in chunks.chunks_exact_mut(step) {
                for (scores, column) in key.iter_mut().zip(&mut columns) {
                    let (mut weights, (maxes, mut totals)) = (*scores, *column);
                    for lane in 0..LANES {
                        weights[lane] = exp(weights[lane] - maxes[lane]);
                        totals[lane] += weights[lane];
                    }
                    (*scores, column.1) = (weights, totals);
                }
            }
            let shares: Vec<_> = columns.iter().flat_map(|it| it.1.map(f32::recip)).collect();
            for key in chunks.as_flattened_mut().chunks_exact_mut(self.padded) {
                key.iter_mut().zip(&shares).for_each(|(weight, share)| *weight *= share);
            }
        });
        scores
    }

    /// Returns the queries' gradient, and accumulates the key and value gradients into `sums`.
    fn backward(
        &self,
        [queries, keys, values]: [&[f32]; 3],
        grad: &[f32],
        sums: &mut [Vec<f32>; 2],
    ) -> Vec<f32> {
        let (own, grad) = (self.own_queries(queries, self.scale()), self.own_queries(grad, 1.0));
        let probabilities = self.probabilities(&own, keys);
        let mut score_grad = self.products(&grad, values);
        vectorised!({
            let mut means = vec![0.0; self.padded];
            for (prob_grads, shares) in
                score_grad.chunks_exact(self.padded).zip(probabilities.chunks_exact(self.padded))
            {
                means
                    .iter_mut()
                    .zip(prob_grads)
                    .zip(shares)
                    .for_each(|((mean, prob_grad), share)| *mean += prob_grad * share);
            }
            for (prob_grads, shares) in score_grad
                .chunks_exact_mut(self.padded)
                .zip(probabilities.chunks_exact(self.padded))
            {
                prob_grads.iter_mut().zip(shares).zip(&means).for_each(
                    |((prob_grad, share), mean)| *prob_grad = (*prob_grad - mean) * share,
                );
            }
        });
        let width = self.heads.width;
        for (sum, (weights, right)) in
            sums.iter_mut().zip([(&score_grad, &own), (&probabilities, &grad)])
        {
            for (place, row, span) in self.spans(keys) {
                let right = Matrix::new(right, self.count, width, width);
                add(
                    &mut sum[row * width..],
                    width,
                    self.weights_of(weights, place, span.rows),
                    right,
                );
            }
        }
        let (mut query_grad, scale) = (self.weighted_sum(&score_grad, keys), self.scale());
        query_grad.iter_mut().for_each(|value| *value *= scale);
        query_grad
    }
}
