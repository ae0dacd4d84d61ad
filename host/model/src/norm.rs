//! RMSNorm with its weight.

use candle_core::{DType, Result, Tensor};

use crate::flat::add_to;
use crate::pass::Pass;
use crate::weights::Weight;

pub(crate) struct Norm {
    /// In f32.
    pub weight: Weight<Tensor>,
    pub eps: f32,
}

impl Norm {
    pub fn forward(&self, pass: &Pass<'_>, x: &Tensor) -> Result<Tensor> {
        pass.kernels.rms_norm(x, &self.weight.value, self.eps)
    }

    pub fn backward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        grad: &Tensor,
        residual_grad: Option<&Tensor>,
        grads: &[Tensor],
    ) -> Result<Tensor> {
        self.add_weight_grad(pass, x, grad, grads)?;
        pass.kernels.rms_norm_backward(x, &self.weight.value, self.eps, grad, residual_grad)
    }

    /// A row of `x` may hold several heads, each as wide as the weight.
    pub fn add_weight_grad(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        grad: &Tensor,
        grads: &[Tensor],
    ) -> Result<()> {
        if !pass.trains_all_weights() {
            return Ok(());
        }
        let Weight { value: weight, index } = &self.weight;
        let (x, grad) = (x.to_dtype(DType::F32)?, grad.to_dtype(DType::F32)?);
        let normed = pass.kernels.ops().rms_norm(&x, &weight.ones_like()?, self.eps)?;
        add_to(&grads[*index], &(normed * grad)?.reshape(((), weight.elem_count()))?.sum(0)?)
    }
}
