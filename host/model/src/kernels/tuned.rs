//! The operations for the CPU in f32, on all cores, with vector instructions chosen at run time.
//!
//! Every sum runs in an order that depends on neither the batch nor the number of cores.

mod adamw;
mod attention;
mod bf16;
mod math;
mod matmul;
mod matrix;
mod packed;
mod q4;
mod storage;
mod tile;
mod tower;

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

pub(crate) use bf16::has_bf16;
pub(crate) use math::softmax;
use math::{dot, sigmoid, vectorised};
use matmul::Factor;
use matrix::Matrix;
use packed::Packed;
use q4::PackedQ4;
use storage::{Borrowed, modify};

use super::four_bit::FourBit;
use super::{AdamWStep, Attention, FrozenWeight, LogitRow, Logprobs, LossGrads, Ops};
use crate::architecture::Heads;
use crate::rope::Rotation;
use crate::sample::{SampleRow, SampledToken};
use crate::tree::QueryBlock;

/// Handing another core fewer values than this costs more than it saves.
const VALUES_PER_TASK: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Tuned {
    /// Whether products with frozen weights are in bf16.
    pub in_bf16: bool,
}

struct PackedWeight {
    forward: Packed,
    /// Packed at the first backward pass, so that evaluation holds only one copy of the weights.
    backward: OnceLock<Packed>,
}

impl FrozenWeight for PackedWeight {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        multiply(x, Factor::Packed(&self.forward))
    }

    fn forward_with_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        let (x, bias) = (Borrowed::new(x), Borrowed::new(bias));
        let x = x.matrix()?;
        let mut sum = bias.values()?.repeat(x.rows);
        matmul::add_in_parallel(&mut sum, x, Factor::Packed(&self.forward));
        Tensor::from_vec(sum, (x.rows, self.forward.columns), &Device::Cpu)
    }

    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        multiply(grad, Factor::Packed(self.backward.get_or_init(|| self.forward.transposed())))
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(Self { forward: self.forward.select(outputs), backward: OnceLock::new() }))
    }
}

impl FrozenWeight for PackedQ4 {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        multiply(x, Factor::PackedQ4(self))
    }

    /// A backward pass has enough rows to amortise dequantising the weight each time.
    fn backward(&self, grad: &Tensor) -> Result<Tensor> {
        let values = self.dequantize();
        multiply(grad, Factor::Plain(Matrix::new(&values, self.columns, self.depth, self.depth)))
    }

    fn select(&self, outputs: &[u32]) -> Result<Box<dyn FrozenWeight>> {
        let whole = Tensor::from_vec(self.dequantize(), (self.columns, self.depth), &Device::Cpu)?;
        Tuned::default().freeze(&whole)?.select(outputs)
    }
}

fn multiply(x: &Tensor, weight: Factor<'_>) -> Result<Tensor> {
    let x = Borrowed::new(x);
    let (x, (_, columns, _)) = (x.matrix()?, weight.shape());
    Tensor::from_vec(matmul::product(x, weight), (x.rows, columns), &Device::Cpu)
}

