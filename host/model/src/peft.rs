//! Adapters on disk, in PEFT's format.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use candle_core::{DType, Device, Tensor, safetensors};
use roundpen_core::text;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::weights::first_line;
use crate::{Adapter, LoraConfig, ModelFiles, Projection};

const CONFIG: &str = "adapter_config.json";
const WEIGHTS: &str = "adapter_model.safetensors";

impl Adapter {
    /// Reads a PEFT adapter that was made for this model.
    pub fn load(model: &ModelFiles, folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Shape {
            r: NonZeroUsize,
            lora_alpha: f64,
            use_rslora: Option<bool>,
        }

        let path = folder.join(CONFIG);
        ensure!(
            path.is_file(),
            "{} holds no {CONFIG}; name an adapter's folder, such as a run's checkpoints/step-N",
            folder.display()
        );
        let json: Value = text::read_json(&path)?;
        for key in [
            "use_dora",
            "rank_pattern",
            "alpha_pattern",
            "alora_invocation_tokens",
            "layer_replication",
        ] {
            let unused = [Value::Null, false.into(), json!({}), json!([])].contains(&json[key]);
            ensure!(
                unused,
                "{}: `{key}` is not supported; merge this adapter into the model with PEFT",
                path.display()
            );
        }
        let shape = Shape::deserialize(&json)
            .with_context(|| format!("{} is not a LoRA configuration", path.display()))?;
        let path = folder.join(WEIGHTS);
        let stem = model.architecture.stem;
        let stored = read(&path, stem)?;
        let config = LoraConfig {
            rank: shape.r,
            // Rank-stabilised LoRA divides by the root of the rank instead.
            alpha: shape.lora_alpha
                * if shape.use_rslora == Some(true) { (shape.r.get() as f64).sqrt() } else { 1.0 },
            targets: Projection::ALL
                .into_iter()
                .filter(|&target| stored.contains_key(&name(stem, 0, target, 'A')))
                .collect(),
        };
        ensure!(
            !config.targets.is_empty(),
            "{} holds no LoRA weights for the first layer; check that it was made for this model",
            path.display()
        );
        let blank = Self::new(model, &config, 0)?;
        Ok(blank.with_tensors(blank.arrange(stored, &path)?))
    }

    /// Writes it into an existing folder. `model` is named as its base.
    pub fn save(&self, folder: &Path, model: &str) -> Result<()> {
        let LoraConfig { rank, alpha, targets } = &self.config;
        // By their last names alone, PEFT would also pick layers of a vision tower.
        let modules = Vec::from_iter(targets.iter().map(|target| target.module())).join("|");
        let pattern = format!(r"{}.layers.\d+.({modules})", self.stem).replace('.', r"\.");
        let config = json!({
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": model,
            "r": rank,
            "lora_alpha": if alpha.fract() == 0.0 { json!(*alpha as u64) } else { json!(alpha) },
            "lora_dropout": 0.0,
            "bias": "none",
            "target_modules": if self.stem == "model" { json!(targets) } else { json!(pattern) },
        });
        std::fs::write(folder.join(CONFIG), format!("{config:#}\n"))?;
        self.write_alike(&self.tensors, &folder.join(WEIGHTS))
    }

    /// Writes tensors that are shaped like its weights, under PEFT's names and in PEFT's layout.
    pub fn write_alike(&self, tensors: &[Tensor], path: &Path) -> Result<()> {
        let mut named = HashMap::new();
        for (name, tensor) in self.names().zip(tensors) {
            named.insert(name, tensor.to_device(&Device::Cpu)?.t()?.contiguous()?);
        }
        safetensors::save(&named, path)
            .map_err(|error| anyhow!("cannot write {}: {}", path.display(), first_line(&error)))
    }

    /// Reads what [`Self::write_alike`] wrote.
    pub fn read_alike(&self, path: &Path) -> Result<Vec<Tensor>> {
        self.arrange(read(path, self.stem)?, path)
    }

    fn arrange(&self, mut stored: HashMap<String, Tensor>, path: &Path) -> Result<Vec<Tensor>> {
        let misfit = |what: String| {
            anyhow!("{} {what}; check that it was made for this model", path.display())
        };
        let mut tensors = Vec::new();
        for (name, own) in self.names().zip(&self.tensors) {
            let tensor = stored.remove(&name).ok_or_else(|| misfit(format!("lacks `{name}`")))?;
            if tensor.dims() != own.t()?.dims() {
                return Err(misfit(format!(
                    "has `{name}` in the shape {:?}, not {:?}",
                    tensor.dims(),
                    own.t()?.dims()
                )));
            }
            tensors.push(tensor.to_dtype(DType::F32)?.t()?.contiguous()?.to_device(own.device())?);
        }
        if let Some(name) = stored.keys().min() {
            bail!(
                "{} holds `{name}`, which is no LoRA weight of a linear layer of this model; merge the adapter with PEFT",
                path.display()
            );
        }
        Ok(tensors)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let (targets, stem) = (&self.config.targets, self.stem);
        let layers = 0..self.tensors.len() / (2 * targets.len());
        layers.flat_map(move |layer| {
            targets
                .iter()
                .flat_map(move |&target| ['A', 'B'].map(|factor| name(stem, layer, target, factor)))
        })
    }
}

fn name(stem: &str, layer: usize, target: Projection, factor: char) -> String {
    format!("base_model.model.{}.lora_{factor}.weight", target.path(stem, layer))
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
