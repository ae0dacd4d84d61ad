//! The operations of a vision tower on the CPU.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::math::{dot, exp, sigmoid, vectorised};
use super::matmul::add;
use super::matrix::Matrix;
use super::storage::{Borrowed, modify};
use super::{Tuned, VALUES_PER_TASK, map_chunks};
use crate::kernels::TowerOps;

/// The size of a tile of scores, chosen to fit L1.
const QUERIES: usize = 32;
const KEYS: usize = 64;

impl TowerOps for Tuned {
    fn layer_norm(&self, x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor> {
        let borrowed = [x, weight, bias].map(Borrowed::new);
        let (all, weight, bias) =
            (borrowed[0].values()?, borrowed[1].values()?, borrowed[2].values()?);
        let (width, ones) = (weight.len(), vec![1.0; weight.len()]);
        map_chunks(x, width, |row, out| {
            vectorised!({
                let x = &all[row * width..][..width];
                let mean = dot(x, &ones) / width as f32;
                out.iter_mut().zip(x).for_each(|(out, x)| *out = x - mean);
                let scale = (dot(out, out) / width as f32 + eps).sqrt().recip();
                for ((out, weight), bias) in out.iter_mut().zip(weight).zip(bias) {
                    *out = *out * scale * weight + bias;
                }
            })
        })
    }

    fn gelu_tanh(&self, x: Tensor) -> Result<Tensor> {
        /// `2 √(2/π)`, since `1 + tanh(y)` is `2 sigmoid(2y)`.
        const SLOPE: f32 = 1.595_769;
        modify(&x, |values| {
            values.par_chunks_mut(VALUES_PER_TASK).for_each(|run| {
                vectorised!({
                    for x in run.iter_mut() {
                        *x *= sigmoid(SLOPE * *x * (1.0 + 0.044_715 * *x * *x));
                    }
                })
            })
        })?;
        Ok(x)
    }

    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        [queries, keys, values]: [&Tensor; 3],
    ) -> Result<Tensor> {
        let borrowed = [queries, keys, values].map(Borrowed::new);
        let (q, k, v) = (borrowed[0].values()?, borrowed[1].values()?, borrowed[2].values()?);
        let stride = queries.dim(1)?;
        let width = stride / heads;
        let blocks: Vec<_> = windows
            .iter()
            .flat_map(|window| {
                let starts = window.clone().step_by(QUERIES);
                starts.map(move |start| (start..window.end.min(start + QUERIES), window))
            })
            .collect();
        let attend_head = |head: usize| -> Vec<Vec<[f32; QUERIES]>> {
            // Made contiguous: every block reads them, and distant rows would evict each other.
            let [keys, values] = [k, v].map(|all| {
                let rows = all.chunks_exact(stride).map(|row| &row[head * width..][..width]);
                rows.collect::<Vec<_>>().concat()
            });
            let attend_block = |(rows, window): &(Range<usize>, &Range<usize>)| {
                let (mut transposed, scale) = (vec![[0.0; QUERIES]; width], (width as f32).sqrt());
                for (query, row) in rows.clone().enumerate() {
                    for (transposed, value) in
                        transposed.iter_mut().zip(&q[row * stride + head * width..])
                    {
                        transposed[query] = value / scale;
                    }
                }
                let seen = window.start * width..window.end * width;
                attend(&transposed, &keys[seen.clone()], &values[seen])
            };
            blocks.par_iter().map(attend_block).collect()
        };
        let found: Vec<_> = (0..heads).into_par_iter().map(attend_head).collect();

        let mut attn_output = vec![0.0; q.len()];
        let mut rest = &mut attn_output[..];
        let parts = blocks.iter().map(|(rows, _)| rest.split_off_mut(..rows.len() * stride));
        parts.flatten().collect::<Vec<_>>().into_par_iter().enumerate().for_each(
            |(block, part)| {
                for (query, row) in part.chunks_exact_mut(stride).enumerate() {
                    for (out, head) in row.chunks_exact_mut(width).zip(&found) {
                        out.iter_mut().zip(&head[block]).for_each(|(out, all)| *out = all[query]);
                    }
                }
            },
        );
        Tensor::from_vec(attn_output, queries.shape(), &Device::Cpu)
    }
}

/// Queries and results are `[width, queries]`. It uses an online softmax, so memory does not grow
/// with the number of keys.
fn attend(queries: &[[f32; QUERIES]], keys: &[f32], values: &[f32]) -> Vec<[f32; QUERIES]> {
    let width = queries.len();
    let queries = Matrix::new(queries.as_flattened(), width, QUERIES, QUERIES);
    let (mut attn_output, mut scores) = (vec![[0.0; QUERIES]; width], vec![[0.0; QUERIES]; KEYS]);
    let (mut maxes, mut totals) = ([f32::NEG_INFINITY; QUERIES], [0.0; QUERIES]);
    for (keys, values) in keys.chunks(KEYS * width).zip(values.chunks(KEYS * width)) {
        let count = keys.len() / width;
        let scores = &mut scores[..count];
        scores.as_flattened_mut().fill(0.0);
        add(scores.as_flattened_mut(), QUERIES, Matrix::new(keys, count, width, width), queries);
        vectorised!({
            let mut new_maxes = maxes;
            for key in scores.iter() {
                for (top, &score) in new_maxes.iter_mut().zip(key) {
                    *top = if score > *top { score } else { *top };
                }
            }
            let (mut rescale, mut sums) = ([0.0; QUERIES], [0.0; QUERIES]);
            for key in scores.iter_mut() {
                for query in 0..QUERIES {
                    key[query] = exp(key[query] - new_maxes[query]);
                    sums[query] += key[query];
                }
            }
            for query in 0..QUERIES {
                rescale[query] = exp(maxes[query] - new_maxes[query]);
                totals[query] = totals[query] * rescale[query] + sums[query];
            }
            for channel in attn_output.iter_mut() {
                channel.iter_mut().zip(&rescale).for_each(|(sum, rescale)| *sum *= rescale);
            }
            maxes = new_maxes;
        });
        add(
            attn_output.as_flattened_mut(),
            QUERIES,
            Matrix::new(values, count, width, width).transposed(),
            Matrix::new(scores.as_flattened(), count, QUERIES, QUERIES),
        );
    }
    for channel in &mut attn_output {
        channel.iter_mut().zip(&totals).for_each(|(sum, total)| *sum /= total);
    }
    attn_output
}
