//! What layers are made of. A block owns its weights and their names, the activations that it
//! saves, its backward pass, and the shape of its cache.
//!
//! Backward passes are hand-written because candle's autograd keeps the whole graph, computes
//! gradients for frozen weights, and silently stops at its fused operations.

mod attention;
mod mlp;

use candle_core::{Result, Tensor};

pub(crate) use attention::AttentionSpec;
pub(crate) use mlp::MlpSpec;

use crate::linear::Linear;
use crate::pass::Pass;
use crate::weights::Loader;

/// A block without its weights.
pub(crate) trait BlockSpec: Send + Sync {
    /// Its linear layers, which LoRA may target.
    fn linears(&self) -> Vec<LinearSpec>;

    /// Activations saved per token for the backward pass.
    fn saved_values(&self) -> usize;

    /// The width of each tensor that it has in the KV cache.
    fn cache_widths(&self) -> Vec<usize> {
        Vec::new()
    }

    fn load(&self, loader: &mut Loader<'_>, layer: usize) -> anyhow::Result<Box<dyn Block>>;
}

#[derive(Clone, Copy)]
pub(crate) struct LinearSpec {
    /// Its name within the layer, such as `self_attn.q_proj`.
    pub module: &'static str,
    pub inputs: usize,
    pub outputs: usize,
}

impl LinearSpec {
    /// What `lora.targets` calls it.
    pub fn target(&self) -> &'static str {
        self.module.rsplit('.').next().unwrap_or(self.module)
    }
}

pub(crate) trait Block: Send + Sync {
    /// Returns `residual + block(x)`. While sampling, `cache` has one tensor for each of
    /// `cache_widths`. In training it is empty.
    fn forward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        residual: &Tensor,
        cache: &[Tensor],
    ) -> Result<(Tensor, Box<dyn SavedBlock + '_>)>;

    fn linears(&self) -> Vec<&Linear>;
}

/// A block with the activations of one forward pass.
pub(crate) trait SavedBlock {
    /// Returns the gradient of `x`, and accumulates parameter gradients into `grads`.
    fn backward(
        self: Box<Self>,
        pass: &Pass<'_>,
        grad: &Tensor,
        grads: &[Tensor],
    ) -> Result<Tensor>;
}
