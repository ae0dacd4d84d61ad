//! The shape of a model: what is known of it without its weights.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use roundpen_core::text;

use crate::block::{BlockSpec, LinearSpec};
use crate::models;
use crate::rope::Rope;
use crate::vision::TowerConfig;

/// The config keys for the weights' dtype: since transformers 4.56, and before it.
pub(crate) const DTYPE_KEYS: [&str; 2] = ["dtype", "torch_dtype"];

#[derive(Clone)]
pub(crate) struct Architecture {
    pub layers: Vec<LayerSpec>,
    pub hidden: usize,
    pub vocabulary: usize,
    pub heads: Heads,
    pub tied_embeddings: bool,
    pub norm_eps: f32,
    /// The maximum sequence length.
    pub context: usize,
    pub rope: Rope,
    /// The decoder's module path in transformers, which prefixes its weight names.
    pub stem: &'static str,
    pub tower: Option<TowerConfig>,
    /// Whether its config says that the weights are stored in bf16.
    pub is_bf16: bool,
}

#[derive(Clone)]
pub(crate) struct LayerSpec {
    /// Mixes information between tokens.
    pub mixer: Arc<dyn BlockSpec>,
    pub feed_forward: Arc<dyn BlockSpec>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Heads {
    pub query: usize,
    pub key_value: usize,
    /// The head dimension.
    pub width: usize,
}

impl Heads {
    /// How many query heads share a key and value head.
    pub fn group(self) -> usize {
        self.query / self.key_value
    }
}

impl LayerSpec {
    pub fn linears(&self) -> Vec<LinearSpec> {
        [self.mixer.linears(), self.feed_forward.linears()].concat()
    }

    /// Activations saved per token for the backward pass: the blocks' own, plus the input and
    /// output of both norms.
    pub fn saved_values(&self, hidden: usize) -> usize {
        4 * hidden + self.mixer.saved_values() + self.feed_forward.saved_values()
    }
}

impl Architecture {
    pub fn read(path: &Path) -> Result<Self> {
        let json = text::read_json(path)?;
        let parsed = models::parse(&json).with_context(|| path.display().to_string())?;
        Ok(Self { is_bf16: DTYPE_KEYS.iter().any(|key| json[key] == "bfloat16"), ..parsed })
    }

    /// Each linear layer, with the index of its decoder layer and its index within that layer.
    pub fn linears(&self) -> impl Iterator<Item = (usize, usize, LinearSpec)> {
        self.layers.iter().enumerate().flat_map(|(layer, spec)| {
            spec.linears().into_iter().enumerate().map(move |(place, it)| (layer, place, it))
        })
    }

    /// Activations saved per token by the largest layer.
    pub fn saved_values(&self) -> usize {
        self.layers.iter().map(|layer| layer.saved_values(self.hidden)).max().unwrap_or_default()
    }

    /// How many values a token takes in the KV cache.
    pub fn cached_values(&self) -> usize {
        self.layers.iter().flat_map(|layer| layer.mixer.cache_widths()).sum()
    }
}

/// The path of a module of a layer, below the decoder's stem.
pub(crate) fn module_path(layer: usize, module: &str) -> String {
    format!("layers.{layer}.{module}")
}
