//! The decoder's kernels as single operations, one after another.

mod linear;
mod lm_head;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;

use super::{
    AdamWStep, Attention, CacheWrite, Kernels, LinearKernel, LinearWeight, LmHead, Ops, QkNorm,
};
use crate::FlatTensors;
use crate::architecture::Heads;
use crate::rope::{Position, Rope, Rotation};
use crate::tree::QueryBlock;
use linear::SeparateLinears;
use lm_head::UnfusedHead;

pub(super) struct Unfused(pub Arc<dyn Ops>);

impl Kernels for Unfused {
    fn ops(&self) -> &dyn Ops {
        &*self.0
    }

    fn enter(&self, work: &mut (dyn FnMut() + Send)) {
        self.0.enter(work);
    }

    fn linear(&self, weights: Vec<LinearWeight>, in_4_bits: bool) -> Result<Box<dyn LinearKernel>> {
        Ok(Box::new(SeparateLinears::new(self.0.clone(), weights, in_4_bits)?))
    }

    fn lm_head(&self, weight: &Tensor) -> Result<Box<dyn LmHead>> {
        Ok(Box::new(UnfusedHead { ops: self.0.clone(), weight: self.0.freeze(weight)? }))
    }

    fn add_weight_grad(&self, sum: &Tensor, grad: &Tensor, x: &Tensor) -> Result<()> {
        self.0.add_product_in_place(sum, &grad.t()?, x)
    }

    fn gather_rows(&self, table: &Tensor, rows: &Tensor) -> Result<Tensor> {
        table.index_select(rows, 0)?.to_dtype(self.0.activations().1)
    }

    fn scatter_add_rows(&self, sum: &Tensor, rows: &[u32], values: &Tensor) -> Result<()> {
        scatter_add_rows(sum, rows, values)
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
        self.0.rms_norm(x, weight, eps)
    }

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
        residual_grad: Option<&Tensor>,
    ) -> Result<Tensor> {
        let x_grad = self.0.rms_norm_backward(x, weight, eps, grad)?;
        residual_grad.into_iter().try_fold(x_grad, |sum, term| self.0.add(sum, term))
    }

    fn rotation(&self, rope: &Rope, positions: &[Position]) -> Result<Rotation> {
        rope.at(positions, self.0.activations().0)
    }

    fn rope(
        &self,
        [q, k, v]: [Tensor; 3],
        norm: Option<QkNorm<'_>>,
        rotation: &Rotation,
        cache: Option<CacheWrite<'_>>,
    ) -> Result<[Tensor; 3]> {
        let rotate = |which: usize, x: &Tensor| match norm {
            Some(QkNorm { weights, eps }) => {
                self.0.rotate(&self.0.rms_norm(x, weights[which], eps)?, rotation)
            }
            None => self.0.rotate(x, rotation),
        };
        let (q, k) = (rotate(0, &q)?, rotate(1, &k)?);
        let Some(CacheWrite { keys, values, slots }) = cache else { return Ok([q, k, v]) };
        self.0.store(keys, slots, &k)?;
        self.0.store(values, slots, &v)?;
        Ok([q, keys.clone(), values.clone()])
    }

    fn rope_backward(&self, [dq, dk]: [Tensor; 2], rotation: &Rotation) -> Result<[Tensor; 2]> {
        let reversed = rotation.reversed()?;
        Ok([self.0.rotate(&dq, &reversed)?, self.0.rotate(&dk, &reversed)?])
    }

    fn qk_norm_backward(
        &self,
        inputs: &[Tensor; 2],
        QkNorm { weights, eps }: QkNorm<'_>,
        grads: [Tensor; 2],
    ) -> Result<[Tensor; 2]> {
        let of = |at: usize| self.0.rms_norm_backward(&inputs[at], weights[at], eps, &grads[at]);
        Ok([of(0)?, of(1)?])
    }

    fn swiglu(&self, [gate, up]: &[Tensor; 2]) -> Result<Tensor> {
        self.0.swiglu(gate, up)
    }

    fn swiglu_backward(&self, [gate, up]: &[Tensor; 2], grad: &Tensor) -> Result<[Tensor; 2]> {
        self.0.swiglu_backward(gate, up, grad)
    }

    fn attention(&self, blocks: &[QueryBlock], heads: Heads) -> Result<Box<dyn Attention>> {
        self.0.attention(blocks, heads)
    }

    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        qkv: [&Tensor; 3],
    ) -> Result<Tensor> {
        self.0.window_attention(windows, heads, qkv)
    }

    /// Rows are summed in f32 and the rest in f64, since a sum of millions would drift.
    fn grad_norm(&self, grads: &FlatTensors) -> Result<f64> {
        let grads = grads.views();
        // Only small tensors run in parallel, since each one in flight is copied.
        let is_small = |it: &Tensor| it.device().is_cpu() && it.elem_count() <= 1 << 20;
        let squares = grads
            .par_iter()
            .with_min_len(if grads.iter().all(is_small) { 1 } else { grads.len() })
            .map(|grad| grad.sqr()?.sum(grad.rank() - 1)?.to_dtype(DType::F64)?.sum_all())
            .collect::<Result<Vec<_>>>()?;
        Ok(Tensor::stack(&squares, 0)?.to_vec1::<f64>()?.into_iter().sum::<f64>().sqrt())
    }

    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        moments: [&Tensor; 2],
    ) -> Result<()> {
        self.0.adamw(step, weights, grads, moments)
    }
}

fn scatter_add_rows(sum: &Tensor, rows: &[u32], values: &Tensor) -> Result<()> {
    let rows = Tensor::new(rows, sum.device())?;
    // On CUDA, candle's `index_add` fails for a view that does not start its buffer.
    sum.slice_set(
        &sum.force_contiguous()?.index_add(&rows, &values.to_dtype(DType::F32)?, 0)?,
        0,
        0,
    )
}
