//! The few operations that the model is written in, each with its gradient.
//!
//! There are two sets. The tuned one is for the CPU in f32, and gives a row the same bits in any
//! batch. The portable one is plain candle operations, and is what CUDA runs. Activations are
//! contiguous `[rows, width]` tensors.

mod four_bit;
mod portable;
#[cfg(test)]
mod tests;
mod tuned;

use std::ops::Range;

use candle_core::{Result, Tensor};

pub(crate) use four_bit::{BITS_A_WEIGHT, rounded_to_4_bits};
pub(crate) use portable::attention::BATCH_ELEMENTS;
pub(crate) use tuned::{has_bf16, softmax};

use crate::architecture::Heads;
use crate::config::Placement;
use crate::draw::{Ask, Drawn};
use crate::rope::Rotation;
use crate::tree::Block;

pub(crate) fn choose(placement: &Placement) -> Box<dyn Kernels> {
    if placement.tuned {
        Box::new(tuned::Tuned { in_bf16: placement.bf16_products })
    } else {
        Box::new(portable::Portable { device: placement.device.clone(), dtype: placement.dtype })
    }
}

pub(crate) trait Kernels: TowerKernels + Send + Sync {
    /// Prepares an `[out, in]` weight, of any float type, for products that leave it as it is.
    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn Frozen>>;

    /// The same for a weight on the CPU, which is rounded to 4 bits.
    fn freeze_in_4_bits(&self, weight: &Tensor) -> Result<Box<dyn Frozen>>;

    /// `sum + term`. The memory of `sum` may be reused.
    fn add(&self, sum: Tensor, term: &Tensor) -> Result<Tensor> {
        sum + term
    }

    /// `sum + a · b`, in the type of `sum`, whose memory may be reused. The factors are
    /// multiplied in f32, and may be transposed views.
    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor>;

    /// Normalises each run of `weight.len()` values. `weight` is in f32.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor>;

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
    ) -> Result<Tensor>;

    /// Rotates the two halves of each head against each other.
    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor>;

    /// `silu(gate) * up`.
    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor>;

    /// The gradients of `gate` and `up`.
    fn swiglu_backward(
        &self,
        gate: &Tensor,
        up: &Tensor,
        grad: &Tensor,
    ) -> Result<(Tensor, Tensor)>;

    /// Prepares attention over `blocks`, which cover the query rows in order, for all layers.
    fn attention(&self, blocks: &[Block], heads: Heads) -> Result<Box<dyn Attention>>;

    /// Copies each of `rows` to the row of `cache` that `slots`, in u32, names.
    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()>;

    /// Draws for each of `asks`. Gives nothing for one whose logits are not finite.
    fn draw(&self, logits: &Tensor, asks: &[Ask<'_>]) -> Result<Vec<Option<Drawn>>>;

    /// The gradient of the logits. Each row has one or more targets, which are numbered through.
    fn logit_gradient(
        &self,
        logits: Tensor,
        targets: &[Vec<u32>],
        temperature: f32,
        slopes: Slopes<'_>,
    ) -> Result<Tensor>;
}

/// The derivatives of a loss by what rows of logits give.
pub(crate) struct Slopes<'a> {
    /// Gets a target's number, its log-probability and, unless `by_entropy` is 0, its row's entropy.
    pub by_logprob: &'a mut dyn FnMut(usize, f32, f32) -> f32,
    /// For each target.
    pub by_entropy: f32,
}

/// What only a vision tower needs. It is frozen, so these have no gradient.
pub(crate) trait TowerKernels {
    /// `weight` and `bias` are in f32.
    fn layer_norm(&self, x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor>;

    /// GELU by its tanh formula. The memory of `x` may be reused.
    fn gelu_tanh(&self, x: Tensor) -> Result<Tensor>;

    /// Attention of queries, keys and values in which each row sees all of its window. The windows
    /// cover the rows in order.
    fn attend_within(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        inputs: [&Tensor; 3],
    ) -> Result<Tensor>;
}

pub(crate) trait Frozen: Send + Sync {
    /// `x · weightᵀ`.
    fn forward(&self, x: &Tensor) -> Result<Tensor>;

    /// `x · weightᵀ + bias`.
    fn forward_with_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        self.forward(x)?.broadcast_add(bias)
    }

    /// `grad · weight`: the input's gradient only.
    fn backward(&self, grad: &Tensor) -> Result<Tensor>;

    /// The weight for only these outputs.
    fn select(&self, outputs: &[u32]) -> Result<Box<dyn Frozen>>;
}

pub(crate) trait Attention: Send + Sync {
    fn forward(&self, queries: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor>;

    /// The gradients of the queries, keys and values. A shared key gets the sum over all who see it.
    fn backward(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]>;
}
