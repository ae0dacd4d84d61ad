//! From a `config.json` to a list of layers. Each family has a file.

mod llama;
mod vlm;

use anyhow::{Result, bail, ensure};
use roundpen_chat::VisionFamily;
use serde_json::Value;

use crate::architecture::Architecture;

pub(crate) fn parse(config: &Value) -> Result<Architecture> {
    ensure!(
        config["quantization_config"].is_null(),
        "quantised weights are not supported; use the model's bf16 release, with `model.quantization = \"4bit\"` if it must be small"
    );
    match VisionFamily::of(config) {
        Some(family) => vlm::parse(family, config),
        None => parse_decoder(config),
    }
}

fn parse_decoder(config: &Value) -> Result<Architecture> {
    match config["model_type"].as_str().unwrap_or("unnamed") {
        "llama" | "qwen2" | "qwen3" => llama::parse(config),
        other => bail!(
            "the architecture `{other}` is not supported; use a Llama (SmolLM2, Llama 3), Qwen2, Qwen2.5, Qwen3, SmolVLM or Qwen2.5-VL model"
        ),
    }
}
