//! The operations that the decoder is written in, each with its backward pass.
//!
//! There are three sets. The tuned set is for the CPU in f32, and is batch-invariant. The portable
//! set is plain candle operations, for any device and dtype. Both are unfused sequences of [`Ops`].
//! The CUDA set has fused kernels of its own.
//!
//! Activations are `[rows, width]` tensors. A returned one may be a view of a larger buffer, and
//! must only be passed back to the same set.

mod check;
mod choice;
mod cuda;
mod four_bit;
mod ops;
mod portable;
#[cfg(test)]
mod tests;
mod tuned;
mod unfused;

use std::ops::Range;

use candle_core::{Result, Tensor};
use roundpen_gpu::Stream;

pub use check::Comparison;
pub(crate) use check::compare;
pub(crate) use choice::choose;
pub(crate) use cuda::{
    Cuda, DecodeBatch, DecodeGraphs, KERNELS, KernelShape, MAX_GRAPH_ROWS, Sources,
};
pub(crate) use four_bit::{BITS_PER_WEIGHT, rounded_to_4_bits};
pub(crate) use ops::{FrozenWeight, Ops, TowerOps};
pub(crate) use portable::attention::BATCH_ELEMENTS;
pub(crate) use tuned::{has_bf16, softmax};

use crate::FlatTensors;
use crate::architecture::Heads;
use crate::grammar::Allowed;
use crate::inputs::Inputs;
use crate::rope::{Position, Rope, Rotation};
use crate::sample::{SampleRow, SampledToken};
use crate::tree::QueryBlock;

pub(crate) trait Kernels: Send + Sync {
    /// The fallback for operations that have no kernel in this set.
    fn ops(&self) -> &dyn Ops;

    /// Runs `work` in the context that these kernels need: their thread pool, or their lock.
    fn enter(&self, work: &mut (dyn FnMut() + Send));

    /// What the CUDA kernels are launched on.
    fn stream(&self) -> Option<&Stream> {
        None
    }

    /// A graph cache for one sampler, if these kernels can decode with CUDA graphs.
    fn decode_graphs(&self) -> Option<DecodeGraphs> {
        None
    }

    /// Prepares projections of the same input.
    fn linear(&self, weights: Vec<LinearWeight>, in_4_bits: bool) -> Result<Box<dyn LinearKernel>>;

    /// Prepares a `[vocabulary, hidden]` weight.
    fn lm_head(&self, weight: &Tensor) -> Result<Box<dyn LmHead>>;

    /// `sum += gradᵀ · x`, where `sum` is in f32.
    fn add_weight_grad(&self, sum: &Tensor, grad: &Tensor, x: &Tensor) -> Result<()>;

    /// `table[rows]` in the activations' dtype. `rows` is in u32.
    fn gather_rows(&self, table: &Tensor, rows: &Tensor) -> Result<Tensor>;

    /// `sum[rows[i]] += values[i]`, where `sum` is in f32. `rows` may repeat.
    fn scatter_add_rows(&self, sum: &Tensor, rows: &[u32], values: &Tensor) -> Result<()>;

    /// `weight` is in f32.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor>;

    /// The gradient of `x`, plus `residual_grad`.
    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
        residual_grad: Option<&Tensor>,
    ) -> Result<Tensor>;

    fn rotation(&self, rope: &Rope, positions: &[Position]) -> Result<Rotation>;

    /// Applies QK-norm and RoPE, and returns the inputs of attention. With a cache, the keys and
    /// values are written to it, and the whole cache is returned in their place. Without a norm,
    /// the memory of `qkv` may be reused.
    fn rope(
        &self,
        qkv: [Tensor; 3],
        norm: Option<QkNorm<'_>>,
        rotation: &Rotation,
        cache: Option<CacheWrite<'_>>,
    ) -> Result<[Tensor; 3]>;

    /// Rotates the gradients of the queries and keys back. Their memory may be reused.
    fn rope_backward(&self, grads: [Tensor; 2], rotation: &Rotation) -> Result<[Tensor; 2]>;

    /// The gradients of the queries and keys before their norms. `grads` may be reused.
    fn qk_norm_backward(
        &self,
        inputs: &[Tensor; 2],
        norm: QkNorm<'_>,
        grads: [Tensor; 2],
    ) -> Result<[Tensor; 2]>;

    /// `silu(gate) * up`.
    fn swiglu(&self, gate_up: &[Tensor; 2]) -> Result<Tensor>;

    fn swiglu_backward(&self, gate_up: &[Tensor; 2], grad: &Tensor) -> Result<[Tensor; 2]>;

    /// Plans attention over `blocks`, which cover the query rows in order, for all layers.
    fn attention(&self, blocks: &[QueryBlock], heads: Heads) -> Result<Box<dyn Attention>>;

    /// For a vision tower: full attention within each window. The windows cover the rows in order.
    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        qkv: [&Tensor; 3],
    ) -> Result<Tensor>;

    /// The Euclidean norm of all values.
    fn grad_norm(&self, grads: &FlatTensors) -> Result<f64>;

    /// Updates both moments in place, and overwrites `grads` with the new weights. All are flat.
    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        moments: [&Tensor; 2],
    ) -> Result<()>;
}

/// What a pass needs on the device, beside the weights.
pub(crate) struct DeviceBatch {
    /// In u32.
    pub tokens: Tensor,
    pub rotation: Rotation,
    pub attention: Box<dyn Attention>,
    /// While sampling: the slot of each row in the KV cache, in u32.
    pub slots: Option<Tensor>,
    /// In a batch that mixes the base model and the adapter: 1 for adapter rows, else 0, in u32.
    pub adapted_rows: Option<Tensor>,
}

