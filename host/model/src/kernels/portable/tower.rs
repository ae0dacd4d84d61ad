//! The operations of a vision tower in plain candle operations.

use std::ops::Range;

use candle_core::{Result, Tensor};
use candle_nn::ops::softmax_last_dim;

use super::{Portable, like, matmul, to_f32};
use crate::kernels::TowerOps;

/// The most attention scores that are materialised at once.
const SCORES: usize = 1 << 25;

impl TowerOps for Portable {
    fn layer_norm(&self, x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor> {
        like(x, &candle_nn::ops::layer_norm(&to_f32(x)?, weight, bias, eps)?)
    }

    fn gelu_tanh(&self, x: Tensor) -> Result<Tensor> {
        like(&x, &to_f32(&x)?.gelu()?)
    }

    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        [queries, keys, values]: [&Tensor; 3],
    ) -> Result<Tensor> {
        let (width, mut parts) = (queries.dim(1)? / heads, Vec::new());
        for alike in windows.chunk_by(|a, b| a.len() == b.len()) {
            let length = alike[0].len();
            for batch in alike.chunks((SCORES / (heads * length * length)).max(1)) {
                // `[windows, heads, length, width]`
                let by_head = |x: &Tensor| {
                    let own = to_f32(&x.narrow(0, batch[0].start, batch.len() * length)?)?;
                    own.reshape((batch.len(), length, heads, width))?.transpose(1, 2)?.contiguous()
                };
                let queries = (by_head(queries)? / (width as f64).sqrt())?;
                let (keys, values) = (by_head(keys)?, by_head(values)?);
                let (step, mut attn_output) = ((SCORES / (heads * length)).max(1), Vec::new());
                for start in (0..length).step_by(step) {
                    let own = queries.narrow(2, start, step.min(length - start))?.contiguous()?;
                    attn_output
                        .push(matmul(&softmax_last_dim(&matmul(&own, &keys.t()?)?)?, &values)?);
                }
                let attn_output = Tensor::cat(&attn_output, 2)?.transpose(1, 2)?.contiguous()?;
                parts.push(attn_output.reshape((batch.len() * length, heads * width))?);
            }
        }
        like(queries, &Tensor::cat(&parts, 0)?)
    }
}
