//! Every operation in candle's own, so that it runs on any device. Activations are in the model's
//! type, and sums are in f32. Candle's fused operations have no gradient, but ours are written out.

pub(super) mod attention;
mod draw;
mod tower;

use candle_core::{D, DType, Device, Result, Tensor};

use super::four_bit::FourBit;
use super::{Attention, Frozen, Kernels, Slopes};
use crate::architecture::Heads;
use crate::draw::{Ask, Drawn};
use crate::rope::Rotation;
use crate::tree::Block;

/// An operation of several steps in f32 takes so many rows at a time, to bound what it holds.
const WIDE_ROWS: usize = 2048;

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

/// It is expanded for each product, in the model's type.
struct Small(FourBit, DType);

impl Small {
    fn expand(&self) -> Result<Weight> {
        Ok(Weight(self.0.expand()?.to_dtype(self.1)?))
    }
}

impl Frozen for Small {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.expand()?.forward(x)
    }

    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        self.expand()?.backward(grad)
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn Frozen>> {
        self.expand()?.select(outputs)
    }
}

impl Kernels for Portable {
    fn freeze_in_4_bits(&self, weight: &Tensor) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(Small(FourBit::new(weight, &self.device)?, self.dtype)))
    }

    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(Weight(weight.to_device(&self.device)?.to_dtype(self.dtype)?)))
    }

    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        // The product is rounded to bf16 in any case. In f16, a young adapter would vanish.
        if sum.dtype() == DType::BF16 {
            return sum + matmul(&a.to_dtype(DType::BF16)?, &b.to_dtype(DType::BF16)?)?;
        }
        let b = wide(b)?;
        in_parts([&sum, a], |[sum, a]| (wide(sum)? + matmul(&wide(a)?, &b)?)?.to_dtype(sum.dtype()))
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
        let runs = wide(x)?.reshape(((), weight.elem_count()))?;
        let root = (runs.sqr()?.mean_keepdim(1)? + f64::from(eps))?.sqrt()?;
        let normed = runs.broadcast_div(&root)?;
        let grad = wide(grad)?.reshape(normed.shape())?.broadcast_mul(weight)?;
        let along = normed.broadcast_mul(&(&grad * &normed)?.mean_keepdim(1)?)?;
        like(x, &(grad - along)?.broadcast_div(&root)?)
    }

    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let (rows, half) = rotation.cos.dims2()?;
        let heads = wide(x)?.reshape((1, rows, (), 2 * half))?;
        like(x, &candle_nn::rotary_emb::rope_thd(&heads, &rotation.cos, &rotation.sin)?)
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        in_parts([gate, up], |[gate, up]| like(gate, &wide(gate)?.silu()?)? * up)
    }

    fn swiglu_backward(
        &self,
        gate: &Tensor,
        up: &Tensor,
        grad: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let gate_grad = in_parts([gate, up, grad], |[gate, up, grad]| {
            let input = wide(gate)?;
            let sigmoid = candle_nn::ops::sigmoid(&input)?;
            let slope = (&sigmoid + ((input * &sigmoid)? * sigmoid.affine(-1.0, 1.0)?)?)?;
            like(gate, &((wide(grad)? * wide(up)?)? * slope)?)
        })?;
        Ok((gate_grad, self.swiglu(gate, grad)?))
    }

    fn attention(&self, blocks: &[Block], heads: Heads) -> Result<Box<dyn Attention>> {
        Ok(Box::new(attention::Plan::new(blocks, heads, &self.device)?))
    }

    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()> {
        cache.scatter_set(&slots.unsqueeze(1)?.broadcast_as(rows.shape())?.contiguous()?, rows, 0)
    }

    fn draw(&self, logits: &Tensor, asks: &[Ask<'_>]) -> Result<Vec<Option<Drawn>>> {
        draw::draw(logits, asks)
    }

    fn logit_gradient(
        &self,
        logits: Tensor,
        targets: &[Vec<u32>],
        temperature: f32,
        Slopes { by_logprob, by_entropy }: Slopes<'_>,
    ) -> Result<Tensor> {
        let (rows, width) = logits.dims2()?;
        let column = |values: Vec<f32>| Tensor::from_vec(values, (rows, 1), &self.device);
        let of_rows = targets.iter().enumerate();
        let picks: Vec<_> =
            of_rows.flat_map(|(row, own)| own.iter().map(move |&it| (row, it))).collect();
        let places = picks.iter().map(|&(row, token)| (row * width) as u32 + token);
        let places = Tensor::from_iter(places, &self.device)?;
        let shifted = {
            let scaled = (wide(&logits)? / f64::from(temperature))?;
            scaled.broadcast_sub(&scaled.max_keepdim(1)?)?
        };
        let logprobs = shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)?;
        drop(shifted);
        let (shares, values) = (logprobs.exp()?, |x: Tensor| x.flatten_all()?.to_vec1::<f32>());
        let (mut entropies, mut pull) = (vec![0.0; rows], None);
        if by_entropy != 0.0 {
            // A masked logit is minus infinity, whose product with its share of 0 is no number.
            let logprobs = logprobs.maximum(f32::MIN)?;
            let entropy = (&shares * &logprobs)?.sum_keepdim(1)?.neg()?;
            let surprise = (&shares * logprobs.broadcast_add(&entropy)?)?;
            let factors = targets.iter().map(|own| own.len() as f32 * by_entropy / temperature);
            pull = Some(surprise.broadcast_mul(&column(factors.collect())?)?);
            entropies = values(entropy)?;
        }
        let (mut slopes, mut totals) =
            (values(logprobs.flatten_all()?.gather(&places, 0)?)?, vec![0.0; rows]);
        for (target, (value, &(row, _))) in slopes.iter_mut().zip(&picks).enumerate() {
            *value = by_logprob(target, *value, entropies[row]) / temperature;
            totals[row] -= *value;
        }
        let slopes = Tensor::from_vec(slopes, picks.len(), &self.device)?;
        let grad = shares.broadcast_mul(&column(totals)?)?.flatten_all()?;
        let grad = grad.index_add(&places, &slopes, 0)?.reshape((rows, width))?;
        like(&logits, &pull.map_or(Ok(grad.clone()), |pull| &grad - pull)?)
    }
}

/// Applies an operation on rows to `WIDE_ROWS` of them at a time.
fn in_parts<const N: usize>(
    inputs: [&Tensor; N],
    operation: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let rows = inputs[0].dim(0)?;
    if rows <= WIDE_ROWS {
        return operation(inputs);
    }
    let whole = inputs[0].zeros_like()?;
    for start in (0..rows).step_by(WIDE_ROWS) {
        let parts = inputs.iter().map(|x| x.narrow(0, start, WIDE_ROWS.min(rows - start)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        whole.slice_set(&operation(std::array::from_fn(|at| &parts[at]))?, 0, start)?;
    }
    Ok(whole)
}

fn wide(x: &Tensor) -> Result<Tensor> {
    x.to_dtype(DType::F32)
}

/// `result` in the shape and type of `model`.
fn like(model: &Tensor, result: &Tensor) -> Result<Tensor> {
    result.to_dtype(model.dtype())?.reshape(model.shape())?.contiguous()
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
