//! A decoder layer: a mixer block and a feed-forward block, each with a pre-norm and a residual
//! connection.

use candle_core::{Result, Tensor};

use crate::architecture::{LayerSpec, module_path};
use crate::block::{Block, SavedBlock};
use crate::linear::Linear;
use crate::norm::Norm;
use crate::pass::Pass;
use crate::weights::Loader;

pub(crate) struct Layer {
    pub mixer: Residual,
    pub feed_forward: Residual,
}

/// `x + block(norm(x))`.
pub(crate) struct Residual {
    norm: Norm,
    pub block: Box<dyn Block>,
}

/// A layer with the activations of one forward pass.
pub(crate) struct SavedLayer<'a> {
    mixer: SavedResidual<'a>,
    feed_forward: SavedResidual<'a>,
}

struct SavedResidual<'a> {
    norm: &'a Norm,
    input: Tensor,
    block: Box<dyn SavedBlock + 'a>,
}

impl Layer {
    pub fn load(
        loader: &mut Loader<'_>,
        spec: &LayerSpec,
        index: usize,
        hidden: usize,
    ) -> anyhow::Result<Self> {
        let mixer = Residual {
            block: spec.mixer.load(loader, index)?,
            norm: loader.norm(&module_path(index, "input_layernorm"), hidden)?,
        };
        let feed_forward = Residual {
            block: spec.feed_forward.load(loader, index)?,
            norm: loader.norm(&module_path(index, "post_attention_layernorm"), hidden)?,
        };
        Ok(Self { mixer, feed_forward })
    }

    /// `cache` is the mixer's, and is empty in training.
    pub fn forward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        cache: &[Tensor],
    ) -> Result<(Tensor, SavedLayer<'_>)> {
        let (x, mixer) = self.mixer.forward(pass, x, cache)?;
        let (x, feed_forward) = self.feed_forward.forward(pass, &x, &[])?;
        Ok((x, SavedLayer { mixer, feed_forward }))
    }

    pub fn linears(&self) -> Vec<&Linear> {
        [self.mixer.block.linears(), self.feed_forward.block.linears()].concat()
    }
}

impl SavedLayer<'_> {
    /// Returns the gradient of the input, and accumulates parameter gradients into `grads`.
    pub fn backward(self, pass: &Pass<'_>, grad: &Tensor, grads: &[Tensor]) -> Result<Tensor> {
        let grad = self.feed_forward.backward(pass, grad, grads)?;
        self.mixer.backward(pass, &grad, grads)
    }
}

impl Residual {
    fn forward(
        &self,
        pass: &Pass<'_>,
        x: &Tensor,
        cache: &[Tensor],
    ) -> Result<(Tensor, SavedResidual<'_>)> {
        let (sum, block) = self.block.forward(pass, &self.norm.forward(pass, x)?, x, cache)?;
        Ok((sum, SavedResidual { norm: &self.norm, input: x.clone(), block }))
    }
}

impl SavedResidual<'_> {
    fn backward(self, pass: &Pass<'_>, grad: &Tensor, grads: &[Tensor]) -> Result<Tensor> {
        let normed_grad = self.block.backward(pass, grad, grads)?;
        self.norm.backward(pass, &self.input, &normed_grad, Some(grad), grads)
    }
}
