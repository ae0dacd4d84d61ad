//! SmolVLM and Qwen2.5-VL: a vision tower in front of a text decoder.

use anyhow::{Context, Result};
use roundpen_chat::VisionFamily;
use serde_json::{Value, json};

use crate::architecture::Architecture;
use crate::vision::TowerConfig;

pub(super) fn parse(family: VisionFamily, json: &Value) -> Result<Architecture> {
    let tower = TowerConfig::parse(family, &json["vision_config"]).context("`vision_config`")?;
    let text = text_config(family, json);
    let decoder = Architecture { tower: Some(tower), ..super::parse_decoder(&text)? };
    let is_tied = json["tie_word_embeddings"] == true;
    Ok(match family {
        VisionFamily::SmolVlm => {
            Architecture { stem: "model.text_model", tied_embeddings: is_tied, ..decoder }
        }
        VisionFamily::Qwen => Architecture {
            stem: "model.language_model",
            tied_embeddings: is_tied || decoder.tied_embeddings,
            rope: decoder.rope.with_axes(&text)?,
            ..decoder
        },
    })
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
