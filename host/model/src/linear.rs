//! Linear layers with optional LoRA, forward and backward.

use candle_core::{DType, Result, Tensor};

use crate::Parameters;
use crate::flat::add_to;
use crate::kernels::{LinearKernel, Lora};
use crate::pass::Pass;

/// One or more projections of the same input, which the kernels may fuse into one matmul.
pub(crate) struct Linear {
    pub projections: Vec<Projection>,
    pub kernel: Box<dyn LinearKernel>,
}

pub(crate) struct Projection {
    /// Its path below the decoder's stem, by which its adapter is found.
    pub module: String,
    /// The indices of its gradients when all weights are trained.
    pub weight_index: usize,
    pub bias_index: Option<usize>,
}

/// A linear layer with the activations of one forward pass.
pub(crate) struct SavedLinear<'a> {
    linear: &'a Linear,
    x: Tensor,
    lora_hidden: Vec<Option<Tensor>>,
}

impl Linear {
    /// Returns the output of each projection. A `residual` is added to that of a single one.
    pub fn forward<const N: usize>(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<([Tensor; N], SavedLinear<'_>)> {
        let output = self.kernel.forward(x, &self.adapters_in(pass)?, residual)?;
        let outputs = output.values.try_into().expect("one output for each projection");
        Ok((outputs, SavedLinear { linear: self, x: x.clone(), lora_hidden: output.lora_hidden }))
    }

    /// The adapter of each projection that has one.
    pub fn adapters<'a>(&self, parameters: Option<&'a Parameters>) -> Vec<Option<Lora<'a>>> {
        self.projections.iter().map(|it| parameters?.lora(&it.module)).collect()
    }

    fn adapters_in<'a>(&self, pass: &'a Pass<'_>) -> Result<Vec<Option<Lora<'a>>>> {
        let mut adapters = self.adapters(pass.parameters);
        for lora in adapters.iter_mut().flatten() {
            lora.rows = pass.batch.adapted_rows.as_ref();
            lora.dropout = pass.dropout.as_ref().map(|it| it.mask_for(lora)).transpose()?;
        }
        Ok(adapters)
    }
}

impl SavedLinear<'_> {
    /// Returns the gradient of the input, and accumulates parameter gradients into `grads`.
    pub fn backward(
        self,
        pass: &Pass<'_>,
        output_grads: &[Tensor],
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let Self { linear, x, lora_hidden } = self;
        if pass.trains_all_weights() {
            for (projection, grad) in linear.projections.iter().zip(output_grads) {
                pass.kernels.add_weight_grad(&grads[projection.weight_index], grad, &x)?;
                if let Some(index) = projection.bias_index {
                    add_to(&grads[index], &grad.to_dtype(DType::F32)?.sum(0)?)?;
                }
            }
        }
        linear.kernel.backward(&x, &linear.adapters_in(pass)?, &lora_hidden, output_grads, grads)
    }
}
