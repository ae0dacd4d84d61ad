//! A product for each projection, and two more for its adapter.

use std::sync::Arc;

use candle_core::{DType, Result, Tensor};

use crate::kernels::{
    DropoutMask, FrozenWeight, LinearKernel, LinearOutput, LinearWeight, Lora, Ops,
};

pub(super) struct SeparateLinears {
    ops: Arc<dyn Ops>,
    weights: Vec<(Box<dyn FrozenWeight>, Option<Tensor>)>,
}

impl SeparateLinears {
    pub fn new(ops: Arc<dyn Ops>, weights: Vec<LinearWeight>, in_4_bits: bool) -> Result<Self> {
        let freeze = |LinearWeight { weight, bias }| {
            Ok((
                if in_4_bits { ops.freeze_in_4_bits(&weight)? } else { ops.freeze(&weight)? },
                bias,
            ))
        };
        Ok(Self { weights: weights.into_iter().map(freeze).collect::<Result<_>>()?, ops })
    }

    /// `[rows, rank]` in f32.
    fn scaled_product(&self, lora: &Lora<'_>, x: &Tensor, factor: &Tensor) -> Result<Tensor> {
        let zeros = Tensor::zeros((x.dim(0)?, factor.dim(1)?), DType::F32, x.device())?;
        let product = (self.ops.add_product(zeros, x, factor)? * lora.scale)?;
        match lora.rows {
            Some(rows) => product.broadcast_mul(&rows.to_dtype(DType::F32)?.unsqueeze(1)?),
            None => Ok(product),
        }
    }

    /// Adds the adapter's part to `x_grad`.
    fn lora_backward(
        &self,
        lora: &Lora<'_>,
        [x, hidden, grad]: [&Tensor; 3],
        x_grad: Tensor,
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let (ops, a) = (&self.ops, lora.a.t()?);
        let hidden_grad = self.scaled_product(lora, grad, &lora.b.t()?)?;
        ops.add_product_in_place(&grads[lora.index], &dropout(lora, x)?.t()?, &hidden_grad)?;
        ops.add_product_in_place(&grads[lora.index + 1], &hidden.t()?, grad)?;
        if lora.dropout.is_none() {
            return ops.add_product(x_grad, &hidden_grad, &a);
        }
        ops.add(x_grad, &dropout(lora, &ops.add_product(x.zeros_like()?, &hidden_grad, &a)?)?)
    }
}

fn dropout(lora: &Lora<'_>, x: &Tensor) -> Result<Tensor> {
    match &lora.dropout {
        Some(DropoutMask { pool, picks }) => x * pool.index_select(picks, 0)?,
        None => Ok(x.clone()),
    }
}

impl LinearKernel for SeparateLinears {
    fn forward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        residual: Option<&Tensor>,
    ) -> Result<LinearOutput> {
        let (mut values, mut lora_hidden) = (Vec::new(), Vec::new());
        for ((weight, bias), lora) in self.weights.iter().zip(adapters) {
            let mut y = match bias {
                Some(bias) => weight.forward_with_bias(x, bias)?,
                None => weight.forward(x)?,
            };
            let mut hidden = None;
            if let Some(lora) = lora {
                let product = self.scaled_product(lora, &dropout(lora, x)?, lora.a)?;
                y = self.ops.add_product(y, hidden.insert(product), lora.b)?;
            }
            values.push(residual.into_iter().try_fold(y, |y, term| self.ops.add(y, term))?);
            lora_hidden.push(hidden);
        }
        Ok(LinearOutput { values, lora_hidden })
    }

    fn backward(
        &self,
        x: &Tensor,
        adapters: &[Option<Lora<'_>>],
        lora_hidden: &[Option<Tensor>],
        output_grads: &[Tensor],
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let through = |at: usize| {
            let x_grad = self.weights[at].0.backward(&output_grads[at])?;
            match (&adapters[at], &lora_hidden[at]) {
                (Some(lora), Some(hidden)) => {
                    self.lora_backward(lora, [x, hidden, &output_grads[at]], x_grad, grads)
                }
                _ => Ok(x_grad),
            }
        };
        // Keep this summation order: another would change the bits of a resumed run.
        let last = self.weights.len() - 1;
        (0..last).try_fold(through(last)?, |sum, at| self.ops.add(sum, &through(at)?))
    }
}
