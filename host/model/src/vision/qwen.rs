//! The tower of Qwen2.5-VL: any frame shape, with window attention in all but a few blocks.

use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use roundpen_chat::{Frame, Processor};
use serde::Deserialize;
use serde_json::Value;

use super::Tower;
use super::blocks::{Dense, GridPoint, TowerLoader, VisionBlock, VisionNorm, patches_of, pixels};
use crate::kernels::{FrozenWeight, Kernels};
use crate::placement::Placement;
use crate::rope::Rope;

const NORM_EPS: f32 = 1e-6;

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct QwenConfig {
    depth: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_heads: usize,
    hidden_act: String,
    temporal_patch_size: usize,
    window_size: usize,
    fullatt_block_indexes: Vec<usize>,
    rope_parameters: Value,
}

/// Transformers leaves these out of a config.
impl Default for QwenConfig {
    fn default() -> Self {
        Self {
            depth: 32,
            hidden_size: 3584,
            intermediate_size: 3420,
            num_heads: 16,
            hidden_act: "silu".into(),
            temporal_patch_size: 2,
            window_size: 112,
            fullatt_block_indexes: vec![7, 15, 23, 31],
            rope_parameters: Value::Null,
        }
    }
}

pub(super) struct Qwen {
    shape: QwenConfig,
    placement: Placement,
    /// The side of a window, in tokens.
    window: usize,
    rope: Rope,
    embedding: Box<dyn FrozenWeight>,
    blocks: Vec<VisionBlock>,
    norm: VisionNorm,
    merger: [Dense; 2],
}

impl QwenConfig {
    pub fn weight_count(&self) -> usize {
        self.depth * self.hidden_size * (4 * self.hidden_size + 3 * self.intermediate_size)
    }

    pub fn head_width(&self) -> usize {
        self.hidden_size / self.num_heads
    }

    pub(super) fn checked(self) -> Result<Self> {
        ensure!(self.hidden_act == "silu", "only `hidden_act` \"silu\" is supported");
        ensure!(
            self.hidden_size > 0
                && self.hidden_size.is_multiple_of(self.num_heads.saturating_mul(4)),
            "the attention heads do not divide evenly"
        );
        Ok(self)
    }

    pub(super) fn load(
        &self,
        loader: &TowerLoader<'_>,
        &Processor { patch, merge, .. }: &Processor,
        outputs: usize,
    ) -> Result<Qwen> {
        let stem = loader.weights.stem(&["model.visual", "visual"], "patch_embed.proj.weight");
        let (width, inner) = (self.hidden_size, self.intermediate_size);
        let block = |index: usize| {
            let name = |part: &str| format!("{stem}.blocks.{index}.{part}");
            Ok(VisionBlock {
                heads: self.num_heads,
                attention_norm: loader.rms_norm(&name("norm1"), width, NORM_EPS)?,
                inputs: loader.split_qkv(&name("attn.qkv"), width)?,
                output: loader.dense(&name("attn.proj"), &[width, width])?,
                mlp_norm: loader.rms_norm(&name("norm2"), width, NORM_EPS)?,
                gate: Some(loader.dense(&name("mlp.gate_proj"), &[inner, width])?),
                up: loader.dense(&name("mlp.up_proj"), &[inner, width])?,
                down: loader.dense(&name("mlp.down_proj"), &[width, inner])?,
            })
        };
        let (window, merged) = (self.window_size / merge / patch, width * merge * merge);
        ensure!(window > 0, "`window_size` in config.json is smaller than one token");
        let theta = self.rope_parameters["rope_theta"].as_f64().unwrap_or(10_000.0);
        let kernel = [width, 3, self.temporal_patch_size, patch, patch];
        Ok(Qwen {
            shape: self.clone(),
            placement: loader.placement.clone(),
            window,
            rope: Rope::for_image_grid(width / self.num_heads, theta),
            embedding: loader.weight(&format!("{stem}.patch_embed.proj"), &kernel)?,
            blocks: (0..self.depth).map(block).collect::<Result<_>>()?,
            norm: loader.rms_norm(&format!("{stem}.merger.ln_q"), width, NORM_EPS)?,
            merger: [
                loader.dense(&format!("{stem}.merger.mlp.0"), &[merged, merged])?,
                loader.dense(&format!("{stem}.merger.mlp.2"), &[outputs, merged])?,
            ],
        })
    }
}

impl Qwen {
    /// The tokens of each window. Windows of equal size are adjacent, to be batched on a GPU.
    fn windows(&self, columns: usize, rows: usize) -> Vec<Vec<GridPoint>> {
        let across = columns.div_ceil(self.window);
        let mut windows = vec![Vec::new(); across * rows.div_ceil(self.window)];
        for (column, row) in (0..columns * rows).map(|token| (token % columns, token / columns)) {
            windows[row / self.window * across + column / self.window].push((column, row));
        }
        windows.sort_by_key(Vec::len);
        windows
    }
}

impl Tower for Qwen {
    fn encode(
        &self,
        kernels: &dyn Kernels,
        processor: &Processor,
        frame: &Frame,
    ) -> candle_core::Result<Tensor> {
        let (merge, device) = (processor.merge, &self.placement.device);
        let cell = processor.patch * merge;
        let columns = frame.width() as usize / cell;
        let windows = self.windows(columns, frame.height() as usize / cell);
        let tokens = windows.concat();
        let patches = patches_of(tokens.iter().copied(), merge);
        let windows: Vec<Range<usize>> = windows
            .iter()
            .scan(0, |end, window| {
                let start = std::mem::replace(end, *end + window.len() * merge * merge);
                Some(start..*end)
            })
            .collect();
        let whole = 0..patches.len();
        let positions: Vec<_> = patches.iter().map(|&(column, row)| [0, row, column]).collect();
        let rotation = self.rope.at(&positions, device)?;

        // The tower takes video, so a still image is repeated as identical frames.
        let copies = self.shape.temporal_patch_size;
        let pixels = pixels(processor, frame, &patches, copies, &self.placement)?;
        let mut hidden = self.embedding.forward(&pixels)?;
        for (index, block) in self.blocks.iter().enumerate() {
            let sees_all = self.shape.fullatt_block_indexes.contains(&index);
            let seen = if sees_all { std::slice::from_ref(&whole) } else { &windows };
            hidden = block.forward(kernels, &hidden, seen, Some(&rotation))?;
        }
        let merged = self.norm.forward(kernels, &hidden)?.reshape((tokens.len(), ()))?;
        let inner = self.merger[0].forward(&merged)?.to_dtype(DType::F32)?.gelu_erf()?;
        let features = self.merger[1].forward(&inner.to_dtype(self.placement.dtype)?)?;

        let mut order = vec![0; tokens.len()];
        for (at, (column, row)) in (0u32..).zip(tokens) {
            order[row * columns + column] = at;
        }
        features.index_select(&Tensor::new(order, device)?, 0)
    }
}
