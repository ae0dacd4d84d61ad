//! Whole models on disk, as transformers loads them.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use roundpen_chat::{HERMES_TOOLS, OPTIONAL_FILES, PROCESSOR_FILES};
use roundpen_core::text;
use serde_json::{Map, Value, json};

use crate::architecture::{DTYPE_KEYS, module_path};
use crate::files::{SHARD_INDEX, WEIGHTS};
use crate::kernels::rounded_to_4_bits;
use crate::weights::{LM_HEAD, embeddings_name};
use crate::{ModelFiles, Parameters, Precision, tensor_files};

const TOKENIZER_FILES: [&str; 5] =
    ["tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json"];

impl Parameters {
    /// Writes the parameters and the tokenizer into an existing folder: as a PEFT adapter or, with
    /// LoRA off, as a whole model in f32.
    pub fn save(&self, model: &ModelFiles, folder: &Path) -> Result<()> {
        if !self.config.enabled {
            return self.save_merged(model, Precision::F32, folder);
        }
        self.save_adapter(model, folder)?;
        model.copy_tokenizer(folder)
    }

    /// Writes the merged model into an existing folder. A base that was quantised to 4 bits for
    /// training keeps that rounding, since the adapter was fitted to it.
    pub fn save_merged(&self, model: &ModelFiles, dtype: Precision, folder: &Path) -> Result<()> {
        let (base, dtype) = (model.open_weights(None)?, dtype.given().unwrap_or(DType::F32));
        let (stem, is_tied) = (model.stem_in(&base), model.is_tied_in(&base)?);
        let linears =
            model.architecture.linears().map(|(layer, _, it)| module_path(layer, it.module));
        let linears: HashMap<_, _> =
            linears.map(|it| (format!("{stem}.{it}.weight"), it)).collect();
        let trained = self.with_values(self.values.to_cpu()?);
        let merge =
            |name: &str, stored: &dyn Fn() -> candle_core::Result<Tensor>| -> Result<Tensor> {
                if let Some(at) = self.find(name) {
                    return Ok(trained.values.views()[at].clone());
                }
                let (mut weight, module) = (stored()?, linears.get(name));
                if module.is_some() && model.config.is_quantized() {
                    weight = rounded_to_4_bits(&weight)?;
                }
                if let Some(lora) = module.and_then(|module| trained.lora(module)) {
                    let update = (lora.b.t()?.matmul(&lora.a.t()?)? * lora.scale)?;
                    weight = (weight.to_dtype(DType::F32)? + update)?;
                }
                Ok(weight)
            };

        // One shard at a time, to bound the memory.
        let (mut places, mut bytes, count) = (Map::new(), 0, base.files.len());
        for (number, shard) in (1..).zip(&base.files) {
            let file = match count {
                1 => WEIGHTS.into(),
                _ => format!("model-{number:05}-of-{count:05}.safetensors"),
            };
            let mut tensors = Vec::new();
            for (name, _) in shard.tensors() {
                // A stored copy of a tied head would be stale.
                if name == LM_HEAD && is_tied && base.has(&embeddings_name(stem)) {
                    continue;
                }
                let tensor = merge(&name, &|| shard.load(&name, &Device::Cpu))?;
                let tensor =
                    if tensor.dtype().is_float() { tensor.to_dtype(dtype)? } else { tensor };
                bytes += tensor.elem_count() * tensor.dtype().size_in_bytes();
                places.insert(name.clone(), file.clone().into());
                tensors.push((name, tensor));
            }
            tensor_files::write(tensors, &folder.join(file))?;
        }
        if count > 1 {
            places.sort_keys();
            let index = json!({"metadata": {"total_size": bytes}, "weight_map": places});
            fs::write(folder.join(SHARD_INDEX), format!("{index:#}\n"))?;
        }
        model.copy_config(dtype, is_tied, folder)?;
        model.copy_tokenizer(folder)
    }
}

impl ModelFiles {
    fn copy_config(&self, dtype: DType, is_tied: bool, folder: &Path) -> Result<()> {
        let name = match dtype {
            DType::BF16 => "bfloat16",
            DType::F16 => "float16",
            _ => "float32",
        };
        let mut config: Value = text::read_json(&self.folder().join("config.json"))?;
        for part in ["", "/text_config", "/vision_config"] {
            for key in DTYPE_KEYS {
                config
                    .pointer_mut(&format!("{part}/{key}"))
                    .into_iter()
                    .for_each(|it| *it = name.into());
            }
            if !is_tied && let Some(it) = config.pointer_mut(&format!("{part}/tie_word_embeddings"))
            {
                *it = false.into();
            }
        }
        Ok(fs::write(folder.join("config.json"), format!("{config:#}\n"))?)
    }

    /// Includes the chat template in use. The files are rewritten rather than copied, since those
    /// in the hub's cache may be read-only.
    fn copy_tokenizer(&self, folder: &Path) -> Result<()> {
        let names = TOKENIZER_FILES.iter().chain(&OPTIONAL_FILES).chain(&PROCESSOR_FILES);
        let own =
            names.map(|&name| (self.folder().join(name), name)).filter(|(it, _)| it.is_file());
        let template =
            self.config.chat_template.clone().filter(|it| it.as_os_str() != HERMES_TOOLS);
        let template = template.map(|path| (path, "chat_template.jinja"));
        own.chain(template).try_for_each(|(path, name)| {
            let copied = fs::read(&path).and_then(|bytes| fs::write(folder.join(name), bytes));
            copied.with_context(|| format!("cannot copy {}", path.display()))
        })
    }
}
