//! The model as it was loaded, which stays frozen.

use std::sync::Arc;

use anyhow::{Context, Result};
use candle_core::Tensor;

use crate::architecture::Architecture;
use crate::body::Body;
use crate::config::Placement;
use crate::grammar::Grammars;
use crate::inputs::Inputs;
use crate::kernels::{self, Kernels};
use crate::layer::Pass;
use crate::tree::Block;
use crate::vision::Vision;
use crate::{ModelFiles, Parameters};

/// So many rows of logits exist at once: each is as long as the vocabulary.
pub(crate) const LOGIT_ROWS: usize = 256;

/// A decoder of the Llama, Qwen2 or Qwen3 family and any vision tower, with their weights on a device.
pub struct Decoder {
    pub(crate) architecture: Architecture,
    pub(crate) placement: Placement,
    pub(crate) kernels: Box<dyn Kernels>,
    pub(crate) base: Body,
    pub(crate) grammars: Arc<Grammars>,
    pub(crate) vision: Option<Vision>,
}

impl Decoder {
    /// Loads the weights, and downloads them first if need be.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let (architecture, placement) = (files.architecture.clone(), files.placement.clone());
        let weights = files.open_weights(None)?;
        let kernels = kernels::choose(&placement);
        let vision = Vision::load(files, &weights, &*kernels)?;
        let (parts, stem) = ((&architecture, &placement, &*kernels), files.stem_in(&weights));
        let find = |name: &str, shape: &[usize]| weights.optional(name, shape);
        let base = Body::build(parts, stem, files.config.is_quantized(), &find)
            .with_context(|| format!("the model {}", files.config.name))?;
        Ok(Self {
            architecture,
            placement,
            kernels,
            base,
            grammars: files.grammars.clone(),
            vision,
        })
    }

    pub(crate) fn parts(&self) -> (&Architecture, &Placement, &dyn Kernels) {
        (&self.architecture, &self.placement, &*self.kernels)
    }

    /// Where and how it runs, for the log.
    pub fn describe(&self) -> String {
        let Placement { device, dtype, tuned, bf16_products } = &self.placement;
        let place = if device.is_cpu() {
            format!("the CPU with {} threads", rayon::current_num_threads())
        } else {
            "CUDA".into()
        };
        let precision = if *bf16_products { "bf16" } else { dtype.as_str() };
        format!("{place} in {precision}{}", if *tuned { "" } else { ", portable kernels" })
    }

    /// `cpu` or `cuda`.
    pub fn device_kind(&self) -> &'static str {
        if self.placement.device.is_cpu() { "cpu" } else { "cuda" }
    }

    pub(crate) fn embed(&self, body: &Body, inputs: &Inputs) -> candle_core::Result<Tensor> {
        let tokens = Tensor::new(&inputs.tokens[..], &self.placement.device)?;
        let embedded = body.embeddings.value.index_select(&tokens, 0)?;
        let embedded = embedded.to_dtype(self.placement.dtype)?;
        inputs.show_images(&embedded)?;
        Ok(embedded)
    }

    /// Without `parameters`, it is a pass of the base model.
    pub(crate) fn pass<'a>(
        &'a self,
        parameters: Option<&'a Parameters>,
        inputs: &Inputs,
        blocks: &[Block],
    ) -> Result<Pass<'a>> {
        Ok(Pass {
            kernels: &*self.kernels,
            body: parameters.map_or(Ok(&self.base), |it| it.body(self))?,
            parameters,
            adapted_rows: None,
            dropout: None,
            attention: self.kernels.attention(blocks, self.architecture.heads)?,
            rotation: self.architecture.rope.at(&inputs.positions, &self.placement.device)?,
            eps: self.architecture.norm_eps,
        })
    }

    pub(crate) fn indices(
        &self,
        rows: impl IntoIterator<Item = usize>,
    ) -> candle_core::Result<Tensor> {
        Tensor::from_iter(rows.into_iter().map(|row| row as u32), &self.placement.device)
    }

    /// Runs `work` inside the thread pool, which then need not be woken for each operation.
    pub(crate) fn on_cores<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.placement.tuned { rayon::scope(|_| work()) } else { work() }
    }
}
