//! What all layers share in one pass over a batch.

use candle_core::{Result, Tensor};

use crate::Parameters;
use crate::dropout::Dropout;
use crate::kernels::{DeviceBatch, Kernels};
use crate::weights::Weights;

pub(crate) struct Pass<'a> {
    pub kernels: &'a dyn Kernels,
    pub weights: &'a Weights,
    /// `None` runs the base model.
    pub parameters: Option<&'a Parameters>,
    pub dropout: Option<Dropout<'a>>,
    pub batch: DeviceBatch,
}

impl Pass<'_> {
    pub fn trains_all_weights(&self) -> bool {
        self.parameters.is_some_and(|it| !it.config.enabled)
    }

    pub fn embed(&self) -> Result<Tensor> {
        self.kernels.gather_rows(&self.weights.embeddings.value, &self.batch.tokens)
    }
}
