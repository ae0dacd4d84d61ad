//! Plain candle operations, which run on any device. Activations are in the model's dtype, and
//! accumulation is in f32. Candle's fused operations have no gradient, so ours are hand-written.

pub(super) mod attention;
mod logprobs;
mod sample;
mod tower;

use candle_core::{D, DType, Device, Result, Tensor};

use super::four_bit::FourBit;
use super::{AdamWStep, Attention, FrozenWeight, LogitRow, Logprobs, Ops};
use crate::architecture::Heads;
use crate::rope::Rotation;
use crate::sample::{SampleRow, SampledToken};
use crate::tree::QueryBlock;

/// Multi-step f32 operations process this many rows at a time, to bound their temporaries.
const F32_ROWS: usize = 2048;
/// The same bound for AdamW, in values.
const ADAMW_VALUES: usize = 1 << 22;

pub(super) struct Portable {
    pub device: Device,
    pub dtype: DType,
}

struct DenseWeight(Tensor);

impl FrozenWeight for DenseWeight {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        matmul(x, &self.0.t()?)
    }

    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        matmul(grad, &self.0)
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(Self(self.0.index_select(&Tensor::new(outputs, self.0.device())?, 0)?)))
    }
}

/// Dequantised to the model's dtype for each matmul.
struct Q4Weight(FourBit, DType);

impl Q4Weight {
    fn dequantize(&self) -> Result<DenseWeight> {
        Ok(DenseWeight(self.0.dequantize()?.to_dtype(self.1)?))
    }
}

impl FrozenWeight for Q4Weight {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.dequantize()?.forward(x)
    }

    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        self.dequantize()?.backward(grad)
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn FrozenWeight>> {
        self.dequantize()?.select(outputs)
    }
}

impl Ops for Portable {
    fn activations(&self) -> (&Device, DType) {
        (&self.device, self.dtype)
    }

    fn place_table(&self, table: &Tensor) -> Result<Tensor> {
        table.to_device(&self.device)?.to_dtype(self.dtype)
    }

