//! The frozen model.

use std::sync::Arc;

use anyhow::Result;
use candle_core::{DType, Tensor};

use crate::architecture::Architecture;
use crate::config::Placement;
use crate::grammar::Grammars;
use crate::inputs::Inputs;
use crate::kernels::{self, Frozen, Kernels};
use crate::layer::{Layer, Linear, Pass};
use crate::tree::Block;
use crate::vision::Vision;
use crate::weights::Weights;
use crate::{Adapter, ModelFiles, Projection};

/// So many rows of logits exist at once: each is as long as the vocabulary.
pub(crate) const LOGIT_ROWS: usize = 256;

/// A decoder of the Llama, Qwen2 or Qwen3 family and any vision tower, with their weights on a device.
pub struct Decoder {
    pub(crate) architecture: Architecture,
    pub(crate) placement: Placement,
    pub(crate) kernels: Box<dyn Kernels>,
    embeddings: Tensor,
    pub(crate) layers: Vec<Layer>,
    pub(crate) final_norm: Tensor,
    pub(crate) head: Box<dyn Frozen>,
    pub(crate) grammars: Arc<Grammars>,
    pub(crate) vision: Option<Vision>,
}

impl Decoder {
    /// Loads the weights, and downloads them first if need be.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let (architecture, placement) = (files.architecture.clone(), files.placement.clone());
        let Architecture { hidden, vocabulary, .. } = architecture;
        let weights = Weights::open(&files.config.name, &files.weights()?)?;
        let kernels = kernels::choose(&placement);
        let vision = Vision::load(files, &weights, &*kernels)?;
        let stem = weights.stem(&[architecture.stem, "model"], "embed_tokens.weight");
        let place = |tensor: Tensor, dtype| tensor.to_device(&placement.device)?.to_dtype(dtype);
        let norm = |name: &str, width| -> Result<Tensor> {
            Ok(place(weights.get(&format!("{stem}.{name}.weight"), &[width])?, DType::F32)?)
        };

        let mut layers = Vec::new();
        for index in 0..architecture.layers {
            let mut linears = Vec::new();
            for projection in Projection::ALL {
                let ((inputs, outputs), path) =
                    (architecture.widths(projection), projection.path(stem, index));
                let bias = weights.optional(&format!("{path}.bias"), &[outputs])?;
                linears.push(Linear {
                    weight: kernels
                        .freeze(&weights.get(&format!("{path}.weight"), &[outputs, inputs])?)?,
                    bias: bias.map(|bias| place(bias, placement.dtype)).transpose()?,
                });
            }
            let head_norm =
                |name| norm(&format!("layers.{index}.self_attn.{name}"), architecture.heads.width);
            layers.push(Layer {
                index,
                linears,
                attention_norm: norm(&format!("layers.{index}.input_layernorm"), hidden)?,
                mlp_norm: norm(&format!("layers.{index}.post_attention_layernorm"), hidden)?,
                head_norms: if architecture.head_norms {
                    Some([head_norm("q_norm")?, head_norm("k_norm")?])
                } else {
                    None
                },
            });
        }

        let mut embeddings =
            weights.get(&format!("{stem}.embed_tokens.weight"), &[vocabulary, hidden])?;
        // Placed before freezing, so that a tied head shares this copy.
        if !placement.tuned {
            embeddings = place(embeddings, placement.dtype)?;
        }
        let head = match architecture.tied_embeddings {
            true => embeddings.clone(),
            false => weights.get("lm_head.weight", &[vocabulary, hidden])?,
        };
        let (head, final_norm) = (kernels.freeze(&head)?, norm("norm", hidden)?);
        let grammars = files.grammars.clone();
        Ok(Self {
            architecture,
            placement,
            kernels,
            embeddings,
            layers,
            final_norm,
            head,
            grammars,
            vision,
        })
    }

    /// Where and how it runs, for the log.
    pub fn describe(&self) -> String {
        let Placement { device, dtype, tuned } = &self.placement;
        let place = if device.is_cpu() {
            format!("the CPU with {} threads", rayon::current_num_threads())
        } else {
            "CUDA".into()
        };
        format!("{place} in {}{}", dtype.as_str(), if *tuned { "" } else { ", portable kernels" })
    }

    /// `cpu` or `cuda`.
    pub fn device_kind(&self) -> &'static str {
        if self.placement.device.is_cpu() { "cpu" } else { "cuda" }
    }

    pub(crate) fn embed(&self, inputs: &Inputs) -> candle_core::Result<Tensor> {
        let tokens = Tensor::new(&inputs.tokens[..], &self.placement.device)?;
        let embedded = self.embeddings.index_select(&tokens, 0)?.to_dtype(self.placement.dtype)?;
        inputs.show_images(&embedded)?;
        Ok(embedded)
    }

    pub(crate) fn pass<'a>(
        &'a self,
        adapter: Option<&'a Adapter>,
        inputs: &Inputs,
        blocks: &[Block],
    ) -> candle_core::Result<Pass<'a>> {
        Ok(Pass {
            kernels: &*self.kernels,
            adapter,
            adapted_rows: None,
            attention: self.kernels.attention(blocks, self.architecture.heads)?,
            rotation: self.architecture.rope.at(&inputs.positions, &self.placement.device)?,
            eps: self.architecture.norm_eps,
        })
    }

    /// From the last layer's output, with the model's head or a part of it.
    pub(crate) fn logits(&self, head: &dyn Frozen, hidden: &Tensor) -> candle_core::Result<Tensor> {
        head.forward(&self.kernels.rms_norm(
            hidden,
            &self.final_norm,
            self.architecture.norm_eps,
        )?)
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
