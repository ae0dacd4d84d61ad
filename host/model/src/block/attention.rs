//! Grouped-query attention with rotary embeddings.

use candle_core::{Result, Tensor};

use super::{Block, BlockSpec, LinearSpec, SavedBlock};
use crate::architecture::{Heads, module_path};
use crate::kernels::{AttentionOutput, CacheWrite, QkNorm};
use crate::linear::{Linear, SavedLinear};
use crate::norm::Norm;
use crate::pass::Pass;
use crate::weights::Loader;

pub(crate) struct AttentionSpec {
    pub hidden: usize,
    pub heads: Heads,
    /// Qwen3 normalises each head of the queries and keys.
    pub has_qk_norm: bool,
}

impl BlockSpec for AttentionSpec {
    fn linears(&self) -> Vec<LinearSpec> {
        let Heads { query, key_value, width } = self.heads;
        let linear = |module, inputs, outputs| LinearSpec { module, inputs, outputs };
        vec![
            linear("self_attn.q_proj", self.hidden, query * width),
            linear("self_attn.k_proj", self.hidden, key_value * width),
            linear("self_attn.v_proj", self.hidden, key_value * width),
            linear("self_attn.o_proj", query * width, self.hidden),
        ]
    }

    /// The queries, keys, values and output, and the queries and keys before their norms.
    fn saved_values(&self) -> usize {
        let copies = if self.has_qk_norm { 3 } else { 2 };
        copies * (self.heads.query + self.heads.key_value) * self.heads.width
    }

    fn cache_widths(&self) -> Vec<usize> {
        vec![self.heads.key_value * self.heads.width; 2]
    }

    fn load(&self, loader: &mut Loader<'_>, layer: usize) -> anyhow::Result<Box<dyn Block>> {
        let linears = self.linears();
        let qkv = loader.linear(layer, &linears[..3])?;
        let out = loader.linear(layer, &linears[3..])?;
        let mut norm = |module| loader.norm(&module_path(layer, module), self.heads.width);
        let qk_norms = match self.has_qk_norm {
            true => Some([norm("self_attn.q_norm")?, norm("self_attn.k_norm")?]),
            false => None,
        };
        Ok(Box::new(SelfAttention { qkv, out, qk_norms }))
    }
}

struct SelfAttention {
    qkv: Linear,
    out: Linear,
    qk_norms: Option<[Norm; 2]>,
}

struct SavedAttention<'a> {
    qkv_linear: SavedLinear<'a>,
    /// The norms of the queries and keys, with their inputs.
    qk_norms: Option<(&'a [Norm; 2], [Tensor; 2])>,
    /// After RoPE.
    qkv: [Tensor; 3],
    output: AttentionOutput,
    out_linear: SavedLinear<'a>,
}

fn as_kernel_input([query, key]: &[Norm; 2]) -> QkNorm<'_> {
    QkNorm { weights: [&query.weight.value, &key.weight.value], eps: query.eps }
}

impl Block for SelfAttention {
    fn forward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        residual: &Tensor,
        cache: &[Tensor],
    ) -> Result<(Tensor, Box<dyn SavedBlock + '_>)> {
        let ([q, k, v], qkv_linear) = self.qkv.forward(pass, x, None)?;
        let qk_norms = self.qk_norms.as_ref().map(|norms| (norms, [q.clone(), k.clone()]));
        let write = match (cache, &pass.batch.slots) {
            ([keys, values], Some(slots)) => Some(CacheWrite { keys, values, slots }),
            _ => None,
        };
        let norm = self.qk_norms.as_ref().map(as_kernel_input);
        let qkv = pass.kernels.rope([q, k, v], norm, &pass.batch.rotation, write)?;
        let output = pass.batch.attention.forward(&qkv)?;
        let ([sum], out_linear) = self.out.forward(pass, &output.values, Some(residual))?;
        Ok((sum, Box::new(SavedAttention { qkv_linear, qk_norms, qkv, output, out_linear })))
    }

    fn linears(&self) -> Vec<&Linear> {
        vec![&self.qkv, &self.out]
    }
}

impl SavedBlock for SavedAttention<'_> {
    fn backward(
        self: Box<Self>,
        pass: &Pass<'_>,
        grad: &Tensor,
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let output_grad = self.out_linear.backward(pass, std::slice::from_ref(grad), grads)?;
        let [dq, dk, dv] = pass.batch.attention.backward(&self.qkv, &self.output, &output_grad)?;
        let mut qk_grads = pass.kernels.rope_backward([dq, dk], &pass.batch.rotation)?;
        if let Some((norms, inputs)) = &self.qk_norms {
            for ((norm, x), grad) in norms.iter().zip(inputs).zip(&qk_grads) {
                norm.add_weight_grad(pass, x, grad, grads)?;
            }
            qk_grads = pass.kernels.qk_norm_backward(inputs, as_kernel_input(norms), qk_grads)?;
        }
        let [dq, dk] = qk_grads;
        self.qkv_linear.backward(pass, &[dq, dk, dv], grads)
    }
}
