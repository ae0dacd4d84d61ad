//! The SwiGLU feed-forward network.

use candle_core::{Result, Tensor};

use super::{Block, BlockSpec, LinearSpec, SavedBlock};
use crate::linear::{Linear, SavedLinear};
use crate::pass::Pass;
use crate::weights::Loader;

pub(crate) struct MlpSpec {
    pub hidden: usize,
    pub intermediate: usize,
}

impl BlockSpec for MlpSpec {
    fn linears(&self) -> Vec<LinearSpec> {
        let Self { hidden, intermediate } = *self;
        vec![
            LinearSpec { module: "mlp.gate_proj", inputs: hidden, outputs: intermediate },
            LinearSpec { module: "mlp.up_proj", inputs: hidden, outputs: intermediate },
            LinearSpec { module: "mlp.down_proj", inputs: intermediate, outputs: hidden },
        ]
    }

    /// Both inputs of SwiGLU, and its output.
    fn saved_values(&self) -> usize {
        3 * self.intermediate
    }

    fn load(&self, loader: &mut Loader<'_>, layer: usize) -> anyhow::Result<Box<dyn Block>> {
        let linears = self.linears();
        let gate_up = loader.linear(layer, &linears[..2])?;
        Ok(Box::new(Mlp { gate_up, down: loader.linear(layer, &linears[2..])? }))
    }
}

struct Mlp {
    gate_up: Linear,
    down: Linear,
}

struct SavedMlp<'a> {
    gate_up_linear: SavedLinear<'a>,
    gate_up: [Tensor; 2],
    down_linear: SavedLinear<'a>,
}

impl Block for Mlp {
    fn forward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        residual: &Tensor,
        _cache: &[Tensor],
    ) -> Result<(Tensor, Box<dyn SavedBlock + '_>)> {
        let (gate_up, gate_up_linear) = self.gate_up.forward(pass, x, None)?;
        let activated = pass.kernels.swiglu(&gate_up)?;
        let ([sum], down_linear) = self.down.forward(pass, &activated, Some(residual))?;
        Ok((sum, Box::new(SavedMlp { gate_up_linear, gate_up, down_linear })))
    }

    fn linears(&self) -> Vec<&Linear> {
        vec![&self.gate_up, &self.down]
    }
}

impl SavedBlock for SavedMlp<'_> {
    fn backward(
        self: Box<Self>,
        pass: &Pass<'_>,
        grad: &Tensor,
        grads: &[Tensor],
    ) -> Result<Tensor> {
        let gate_up_grads = {
            let activated_grad =
                self.down_linear.backward(pass, std::slice::from_ref(grad), grads)?;
            pass.kernels.swiglu_backward(&self.gate_up, &activated_grad)?
        };
        self.gate_up_linear.backward(pass, &gate_up_grads, grads)
    }
}
