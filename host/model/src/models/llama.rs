//! Llama, Qwen2 and Qwen3: grouped-query attention and a SwiGLU MLP in every layer.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::architecture::{Architecture, Heads, LayerSpec};
use crate::block::{AttentionSpec, MlpSpec};
use crate::rope::Rope;

/// A mistyped layer count should be an error, and not exhaust the memory.
const MAX_LAYERS: usize = 1 << 20;

#[derive(Deserialize)]
struct LlamaConfig {
    num_hidden_layers: NonZeroUsize,
    hidden_size: NonZeroUsize,
    intermediate_size: NonZeroUsize,
    vocab_size: NonZeroUsize,
    num_attention_heads: NonZeroUsize,
    num_key_value_heads: Option<NonZeroUsize>,
    head_dim: Option<NonZeroUsize>,
    max_position_embeddings: usize,
    rms_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
}

pub(super) fn parse(json: &Value) -> Result<Architecture> {
    ensure!(
        json["hidden_act"].as_str().is_none_or(|name| name == "silu"),
        "only `hidden_act` \"silu\" is supported"
    );
    let (config, is_qwen3) = (LlamaConfig::deserialize(json)?, json["model_type"] == "qwen3");
    let (hidden, layers) = (config.hidden_size.get(), config.num_hidden_layers.get());
    ensure!(layers <= MAX_LAYERS, "`num_hidden_layers` is above {MAX_LAYERS}; check the file");
    let query = config.num_attention_heads.get();
    let default_width = if is_qwen3 { 128 } else { hidden / query };
    let heads = Heads {
        query,
        key_value: config.num_key_value_heads.map_or(query, NonZeroUsize::get),
        width: config.head_dim.map_or(default_width, NonZeroUsize::get),
    };
    ensure!(
        query.is_multiple_of(heads.key_value) && heads.width > 0 && heads.width.is_multiple_of(2),
        "the attention heads do not divide evenly"
    );
    let (rope, mut context) = Rope::from_config(json, heads.width, config.max_position_embeddings)?;
    // Up to the window's length, sliding attention is full attention.
    if json["use_sliding_window"] == true {
        context =
            json["sliding_window"].as_u64().map_or(context, |window| context.min(window as usize));
    }
    let layer = LayerSpec {
        mixer: Arc::new(AttentionSpec { hidden, heads, has_qk_norm: is_qwen3 }),
        feed_forward: Arc::new(MlpSpec { hidden, intermediate: config.intermediate_size.get() }),
    };
    Ok(Architecture {
        layers: vec![layer; layers],
        hidden,
        vocabulary: config.vocab_size.get(),
        heads,
        tied_embeddings: config.tie_word_embeddings.unwrap_or_default(),
        norm_eps: config.rms_norm_eps.unwrap_or(1e-6),
        context,
        rope,
        stem: "model",
        tower: None,
        is_bf16: false,
    })
}
