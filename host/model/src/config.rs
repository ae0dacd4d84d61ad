//! The `[model]` and `[lora]` tables of a run file.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device};
use roundpen_chat::ImageSettings;
use roundpen_core::config::{Size, Time, word};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Projection;

/// Which model, and how it is run.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// A name on the Hugging Face hub, or a folder.
    pub name: String,
    /// A branch, tag or commit on the hub.
    pub revision: Option<String>,
    /// A PEFT adapter to start from.
    pub adapter: Option<PathBuf>,
    /// A Jinja file to use instead of the model's own template.
    pub chat_template: Option<PathBuf>,
    device: DeviceChoice,
    dtype: Precision,
    kernels: KernelChoice,
    /// What the sampler may spend on keys and values at once.
    pub(crate) kv_cache: Size,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(crate) template_variables: Map<String, Value>,
    /// How a vision model is shown images.
    #[serde(skip_serializing_if = "ImageSettings::is_empty")]
    pub images: ImageSettings,
    /// An OpenAI-compatible server to evaluate instead. `name` is then its name for the model.
    pub url: Option<String>,
    // As in an `[llm]` table.
    key_env: Option<String>,
    concurrency: Option<NonZeroUsize>,
    timeout: Option<Time>,
    retries: Option<u32>,
    body: Option<Map<String, Value>>,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            name: String::new(),
            revision: None,
            adapter: None,
            chat_template: None,
            device: DeviceChoice::Auto,
            dtype: Precision::Auto,
            kernels: KernelChoice::Auto,
            kv_cache: Size(4 << 30),
            template_variables: Map::new(),
            images: ImageSettings::default(),
            url: None,
            key_env: None,
            concurrency: None,
            timeout: None,
            retries: None,
            body: None,
        }
    }
}

/// Where and how the arithmetic is done.
#[derive(Clone)]
pub(crate) struct Placement {
    pub device: Device,
    pub dtype: DType,
    pub tuned: bool,
}

impl ModelConfig {
    pub(crate) fn placement(&self) -> Result<Placement> {
        let device = match self.device {
            DeviceChoice::Cpu => Device::Cpu,
            DeviceChoice::Auto => Device::cuda_if_available(0).unwrap_or_else(|error| {
                tracing::warn!("running on the CPU, since no GPU can be opened ({error})");
                Device::Cpu
            }),
            DeviceChoice::Cuda(index) => {
                ensure!(
                    cfg!(feature = "cuda"),
                    "`model.device` asks for a GPU, but this build has no CUDA; build with `--features cuda`"
                );
                Device::new_cuda(index).with_context(|| {
                    format!("`model.device`: cannot open cuda:{index}; check `nvidia-smi`")
                })?
            }
        };
        let dtype = match (self.dtype, device.is_cpu()) {
            (Precision::F32, _) | (Precision::Auto, true) => DType::F32,
            (Precision::Bf16, _) | (Precision::Auto, false) => DType::BF16,
        };
        Ok(Placement {
            tuned: device.is_cpu() && dtype == DType::F32 && self.kernels == KernelChoice::Auto,
            device,
            dtype,
        })
    }
}

#[derive(Clone, Copy, Debug)]
enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl<'de> Deserialize<'de> for DeviceChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        word(deserializer, "\"auto\", \"cpu\" or \"cuda:N\"", |text| match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:")?.parse().ok().map(Self::Cuda),
        })
    }
}

impl Serialize for DeviceChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => serializer.serialize_str("auto"),
            Self::Cpu => serializer.serialize_str("cpu"),
            Self::Cuda(index) => serializer.collect_str(&format_args!("cuda:{index}")),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Precision {
    Auto,
    F32,
    Bf16,
}

impl<'de> Deserialize<'de> for Precision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        word(deserializer, "\"auto\", \"f32\" or \"bf16\"", |text| match text {
            "auto" => Some(Self::Auto),
            "f32" | "fp32" | "float32" => Some(Self::F32),
            "bf16" | "bfloat16" => Some(Self::Bf16),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum KernelChoice {
    Auto,
    Portable,
}

impl<'de> Deserialize<'de> for KernelChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        word(deserializer, "\"auto\" or \"portable\"", |text| match text {
            "auto" => Some(Self::Auto),
            "portable" => Some(Self::Portable),
            _ => None,
        })
    }
}

/// The shape of the adapter that is trained.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoraConfig {
    /// The rank of each update.
    pub rank: NonZeroUsize,
    /// The update is scaled by `alpha / rank`.
    pub alpha: f64,
    /// The linear layers that get one.
    pub targets: Vec<Projection>,
}

impl Default for LoraConfig {
    fn default() -> Self {
        Self {
            rank: const { NonZeroUsize::new(16).unwrap() },
            alpha: 32.0,
            targets: Projection::ALL.into(),
        }
    }
}