/// A tensor shaped like `template`. `fill` gets each chunk of `width` values and its index.
fn map_chunks(
    template: &Tensor,
    width: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Result<Tensor> {
    let count = template.elem_count();
    let mut values = Vec::with_capacity(count);
    let runs = values.spare_capacity_mut()[..count].par_chunks_mut(width).enumerate();
    // Each task zeroes its own chunks, so that no core waits for one serial fill.
    runs.with_min_len(VALUES_PER_TASK.div_ceil(width)).for_each(|(index, run)| {
        run.fill(MaybeUninit::new(0.0));
        // SAFETY: it was filled just now.
        fill(index, unsafe { run.assume_init_mut() })
    });
    // SAFETY: the chunks cover the whole vector.
    unsafe { values.set_len(count) };
    Tensor::from_vec(values, template.shape(), &Device::Cpu)
}

/// Shadows each named tensor with a slice of its values.
macro_rules! values_of {
    ($($name:ident),*) => {$(
        let borrowed = Borrowed::new(&$name);
        let $name = borrowed.values()?;
    )*};
}

impl Ops for Tuned {
    fn activations(&self) -> (&Device, DType) {
        (&Device::Cpu, DType::F32)
    }

    /// Runs inside the thread pool, so that the pool is not woken for each operation.
    fn enter(&self, work: &mut (dyn FnMut() + Send)) {
        rayon::scope(|_| work());
    }

    /// The table keeps its stored dtype, which may be half the size of f32.
    fn place_table(&self, table: &Tensor) -> Result<Tensor> {
        Ok(table.clone())
    }

    fn freeze(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(PackedWeight {
            forward: Packed::from_weight(weight, math::arch(), self.in_bf16)?,
            backward: OnceLock::new(),
        }))
    }

    fn freeze_in_4_bits(&self, weight: &Tensor) -> Result<Box<dyn FrozenWeight>> {
        Ok(Box::new(PackedQ4::new(&FourBit::new(weight, &Device::Cpu)?, math::arch())?))
    }

    /// candle's own sum wakes a second pool of threads, which then spins on our cores.
    fn add(&self, sum: Tensor, term: &Tensor) -> Result<Tensor> {
        values_of!(term);
        modify(&sum, |sum| {
            let parts = sum.par_chunks_mut(VALUES_PER_TASK).zip(term.par_chunks(VALUES_PER_TASK));
            parts.for_each(|(sum, term)| {
                vectorised!({ sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term) })
            });
        })?;
        Ok(sum)
    }

    fn add_product(&self, sum: Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let (a, b) = (Borrowed::new(a), Borrowed::new(b));
        let (a, b) = (a.matrix()?, b.matrix()?);
        modify(&sum, |sum| matmul::add_in_parallel(sum, a, Factor::Plain(b)))?;
        Ok(sum)
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
        let template = x;
        values_of!(x, weight);
        let width = weight.len();
        map_chunks(template, width, |run, out| {
            vectorised!({
                let x = &x[run * width..][..width];
                let scale = (dot(x, x) / width as f32 + eps).sqrt().recip();
                for ((out, x), weight) in out.iter_mut().zip(x).zip(weight) {
                    *out = x * scale * weight;
                }
            })
        })
    }

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
    ) -> Result<Tensor> {
        let template = x;
        values_of!(x, weight, grad);
        let width = weight.len();
        map_chunks(template, width, |run, out| {
            vectorised!({
                let x = &x[run * width..][..width];
                let scale = (dot(x, x) / width as f32 + eps).sqrt().recip();
                for ((out, grad), weight) in out.iter_mut().zip(&grad[run * width..]).zip(weight) {
                    *out = grad * weight;
                }
                let along = dot(out, x) * scale * scale / width as f32;
                for (out, x) in out.iter_mut().zip(x) {
                    *out = (*out - x * along) * scale;
                }
            })
        })
    }

    fn rotate(&self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let (template, Rotation { cos, sin }) = (x, rotation);
        let (width, half) = (x.dim(1)?, cos.dim(1)?);
        values_of!(x, cos, sin);
        map_chunks(template, width, |row, out| {
            vectorised!({
                let (cos, sin) = (&cos[row * half..][..half], &sin[row * half..][..half]);
                for (out, head) in
                    out.chunks_exact_mut(2 * half).zip(x[row * width..].chunks_exact(2 * half))
                {
                    let ((out_first, out_second), (first, second)) =
                        (out.split_at_mut(half), head.split_at(half));
                    for pair in 0..half {
                        out_first[pair] = first[pair] * cos[pair] - second[pair] * sin[pair];
                        out_second[pair] = second[pair] * cos[pair] + first[pair] * sin[pair];
                    }
                }
            })
        })
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        let (template, width) = (gate, gate.dim(1)?);
        values_of!(gate, up);
        map_chunks(template, width, |row, out| {
            vectorised!({
                for ((out, &gate), up) in
                    out.iter_mut().zip(&gate[row * width..]).zip(&up[row * width..])
                {
                    *out = gate * sigmoid(gate) * up;
                }
            })
        })
    }

    fn swiglu_backward(&self, gate: &Tensor, up: &Tensor, grad: &Tensor) -> Result<[Tensor; 2]> {
        let up_grad = self.swiglu(gate, grad)?;
        let (template, width) = (gate, gate.dim(1)?);
        values_of!(gate, up, grad);
        let gate_grad = map_chunks(template, width, |row, out| {
            vectorised!({
                let inputs =
                    gate[row * width..].iter().zip(&up[row * width..]).zip(&grad[row * width..]);
                for (out, ((&gate, up), grad)) in out.iter_mut().zip(inputs) {
                    let open = sigmoid(gate);
                    *out = grad * up * open * (1.0 + gate * (1.0 - open));
                }
            })
        })?;
        Ok([gate_grad, up_grad])
    }

    fn attention(&self, blocks: &[QueryBlock], heads: Heads) -> Result<Box<dyn Attention>> {
        Ok(Box::new(attention::BlockedAttention::new(blocks, heads)))
    }

    fn store(&self, cache: &Tensor, slots: &Tensor, rows: &Tensor) -> Result<()> {
        let (slots, width) = (slots.to_vec1::<u32>()?, rows.dim(1)?);
        values_of!(rows);
        modify(cache, |cache| {
            for (&slot, row) in slots.iter().zip(rows.chunks_exact(width)) {
                cache[slot as usize * width..][..width].copy_from_slice(row);
            }
        })
    }

    fn sample(
        &self,
        logits: &Tensor,
        requests: &[SampleRow<'_>],
    ) -> Result<Vec<Option<SampledToken>>> {
        let width = logits.dim(1)?;
        values_of!(logits);
        let sample = |room: &mut Vec<f32>, request: &SampleRow<'_>| {
            request.sample(&logits[request.row * width..][..width], room)
        };
        Ok(requests.par_iter().map_init(Vec::new, sample).collect())
    }

    fn logprobs<'a>(
        &'a self,
        logits: Tensor,
        rows: &'a [LogitRow<'a>],
        temperature: f32,
    ) -> Result<Logprobs<'a>> {
        let (width, mut found) = (logits.dim(1)?, Vec::new());
        modify(&logits, |logits| {
            let normalise = |(logits, row): (&mut [f32], &LogitRow<'_>)| {
                let own = Vec::from_iter(row.targets.iter().map(|&it| (it, logits[it as usize])));
                (own, softmax(logits, temperature))
            };
            found = logits.par_chunks_mut(width).zip(rows).map(normalise).collect();
        })?;
        let tokens = found.iter().flat_map(|(targets, softmax)| {
            targets.iter().map(|&(token, logit)| softmax.token(token, logit))
        });
        let tokens = tokens.collect();
        let backward = move |LossGrads { dloss_dlogprob, dloss_dentropy }: LossGrads<'_>| {
            let mut by_logprob = dloss_dlogprob.iter().copied();
            let targets = rows.iter().map(|row| {
                Vec::from_iter(row.targets.iter().map(|&it| it as usize).zip(&mut by_logprob))
            });
            let targets: Vec<_> = targets.collect();
            modify(&logits, |weights| {
                let rows = weights.par_chunks_mut(width).zip(found).zip(targets);
                rows.for_each(|((row, (_, softmax)), own)| {
                    softmax.backward(row, &own, dloss_dentropy)
                });
            })?;
            Ok(logits)
        };
        Ok(Logprobs { tokens, backward: Box::new(backward) })
    }

    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        moments: [&Tensor; 2],
    ) -> Result<()> {
        adamw::update(step, weights, grads, moments)
    }
}
