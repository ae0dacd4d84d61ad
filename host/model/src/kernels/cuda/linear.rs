//! Several projections and their adapters, fused into one matmul.
//!
//! ```text
//! input   [ x | x·A₁ | x·A₂ ]      weight   [ W₁ | B₁ᵀ |  0  ]
//!                                           [ W₂ |  0  | B₂ᵀ ]
//! ```
//!
//! A narrow product writes `scale · x · A` into the input's spare columns, and the large one then
//! gives `x · Wᵀ + scale · x · A · B`. The base model leaves those columns out. The adapter is not
//! merged into the weight, since bf16 would round most of an update away.

use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor, bail};
use roundpen_gpu::{Matmul, Matrix};

use super::launcher::{Launcher, split_columns};
use crate::kernels::four_bit::FourBit;
use crate::kernels::{DropoutMask, LinearKernel, LinearOutput, LinearWeight, Lora};

pub(super) struct JoinedLinear {
    launcher: Arc<Launcher>,
    inputs: usize,
    /// The output width of each projection.
    outputs: Vec<usize>,
    weight: StoredWeight,
    bias: Option<Matrix>,
    /// All `Aᵀ` stacked vertically, and the weight's spare columns, which hold `Bᵀ`.
    factors: Option<[Matrix; 2]>,
}

enum StoredWeight {
    Dense(Matrix),
    /// Dequantised for each matmul.
    Q4(Tensor),
}

impl JoinedLinear {
    pub fn new(launcher: Arc<Launcher>, parts: &[LinearWeight], in_4_bits: bool) -> Result<Self> {
        let (device, inputs) = (launcher.stream.device(), parts[0].weight.dim(1)?);
        let outputs = parts.iter().map(|it| it.weight.dim(0)).collect::<Result<Vec<_>>>()?;
        let (rows, spare) = (outputs.iter().sum(), parts.len() * launcher.lora_columns);
        let weight = if in_4_bits {
            let words = |it: &LinearWeight| FourBit::new(&it.weight, &Device::Cpu)?.words();
            let words = parts.iter().map(words).collect::<Result<Vec<_>>>()?.concat();
            StoredWeight::Q4(launcher.table(&words, words.len() / rows)?)
        } else {
            let (whole, mut start) = (Matrix::of(&launcher.linear_input((rows, inputs))?)?, 0);
            for (part, &count) in parts.iter().zip(&outputs) {
                let from = part.weight.to_device(device)?.to_dtype(DType::BF16)?;
                let to = whole.rows(start, count)?;
                launcher.on_cells("gather_rows", to.shape(), &[&from, &None::<Matrix>, &to])?;
                start += count;
            }
            StoredWeight::Dense(whole)
        };
        let factors = || -> Result<_> {
            let b = match &weight {
                StoredWeight::Dense(whole) => whole.columns(inputs, spare)?,
                StoredWeight::Q4(_) => Matrix::of(&launcher.empty((rows, spare))?)?,
            };
            Ok([Matrix::of(&launcher.empty((spare, inputs))?)?, b])
        };
        let bias = || {
            let zeros = |count| Tensor::zeros(count, DType::BF16, device);
            let each = parts
                .iter()
                .zip(&outputs)
                .map(|(it, &count)| it.bias.clone().map_or_else(|| zeros(count), Ok));
            Matrix::of(&Tensor::cat(&each.collect::<Result<Vec<_>>>()?, 0)?)
        };
        Ok(Self {
            factors: (spare > 0).then(factors).transpose()?,
            bias: parts.iter().any(|it| it.bias.is_some()).then(bias).transpose()?,
            weight,
            inputs,
            outputs,
            launcher,
        })
    }

