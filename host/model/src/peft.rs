//! Parameters on disk: adapters in PEFT's format, and tensors that are shaped like them.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use candle_core::{Device, Tensor, safetensors};
use roundpen_core::text;
use serde_json::{Value, json};

use crate::architecture::module_path;
use crate::peft_config::{CONFIG, MERGE_WITH_PEFT, PeftConfig};
use crate::tensor_files::{self, first_line};
use crate::{FlatTensors, LoraConfig, ModelFiles, Parameters};

const WEIGHTS: &str = "adapter_model.safetensors";

impl Parameters {
    /// Reads a PEFT adapter that was made for this model.
    pub fn load_adapter(model: &ModelFiles, folder: &Path) -> Result<Self> {
        let shape = PeftConfig::read(folder)?;
        let path = folder.join(WEIGHTS);
        let stem = model.architecture.stem;
        let stored = read(&path, stem)?;
        let config = LoraConfig {
            rank: shape.r,
            alpha: shape.alpha(),
            targets: (model.architecture.linears())
                .filter(|&(layer, _, it)| {
                    stored.contains_key(&name(stem, &module_path(layer, it.module), 'A'))
                })
                .map(|(.., linear)| linear.target().into())
                .collect(),
            ..LoraConfig::default()
        };
        ensure!(
            !config.targets.is_empty(),
            "{} holds no LoRA weights for the decoder's layers; check that it was made for this model",
            path.display()
        );
        let mut adapter = Self::new_adapter(model, &config, 0)?;
        if let Some(name) = adapter.names.iter().find(|&name| !stored.contains_key(name)) {
            bail!(
                "{} lacks `{name}`; check that it was made for this model. If it leaves layers out, as \
                 with `layers_to_transform` or `exclude_modules`, {MERGE_WITH_PEFT}",
                path.display()
            );
        }
        adapter.values = adapter.arrange(stored, &path)?;
        Ok(adapter)
    }

    /// The base model that the adapter in `folder` names, and its revision on the hub.
    pub fn base_of(folder: &Path) -> Option<(String, Option<String>)> {
        let json: Value = text::read_json(&folder.join(CONFIG)).ok()?;
        let name = json["base_model_name_or_path"].as_str()?;
        let revision = json["revision"].as_str().filter(|_| !Path::new(name).is_dir());
        Some((name.into(), revision.map(String::from)))
    }

    /// Writes an adapter into an existing folder.
    pub fn save_adapter(&self, model: &ModelFiles, folder: &Path) -> Result<()> {
        let LoraConfig { rank, alpha, dropout, targets, .. } = &self.config;
        // With bare module names, PEFT would also match layers of a vision tower.
        let mut modules = Vec::new();
        for (.., linear) in model.architecture.linears() {
            if self.config.adapts(&linear) && !modules.contains(&linear.module) {
                modules.push(linear.module);
            }
        }
        let modules = modules.join("|");
        let pattern = format!(r"{}.layers.\d+.({modules})", self.stem).replace('.', r"\.");
        let config = json!({
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": model.config.name,
            "r": rank,
            "lora_alpha": if alpha.fract() == 0.0 { json!(*alpha as u64) } else { json!(alpha) },
            "lora_dropout": dropout,
            "bias": "none",
            "target_modules": if self.stem == "model" { json!(targets) } else { json!(pattern) },
        });
        std::fs::write(folder.join(CONFIG), format!("{config:#}\n"))?;
        self.write_alike(&self.values, &folder.join(WEIGHTS))
    }

    /// Writes parameter-shaped tensors, such as AdamW's moments, in the parameters' file layout.
    pub fn write_alike(&self, tensors: &FlatTensors, path: &Path) -> Result<()> {
        let tensors = tensors.to_cpu()?;
        let stored =
            tensors.views().iter().map(|it| self.as_stored(it)).collect::<Result<Vec<_>>>()?;
        tensor_files::write(self.names.iter().cloned().zip(stored).collect(), path)
    }

    /// Reads what [`Self::write_alike`] wrote.
    pub fn read_alike(&self, path: &Path) -> Result<FlatTensors> {
        self.arrange(read(path, self.stem)?, path)
    }

    fn arrange(&self, mut stored: HashMap<String, Tensor>, path: &Path) -> Result<FlatTensors> {
        let mismatch = |what: String| {
            anyhow!("{} {what}; check that it was made for this model", path.display())
        };
        let tensors = self.values.zeros_like()?;
        for (index, (name, own)) in self.names.iter().zip(tensors.views()).enumerate() {
            let tensor = stored.remove(name).ok_or_else(|| mismatch(format!("lacks `{name}`")))?;
            if tensor.dims() != self.as_stored(own)?.dims() {
                return Err(mismatch(format!(
                    "has `{name}` in the shape {:?}, not {:?}",
                    tensor.dims(),
                    self.as_stored(own)?.dims()
                )));
            }
            tensors.set(index, &self.as_stored(&tensor)?)?;
        }
        if let Some(name) = stored.keys().min() {
            bail!(
                "{} holds `{name}`, which is no LoRA weight of a linear layer of this model; {MERGE_WITH_PEFT}",
                path.display()
            );
        }
        Ok(tensors)
    }

    /// PEFT stores the factors transposed.
    fn as_stored(&self, tensor: &Tensor) -> Result<Tensor> {
        Ok(if self.config.enabled { tensor.t()? } else { tensor.clone() })
    }
}

pub(crate) fn name(stem: &str, module: &str, factor: char) -> String {
    format!("base_model.model.{stem}.{module}.lora_{factor}.weight")
}

/// Before transformers 4.52, the decoder of Qwen2.5-VL was called `model` too.
fn read(path: &Path, stem: &str) -> Result<HashMap<String, Tensor>> {
    let stored = safetensors::load(path, &Device::Cpu)
        .map_err(|error| anyhow!("cannot read {}: {}", path.display(), first_line(&error)))?;
    let renamed = |name: String| match name.strip_prefix("base_model.model.model.layers.") {
        Some(rest) => format!("base_model.model.{stem}.layers.{rest}"),
        None => name,
    };
    Ok(stored.into_iter().map(|(name, tensor)| (renamed(name), tensor)).collect())
}
