//! Every operation in plain candle operations, so that it runs on any device. Activations are in
//! the model's type, and whatever sums or exponentiates does so in f32.

mod attention;
mod tower;

use candle_core::{D, DType, Device, Result, Tensor};

use super::{Attention, Frozen, Kernels};
use crate::architecture::Heads;
use crate::rope::Rotation;
use crate::tree::Block;

pub(super) struct Portable {
    pub device: Device,
    pub dtype: DType,
}

struct Weight(Tensor);

impl Frozen for Weight {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        matmul(x, &self.0.t()?)
    }

    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        matmul(grad, &self.0)
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(Self(self.0.index_select(&Tensor::new(outputs, self.0.device())?, 0)?)))
    }
}

impl Kernels for Portable {
    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(Weight(weight.to_device(&self.device)?.to_dtype(self.dtype)?)))
    }

    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        (wide(&sum)? + matmul(&wide(a)?, &wide(b)?)?)?.to_dtype(sum.dtype())
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
        let (normed, _) = normalise(x, weight, eps)?;
        like(x, &normed.broadcast_mul(weight)?)
    }

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
    ) -> Result<Tensor> {
        let (normed, root) = normalise(x, weight, eps)?;
        let grad = wide(grad)?.reshape(normed.shape())?.broadcast_mul(weight)?;
        let along = normed.broadcast_mul(&(&grad * &normed)?.mean_keepdim(1)?)?;
        like(x, &(grad - along)?.broadcast_div(&root)?)
    }

    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let (rows, half) = rotation.cos.dims2()?;
        let heads = wide(x)?.reshape((rows, (), 2 * half))?;
        let (first, second) = (heads.narrow(2, 0, half)?, heads.narrow(2, half, half)?);
        let (cos, sin) = (rotation.cos.unsqueeze(1)?, rotation.sin.unsqueeze(1)?);
        let halves = [
            (first.broadcast_mul(&cos)? - second.broadcast_mul(&sin)?)?,
            (second.broadcast_mul(&cos)? + first.broadcast_mul(&sin)?)?,
        ];
        like(x, &Tensor::cat(&halves, 2)?)
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        like(gate, &(wide(gate)?.silu()? * wide(up)?)?)
    }

    fn swiglu_backward(
        &self,
        gate: &Tensor,
        up: &Tensor,
        grad: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let (input, grad) = (wide(gate)?, wide(grad)?);
        let sigmoid = (input.neg()?.exp()? + 1.0)?.recip()?;
        let silu = (&input * &sigmoid)?;
        let slope = (&sigmoid + (&silu * sigmoid.affine(-1.0, 1.0)?)?)?;
        Ok((like(gate, &((&grad * wide(up)?)? * slope)?)?, like(up, &(grad * silu)?)?))
    }

    fn attention(&self, blocks: &[Block], heads: Heads) -> Result<Box<dyn Attention>> {
        Ok(Box::new(attention::Plan::new(blocks, heads, &self.device)?))
    }

    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()> {
        cache.scatter_set(&slots.unsqueeze(1)?.broadcast_as(rows.shape())?.contiguous()?, rows, 0)
    }

    fn logit_gradient(
        &self,
        logits: Tensor,
        targets: &[u32],
        temperature: f32,
        slope: &mut dyn FnMut(usize, f32) -> f32,
    ) -> Result<Tensor> {
        let column = (targets.len(), 1);
        let targets = Tensor::from_slice(targets, column, &self.device)?;
        let scaled = (wide(&logits)? / f64::from(temperature))?;
        let shifted = scaled.broadcast_sub(&scaled.max_keepdim(1)?)?;
        let weights = shifted.exp()?;
        let total = weights.sum_keepdim(1)?;
        let logprobs =
            (shifted.gather(&targets, 1)? - total.log()?)?.flatten_all()?.to_vec1::<f32>()?;
        let slopes = logprobs
            .into_iter()
            .enumerate()
            .map(|(row, logprob)| slope(row, logprob) / temperature);
        let slopes = Tensor::from_vec(slopes.collect(), column, &self.device)?;
        let spread = weights.broadcast_mul(&(slopes.neg()? / total)?)?;
        like(&logits, &spread.scatter_add(&targets, &slopes, 1)?)
    }
}

fn wide(x: &Tensor) -> Result<Tensor> {
    x.to_dtype(DType::F32)
}

/// `result` in the shape and type of `model`.
fn like(model: &Tensor, result: &Tensor) -> Result<Tensor> {
    result.to_dtype(model.dtype())?.reshape(model.shape())?.contiguous()
}

/// Runs of `x` over their root mean square, and that root.
fn normalise(x: &Tensor, weight: &Tensor, eps: f32) -> Result<(Tensor, Tensor)> {
    let runs = wide(x)?.reshape(((), weight.elem_count()))?;
    let root = (runs.sqr()?.mean_keepdim(1)? + f64::from(eps))?.sqrt()?;
    Ok((runs.broadcast_div(&root)?, root))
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
        return matmul(&wide(a)?, &wide(b)?)?.to_dtype(DType::BF16);
    }
    dense(a)?.matmul(&dense(b)?)
}