    /// The LoRA factors and their scale, if any projection has an adapter.
    fn active(&self, adapters: &[Option<Lora<'_>>]) -> Option<(&[Matrix; 2], f32)> {
        self.factors.as_ref().zip(adapters.iter().flatten().next().map(|it| it.scale as f32))
    }

    /// The dense weight, followed by LoRA's columns `b` if they are given.
    fn weight(&self, b: Option<&Matrix>) -> Result<Matrix> {
        let (rows, spare) = (self.outputs.iter().sum(), b.map_or(0, |b| b.shape().1));
        match &self.weight {
            StoredWeight::Dense(whole) => whole.columns(0, self.inputs + spare),
            StoredWeight::Q4(runs) => {
                let out = Matrix::of(&self.launcher.linear_input((rows, self.inputs))?)?;
                let out = out.columns(0, self.inputs + spare)?;
                let cells = self.inputs.next_multiple_of(8) + spare;
                self.launcher.on_cells(
                    "dequantize",
                    (rows, cells),
                    &[runs, &b, &out, &self.inputs],
                )?;
                Ok(out)
            }
        }
    }

    /// The first `count` spare columns of a projection, in an input or its gradient.
    fn spare(&self, x: &Matrix, projection: usize, count: usize) -> Result<Matrix> {
        x.columns(self.inputs + projection * self.launcher.lora_columns, count)
    }

    /// `out = addend + x * mask`.
    fn mask(
        &self,
        x: &Matrix,
        mask: &DropoutMask<'_>,
        addend: Option<&Matrix>,
        out: &Matrix,
    ) -> Result<()> {
        self.launcher.on_cells("dropout", x.shape(), &[x, mask.pool, &mask.picks, &addend, out])
    }

    /// `x` after the adapter's dropout.
    fn dropout(&self, x: &Matrix, lora: Option<&Lora<'_>>) -> Result<Matrix> {
        let Some(mask) = lora.and_then(|it| it.dropout.as_ref()) else { return Ok(x.clone()) };
        let kept = Matrix::of(&self.launcher.empty(x.shape())?)?;
        self.mask(x, mask, None, &kept)?;
        Ok(kept)
    }

    /// Fills the spare columns of `x`.
    fn lora_forward(
        &self,
        x: &Matrix,
        adapters: &[Option<Lora<'_>>],
        a: &Matrix,
        scale: f32,
    ) -> Result<()> {
        let product = |hidden: &Matrix, x: &Matrix, a: &Matrix| {
            self.launcher.stream.matmul(Matmul { scale, ..Matmul::forward("lora", hidden, x, a) })
        };
        let (hidden, each) = (self.spare(x, 0, a.shape().0)?, self.launcher.lora_columns);
        if adapters.iter().flatten().any(|lora| lora.dropout.is_some()) {
            for (at, lora) in adapters.iter().enumerate() {
                product(
                    &self.spare(x, at, each)?,
                    &self.dropout(x, lora.as_ref())?,
                    &a.rows(at * each, each)?,
                )?;
            }
        } else {
            product(&hidden, x, a)?;
        }
        let adapted_rows = adapters.iter().flatten().find_map(|lora| lora.rows);
        adapted_rows.map_or(Ok(()), |rows| {
            self.launcher.on_cells("zero_rows", hidden.shape(), &[rows, &hidden])
        })
    }
}

impl LinearKernel for JoinedLinear {
    fn set_adapters(&self, adapters: &[Option<Lora<'_>>]) -> Result<()> {
        let each = self.launcher.lora_columns;
        if let Some(lora) = adapters.iter().flatten().find(|lora| lora.a.dims()[1] > each) {
            bail!("the weights have room for the rank {each}, and not {}", lora.a.dims()[1]);
        }
        let Some(([a, b], _)) = self.active(adapters) else { return Ok(()) };
        let write = |factor: Option<&Tensor>, to: Matrix| {
            self.launcher.on_cells("transpose_factor", to.shape(), &[&factor, &to])
        };
        let mut start = 0;
        for (at, (lora, &count)) in adapters.iter().zip(&self.outputs).enumerate() {
            write(lora.as_ref().map(|it| it.a), a.rows(at * each, each)?)?;
            for other in 0..adapters.len() {
                let own = lora.as_ref().filter(|_| other == at).map(|it| it.b);
                write(own, b.rows(start, count)?.columns(other * each, each)?)?;
            }
            start += count;
        }
        Ok(())
    }

    fn forward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        residual: Option<&Tensor>,
    ) -> Result<LinearOutput> {
        let (x, active) = (Matrix::of(x)?, self.active(adapters));
        if let Some(([a, _], scale)) = active {
            self.lora_forward(&x, adapters, a, scale)?;
        }
        let weight = self.weight(active.map(|([_, b], _)| b))?;
        let (outputs, depth) = weight.shape();
        let out = self.launcher.empty((x.shape().0, outputs))?;
        self.launcher.stream.matmul(Matmul {
            addend: residual.map(Matrix::of).transpose()?,
            bias: self.bias.clone(),
            ..Matmul::forward("linear", &Matrix::of(&out)?, &x.columns(0, depth)?, &weight)
        })?;
        Ok(LinearOutput { values: split_columns(&out, &self.outputs)?, lora_hidden: Vec::new() })
    }

    fn backward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        _lora_hidden: &[Option<Tensor>],
        output_grads: &[Tensor],
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let (stream, active) = (&self.launcher.stream, self.active(adapters));
        let result = self.launcher.linear_input(x.dims2()?)?;
        let weight = self.weight(active.map(|([_, b], _)| b))?;
        let (x, x_grad) = (Matrix::of(x)?, Matrix::of(&result)?);
        // The spare columns receive the gradient of the LoRA hidden state.
        let (whole, grad) = (x_grad.columns(0, weight.shape().1)?, Matrix::joined(output_grads)?);
        stream.matmul(Matmul::input_grad("linear_input_grad", &whole, &grad, &weight))?;
        let Some(([a, _], scale)) = active else { return Ok(result) };

        let through_a =
            |out: &Matrix, hidden_grad: &Matrix, a: &Matrix, addend: Option<&Matrix>| {
                let product = Matmul::input_grad("lora_input_grad", out, hidden_grad, a);
                stream.matmul(Matmul { scale, addend: addend.cloned(), ..product })
            };
        for (at, lora) in adapters.iter().enumerate() {
            let Some(lora) = lora else { continue };
            let rank = lora.a.dim(1)?;
            let (hidden, hidden_grad) = (self.spare(&x, at, rank)?, self.spare(&x_grad, at, rank)?);
            let a_grad = Matrix::of(&grads[lora.index])?;
            let b_grad = Matrix::of(&grads[lora.index + 1])?;
            let of_a = Matmul::weight_grad(
                "lora_weight_grad",
                &a_grad,
                &self.dropout(&x, Some(lora))?,
                &hidden_grad,
            );
            stream.matmul(Matmul { scale, ..of_a })?;
            let output_grad = Matrix::of(&output_grads[at])?;
            stream.matmul(Matmul::weight_grad(
                "lora_weight_grad",
                &b_grad,
                &hidden,
                &output_grad,
            ))?;
            if let Some(mask) = &lora.dropout {
                let own = Matrix::of(&self.launcher.empty(x.shape())?)?;
                let own_a = a.rows(at * self.launcher.lora_columns, rank)?;
                through_a(&own, &hidden_grad, &own_a, None)?;
                self.mask(&own, mask, Some(&x_grad), &x_grad)?;
            }
        }
        if adapters.iter().flatten().all(|lora| lora.dropout.is_none()) {
            through_a(&x_grad, &self.spare(&x_grad, 0, a.shape().0)?, a, Some(&x_grad))?;
        }
        Ok(result)
    }
}