impl DeviceBatch {
    pub fn new(
        kernels: &dyn Kernels,
        inputs: &Inputs,
        blocks: &[QueryBlock],
        rope: &Rope,
        heads: Heads,
    ) -> Result<Self> {
        Ok(Self {
            tokens: Tensor::new(&inputs.tokens[..], kernels.ops().activations().0)?,
            rotation: kernels.rotation(rope, &inputs.positions)?,
            attention: kernels.attention(blocks, heads)?,
            slots: None,
            adapted_rows: None,
        })
    }
}

pub(crate) struct LinearWeight {
    /// `[outputs, inputs]`, of any float type and on any device.
    pub weight: Tensor,
    /// On the device, in the type of the activations.
    pub bias: Option<Tensor>,
}

/// The adapter of one projection: `scale · dropout(x) · a · b`.
pub(crate) struct Lora<'a> {
    /// `[inputs, rank]` in f32.
    pub a: &'a Tensor,
    /// `[rank, outputs]` in f32.
    pub b: &'a Tensor,
    pub scale: f64,
    /// The index of `a`'s gradient. `b`'s is the next.
    pub index: usize,
    /// Its decoder layer, and its index within that layer.
    pub id: [usize; 2],
    pub dropout: Option<DropoutMask<'a>>,
    /// As [`DeviceBatch::adapted_rows`].
    pub rows: Option<&'a Tensor>,
}

/// Each row is multiplied by one row of a pool of masks.
pub(crate) struct DropoutMask<'a> {
    pub pool: &'a Tensor,
    /// In u32.
    pub picks: Tensor,
}

pub(crate) struct LinearOutput {
    /// One for each projection.
    pub values: Vec<Tensor>,
    /// For the backward pass: each adapter's `scale · dropout(x) · a`, unless it is kept beside `x`.
    pub lora_hidden: Vec<Option<Tensor>>,
}

/// Frozen projections of one input. `adapters` has an entry for each.
pub(crate) trait LinearKernel: Send + Sync {
    /// Must be called whenever the adapters differ from those of the previous pass.
    fn set_adapters(&self, _adapters: &[Option<Lora<'_>>]) -> Result<()> {
        Ok(())
    }

    /// `residual` is added to the output of a single projection.
    fn forward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        residual: Option<&Tensor>,
    ) -> Result<LinearOutput>;

    /// Returns the gradient of `x`, and accumulates the adapters' gradients into `grads`.
    fn backward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        lora_hidden: &[Option<Tensor>],
        output_grads: &[Tensor],
        grads: &[Tensor],
    ) -> Result<Tensor>;
}

/// The norms of each head of the queries and of the keys.
#[derive(Clone, Copy)]
pub(crate) struct QkNorm<'a> {
    pub weights: [&'a Tensor; 2],
    pub eps: f32,
}

/// A layer's KV cache, and the slot of each row of the pass.
#[derive(Clone, Copy)]
pub(crate) struct CacheWrite<'a> {
    pub keys: &'a Tensor,
    pub values: &'a Tensor,
    pub slots: &'a Tensor,
}

pub(crate) struct AttentionOutput {
    pub values: Tensor,
    /// `[rows, query heads]` in f32, if the backward pass needs it.
    pub log_sum_exp: Option<Tensor>,
}

pub(crate) trait Attention: Send + Sync {
    fn forward(&self, qkv: &[Tensor; 3]) -> Result<AttentionOutput>;

    /// The gradients of the queries, keys and values. A shared key's is summed over its queries.
    fn backward(
        &self,
        qkv: &[Tensor; 3],
        output: &AttentionOutput,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]>;
}

/// The output layer. In one call, either all rows or none have [`Allowed::Few`] tokens.
pub(crate) trait LmHead: Send + Sync {
    fn logits(&self, hidden: &Tensor) -> Result<Tensor>;

    /// Returns `None` for a request whose logits are not finite.
    fn sample(
        &self,
        hidden: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>>;

    /// Its backward pass returns the gradient of `hidden`, and adds to any `weight_grad`.
    fn logprobs<'a>(
        &'a self,
        hidden: &'a Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
        weight_grad: Option<&'a Tensor>,
    ) -> Result<Logprobs<'a>>;
}

/// A row of logits, with the one or more tokens that were sampled from it.
pub(crate) struct LogitRow<'a> {
    pub allowed: &'a Allowed,
    pub targets: Vec<u32>,
}

pub(crate) struct Logprobs<'a> {
    /// For each target of each row in turn.
    pub tokens: Vec<SampledToken>,
    pub backward: Box<dyn FnOnce(LossGrads<'_>) -> Result<Tensor> + 'a>,
}

/// The derivatives of a loss with respect to the values in [`Logprobs`].
#[derive(Clone, Copy)]
pub(crate) struct LossGrads<'a> {
    /// One for each target.
    pub dloss_dlogprob: &'a [f32],
    /// The same for each target.
    pub dloss_dentropy: f32,
}

/// The coefficients of one update of AdamW, in which `g` is the gradient before clipping.
#[derive(Clone, Copy, Debug)]
pub struct AdamWStep {
    /// `exp_avg = exp_avg * first[0] + g * first[1]`
    pub first: [f32; 2],
    /// `exp_avg_sq = exp_avg_sq * second[0] + g² * second[1]`
    pub second: [f32; 2],
    /// `change = exp_avg * step_size / (√exp_avg_sq * denominator[0] + denominator[1])`
    pub step_size: f32,
    /// The bias correction of the second moment, and epsilon.
    pub denominator: [f32; 2],
    /// `weight = weight * decay - change`
    pub decay: f32,
}
