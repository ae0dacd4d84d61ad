//! The tower of Idefics3 and SmolVLM: SigLIP on one tile, and a projection of merged patches.

use anyhow::{Result, ensure};
use candle_core::Tensor;
use roundpen_chat::{Frame, Processor};
use serde::Deserialize;

use super::Tower;
use super::blocks::{Dense, GridPoint, TowerLoader, VisionBlock, VisionNorm, patches_of, pixels};
use crate::kernels::{FrozenWeight, Kernels};
use crate::placement::Placement;

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct SmolVlmConfig {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    image_size: usize,
    hidden_act: String,
    layer_norm_eps: f32,
}

/// Transformers leaves these out of a config.
impl Default for SmolVlmConfig {
    fn default() -> Self {
        Self {
            hidden_size: 1152,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 16,
            image_size: 224,
            hidden_act: "gelu_pytorch_tanh".into(),
            layer_norm_eps: 1e-6,
        }
    }
}

pub(super) struct SmolVlm {
    placement: Placement,
    patches: Vec<GridPoint>,
    embedding: Dense,
    /// In the order of `patches`.
    positions: Tensor,
    blocks: Vec<VisionBlock>,
    norm: VisionNorm,
    projection: Box<dyn FrozenWeight>,
}

impl SmolVlmConfig {
    pub fn weight_count(&self) -> usize {
        self.num_hidden_layers
            * self.hidden_size
            * (4 * self.hidden_size + 2 * self.intermediate_size)
    }

    pub fn head_width(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub(super) fn checked(self) -> Result<Self> {
        ensure!(
            matches!(&*self.hidden_act, "gelu_pytorch_tanh" | "gelu_new"),
            "only `hidden_act` \"gelu_pytorch_tanh\" is supported"
        );
        ensure!(
            self.hidden_size > 0 && self.hidden_size.is_multiple_of(self.num_attention_heads),
            "the attention heads do not divide evenly"
        );
        Ok(self)
    }

    pub(super) fn load(
        &self,
        loader: &TowerLoader<'_>,
        &Processor { patch, merge, .. }: &Processor,
        outputs: usize,
    ) -> Result<SmolVlm> {
        const STEM: &str = "model.vision_model";
        let (width, inner) = (self.hidden_size, self.intermediate_size);
        let norm = |name: &str| loader.layer_norm(name, width, self.layer_norm_eps);
        let block = |index: usize| {
            let name = |part: &str| format!("{STEM}.encoder.layers.{index}.{part}");
            let square = |part| loader.dense(&name(&format!("self_attn.{part}")), &[width, width]);
            Ok(VisionBlock {
                heads: self.num_attention_heads,
                attention_norm: norm(&name("layer_norm1"))?,
                inputs: [square("q_proj")?, square("k_proj")?, square("v_proj")?],
                output: square("out_proj")?,
                mlp_norm: norm(&name("layer_norm2"))?,
                gate: None,
                up: loader.dense(&name("mlp.fc1"), &[inner, width])?,
                down: loader.dense(&name("mlp.fc2"), &[width, inner])?,
            })
        };

        let (side, embeddings) = (self.image_size / patch, format!("{STEM}.embeddings"));
        let table = format!("{embeddings}.position_embedding.weight");
        let table = loader.weights.get(&table, &[side * side, width])?;
        let columns = side / merge;
        let tokens = (0..columns * columns).map(|token| (token % columns, token / columns));
        let patches = patches_of(tokens, merge);
        let rows = patches.iter().map(|&(column, row)| (row * side + column) as u32);
        let positions = table.index_select(&Tensor::from_iter(rows, table.device())?, 0)?;
        Ok(SmolVlm {
            placement: loader.placement.clone(),
            patches,
            embedding: loader
                .dense(&format!("{embeddings}.patch_embedding"), &[width, 3, patch, patch])?,
            positions: loader.placement.place(&positions, loader.placement.dtype)?,
            blocks: (0..self.num_hidden_layers).map(block).collect::<Result<_>>()?,
            norm: norm(&format!("{STEM}.post_layernorm"))?,
            projection: loader.weight(
                "model.connector.modality_projection.proj",
                &[outputs, width * merge * merge],
            )?,
        })
    }
}

impl Tower for SmolVlm {
    fn encode(
        &self,
        kernels: &dyn Kernels,
        processor: &Processor,
        frame: &Frame,
    ) -> candle_core::Result<Tensor> {
        let pixels = pixels(processor, frame, &self.patches, 1, &self.placement)?;
        let mut hidden = (self.embedding.forward(&pixels)? + &self.positions)?;
        let whole = 0..self.patches.len();
        for block in &self.blocks {
            hidden = block.forward(kernels, &hidden, std::slice::from_ref(&whole), None)?;
        }
        let tokens = whole.len() / processor.merge.pow(2);
        self.projection.forward(&self.norm.forward(kernels, &hidden)?.reshape((tokens, ()))?)
    }
}