    fn freeze_in_4_bits(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(Q4Weight(FourBit::new(weight, &self.device)?, self.dtype)))
    }

    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(DenseWeight(self.place_table(weight)?)))
    }

    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        // The result is rounded to bf16 anyway. In f16, a fresh adapter's output would underflow.
        if sum.dtype() == DType::BF16 {
            return sum + matmul(&a.to_dtype(DType::BF16)?, &b.to_dtype(DType::BF16)?)?;
        }
        let b = to_f32(b)?;
        in_chunks([&sum, a], |[sum, a]| {
            (to_f32(sum)? + matmul(&to_f32(a)?, &b)?)?.to_dtype(sum.dtype())
        })
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
        // On the CPU, candle would round each step to 16 bits. A GPU rounds only the result.
        let dtype = if self.device.is_cpu() { DType::F32 } else { x.dtype() };
        let runs = x.to_dtype(dtype)?.reshape(((), weight.elem_count()))?;
        like(x, &candle_nn::ops::rms_norm(&runs, &weight.to_dtype(dtype)?, eps)?)
    }

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
    ) -> Result<Tensor> {
        let runs = to_f32(x)?.reshape(((), weight.elem_count()))?;
        let root = (runs.sqr()?.mean_keepdim(1)? + f64::from(eps))?.sqrt()?;
        let normed = runs.broadcast_div(&root)?;
        let grad = to_f32(grad)?.reshape(normed.shape())?.broadcast_mul(weight)?;
        let along = normed.broadcast_mul(&(&grad * &normed)?.mean_keepdim(1)?)?;
        like(x, &(grad - along)?.broadcast_div(&root)?)
    }

    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let (rows, half) = rotation.cos.dims2()?;
        let heads = to_f32(x)?.reshape((1, rows, (), 2 * half))?;
        like(x, &candle_nn::rotary_emb::rope_thd(&heads, &rotation.cos, &rotation.sin)?)
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        in_chunks([gate, up], |[gate, up]| like(gate, &to_f32(gate)?.silu()?)? * up)
    }

    fn swiglu_backward(&self, gate: &Tensor, up: &Tensor, grad: &Tensor) -> Result<[Tensor; 2]> {
        let gate_grad = in_chunks([gate, up, grad], |[gate, up, grad]| {
            let input = to_f32(gate)?;
            let sigmoid = candle_nn::ops::sigmoid(&input)?;
            let derivative = (&sigmoid + ((input * &sigmoid)? * sigmoid.affine(-1.0, 1.0)?)?)?;
            like(gate, &((to_f32(grad)? * to_f32(up)?)? * derivative)?)
        })?;
        Ok([gate_grad, self.swiglu(gate, grad)?])
    }

    fn attention(&self, blocks: &[QueryBlock], heads: Heads) -> Result<Box<dyn Attention>> {
        Ok(Box::new(attention::BatchedAttention::new(blocks, heads, &self.device)?))
    }

    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()> {
        cache.scatter_set(&slots.unsqueeze(1)?.broadcast_as(rows.shape())?.contiguous()?, rows, 0)
    }

    fn sample(
        &self,
        logits: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>> {
        sample::sample(logits, requests)
    }

    fn logprobs<'a>(
        &'a self,
        logits: Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
    ) -> Result<Logprobs<'a>> {
        logprobs::logprobs(logits, rows, temperature)
    }

    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        [exp_avg, exp_avg_sq]: [&Tensor; 2],
    ) -> Result<()> {
        let AdamWStep { first, second, step_size, denominator, decay } = *step;
        let (count, times) = (weights.elem_count(), |x: &Tensor, by: f32| x * f64::from(by));
        for start in (0..count).step_by(ADAMW_VALUES) {
            let part = |all: &Tensor| all.narrow(0, start, ADAMW_VALUES.min(count - start));
            let grad = part(grads)?;
            let m = (times(&part(exp_avg)?, first[0])? + times(&grad, first[1])?)?;
            let v = (times(&part(exp_avg_sq)?, second[0])? + times(&grad.sqr()?, second[1])?)?;
            let root = v.sqrt()?.affine(denominator[0].into(), denominator[1].into())?;
            let weight = (times(&part(weights)?, decay)? - (times(&m, step_size)? / root)?)?;
            for (all, part) in [(exp_avg, m), (exp_avg_sq, v), (grads, weight)] {
                all.slice_set(&part, 0, start)?;
            }
        }
        Ok(())
    }
}

/// Applies an operation on rows to `F32_ROWS` of them at a time.
fn in_chunks<const N: usize>(
    inputs: [&Tensor; N],
    operation: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let rows = inputs[0].dim(0)?;
    if rows <= F32_ROWS {
        return operation(inputs);
    }
    let whole = inputs[0].zeros_like()?;
    for start in (0..rows).step_by(F32_ROWS) {
        let parts = inputs.iter().map(|x| x.narrow(0, start, F32_ROWS.min(rows - start)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        whole.slice_set(&operation(std::array::from_fn(|at| &parts[at]))?, 0, start)?;
    }
    Ok(whole)
}

fn to_f32(x: &Tensor) -> Result<Tensor> {
    x.to_dtype(DType::F32)
}

/// `result` in the shape and dtype of `template`.
fn like(template: &Tensor, result: &Tensor) -> Result<Tensor> {
    result.to_dtype(template.dtype())?.reshape(template.shape())?.contiguous()
}

/// cuBLAS takes only dense operands or their transposes. The CPU has no bf16 product, so there it
/// is done as a GPU does it: summed in f32, then rounded.
fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let dense = |x: &Tensor| {
        if x.transpose(D::Minus2, D::Minus1)?.is_contiguous() {
            Ok(x.clone())
        } else {
            x.contiguous()
        }
    };
    if a.device().is_cpu() && a.dtype() == DType::BF16 {
        return matmul(&to_f32(a)?, &to_f32(b)?)?.to_dtype(DType::BF16);
    }
    dense(a)?.matmul(&dense(b)?)
}
