//! Unfused operations: the building blocks of the tuned and portable kernels and the vision towers.
//! Activations are contiguous.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};

use super::{AdamWStep, Attention, LogitRow, Logprobs};
use crate::architecture::Heads;
use crate::rope::Rotation;
use crate::sample::{SampleRow, SampledToken};
use crate::tree::QueryBlock;

pub(crate) trait Ops: TowerOps + Send + Sync {
    /// The device and dtype of activations.
    fn activations(&self) -> (&Device, DType);

    /// As [`super::Kernels::enter`].
    fn enter(&self, work: &mut (dyn FnMut() + Send)) {
        work();
    }

    /// Prepares a table of embeddings. A tied head may share the result.
    fn place_table(&self, table: &Tensor) -> Result<Tensor>;

    /// Prepares a frozen `[out, in]` weight, of any float type, for matmuls.
    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>>;

    /// The same for a weight on the CPU, which is quantised to 4 bits.
    fn freeze_in_4_bits(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>>;

    /// `sum + term`. The memory of `sum` may be reused.
    fn add(&self, sum: Tensor, term: &Tensor) -> Result<Tensor> {
        sum + term
    }

    /// `sum + a · b`, in the type of `sum`, whose memory may be reused. The factors are
    /// multiplied in f32, and may be transposed views.
    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor>;

    /// `sum += a · b`.
    fn add_product_in_place(&self, sum: &Tensor, a: &Tensor, b: &Tensor) -> Result<()> {
        let result = self.add_product(sum.clone(), a, b)?;
        if result.id() == sum.id() { Ok(()) } else { sum.slice_set(&result, 0, 0) }
    }

    /// Normalises each run of `weight.len()` values. `weight` is in f32.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor>;

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
    ) -> Result<Tensor>;

    /// Applies RoPE, pairing the two halves of each head.
    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor>;

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor>;

    fn swiglu_backward(&self, gate: &Tensor, up: &Tensor, grad: &Tensor) -> Result<[Tensor; 2]>;

    fn attention(&self, blocks: &[QueryBlock], heads: Heads) -> Result<Box<dyn Attention>>;

    /// `cache[slots[i]] = rows[i]`. `slots` is in u32.
    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()>;

    /// Returns `None` for a request whose logits are not finite.
    fn sample(
        &self,
        logits: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>>;

    /// `logits` must already be masked. The backward pass returns their gradient.
    fn logprobs<'a>(
        &'a self,
        logits: Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
    ) -> Result<Logprobs<'a>>;

    /// As [`super::Kernels::adamw`].
    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        moments: [&Tensor; 2],
    ) -> Result<()>;
}

/// What only a vision tower needs. It is frozen, so these have no backward pass.
pub(crate) trait TowerOps {
    /// `weight` and `bias` are in f32.
    fn layer_norm(&self, x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor>;

    /// GELU by its tanh formula. The memory of `x` may be reused.
    fn gelu_tanh(&self, x: Tensor) -> Result<Tensor>;

    /// As [`super::Kernels::window_attention`].
    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        qkv: [&Tensor; 3],
    ) -> Result<Tensor>;
}

pub(crate) trait FrozenWeight: Send + Sync {
    /// `x · weightᵀ`.
    fn forward(&self, x: &Tensor) -> Result<Tensor>;

    /// `x · weightᵀ + bias`.
    fn forward_with_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        self.forward(x)?.broadcast_add(bias)
    }

    /// `grad · weight`: the input's gradient only.
    fn backward(&self, grad: &Tensor) -> Result<Tensor>;

    /// The weight for only these outputs.
    fn select(&self, outputs: &[u32]) -> Result<Box<dyn FrozenWeight>>;
}
