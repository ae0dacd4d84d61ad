//! The shape of a model, from its `config.json`.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use roundpen_chat::VisionFamily;
use roundpen_core::text;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Projection;
use crate::rope::Rope;
use crate::vision::TowerShape;

/// What names the type of the weights, since transformers 4.56 and before.
pub(crate) const DTYPE_KEYS: [&str; 2] = ["dtype", "torch_dtype"];

#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    pub layers: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub vocabulary: usize,
    pub heads: Heads,
    /// Qwen3 normalises each head of the queries and keys.
    pub head_norms: bool,
    pub tied_embeddings: bool,
    pub norm_eps: f32,
    /// The longest sequence.
    pub context: usize,
    pub rope: Rope,
    /// The module of transformers that holds the decoder.
    pub stem: &'static str,
    pub tower: Option<TowerShape>,
    /// Whether its config says that the weights are stored in bf16.
    pub is_bf16: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Heads {
    pub query: usize,
    pub key_value: usize,
    /// The width of one.
    pub width: usize,
}

impl Heads {
    /// How many query heads share a key and value head.
    pub fn group(self) -> usize {
        self.query / self.key_value
    }
}

#[derive(Deserialize)]
struct Config {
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

impl Architecture {
    pub fn read(path: &Path) -> Result<Self> {
        let json = text::read_json(path)?;
        let parsed = Self::parse(&json).with_context(|| path.display().to_string())?;
        Ok(Self { is_bf16: DTYPE_KEYS.iter().any(|key| json[key] == "bfloat16"), ..parsed })
    }

    fn parse(json: &Value) -> Result<Self> {
        ensure!(
            json["quantization_config"].is_null(),
            "quantised weights are not supported; use the model's bf16 release, with `model.quantization = \"4bit\"` if it must be small"
        );
        let Some(family) = VisionFamily::of(json) else { return Self::of_decoder(json) };
        let tower = TowerShape::parse(family, &json["vision_config"]).context("`vision_config`")?;
        let text = text_config(family, json);
        let decoder = Self { tower: Some(tower), ..Self::of_decoder(&text)? };
        let is_tied = json["tie_word_embeddings"] == true;
        Ok(match family {
            VisionFamily::SmolVlm => {
                Self { stem: "model.text_model", tied_embeddings: is_tied, ..decoder }
            }
            VisionFamily::Qwen => Self {
                stem: "model.language_model",
                tied_embeddings: is_tied || decoder.tied_embeddings,
                rope: decoder.rope.with_axes(&text)?,
                ..decoder
            },
        })
    }

    fn of_decoder(json: &Value) -> Result<Self> {
        let family = json["model_type"].as_str().unwrap_or("unnamed");
        if !matches!(family, "llama" | "qwen2" | "qwen3") {
            bail!(
                "the architecture `{family}` is not supported; use a Llama (SmolLM2, Llama 3), Qwen2, Qwen2.5, Qwen3, SmolVLM or Qwen2.5-VL model"
            );
        }
        ensure!(
            json["hidden_act"].as_str().is_none_or(|name| name == "silu"),
            "only `hidden_act` \"silu\" is supported"
        );
        let config = Config::deserialize(json)?;
        let query = config.num_attention_heads.get();
        let usual_width = if family == "qwen3" { 128 } else { config.hidden_size.get() / query };
        let heads = Heads {
            query,
            key_value: config.num_key_value_heads.map_or(query, NonZeroUsize::get),
            width: config.head_dim.map_or(usual_width, NonZeroUsize::get),
        };
        ensure!(
            query.is_multiple_of(heads.key_value)
                && heads.width > 0
                && heads.width.is_multiple_of(2),
            "the attention heads do not divide evenly"
        );
        let (rope, mut context) =
            Rope::from_config(json, heads.width, config.max_position_embeddings)?;
        // Up to the window's length, sliding attention is full attention.
        if json["use_sliding_window"] == true {
            context = json["sliding_window"]
                .as_u64()
                .map_or(context, |window| context.min(window as usize));
        }
        Ok(Self {
            layers: config.num_hidden_layers.get(),
            hidden: config.hidden_size.get(),
            intermediate: config.intermediate_size.get(),
            vocabulary: config.vocab_size.get(),
            heads,
            head_norms: family == "qwen3",
            tied_embeddings: config.tie_word_embeddings.unwrap_or_default(),
            norm_eps: config.rms_norm_eps.unwrap_or(1e-6),
            context,
            rope,
            stem: "model",
            tower: None,
            is_bf16: false,
        })
    }

    /// How many values the backward pass keeps of one layer, for each token.
    pub fn saved_values(&self) -> usize {
        let queries_and_keys = (self.heads.query + self.heads.key_value) * self.heads.width;
        let copies = if self.head_norms { 3 } else { 2 };
        4 * self.hidden + 3 * self.intermediate + copies * queries_and_keys
    }

    /// The widths of a linear layer's input and output.
    pub fn widths(&self, projection: Projection) -> (usize, usize) {
        let Heads { query, key_value, width } = self.heads;
        match projection {
            Projection::Query => (self.hidden, query * width),
            Projection::Key | Projection::Value => (self.hidden, key_value * width),
            Projection::Output => (query * width, self.hidden),
            Projection::Gate | Projection::Up => (self.hidden, self.intermediate),
            Projection::Down => (self.intermediate, self.hidden),
        }
    }
}

/// The decoder's part of a vision model's config. Transformers may leave its defaults out.
fn text_config(family: VisionFamily, json: &Value) -> Value {
    let mut text = match family {
        VisionFamily::SmolVlm => json!({
            "model_type": "llama", "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
            "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
        }),
        VisionFamily::Qwen => json!({
            "vocab_size": 152064, "hidden_size": 8192, "intermediate_size": 29568,
            "num_hidden_layers": 80, "num_attention_heads": 64, "num_key_value_heads": 8,
            "max_position_embeddings": 32768, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
        }),
    };
    // Qwen's own releases keep these keys at the top.
    let own = json["text_config"].as_object().or(json.as_object());
    own.into_iter().flatten().for_each(|(key, value)| text[key] = value.clone());
    if family == VisionFamily::Qwen {
        text["model_type"] = "qwen2".into();
    }
    text
}
