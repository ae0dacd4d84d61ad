//! LoRA: a low-rank update beside each chosen linear layer.

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use rand::RngExt;
use roundpen_core::seed;
use serde::{Deserialize, Serialize};

use crate::{LoraConfig, ModelFiles};

/// A linear layer of a decoder layer, by its name in transformers.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Projection {
    #[serde(rename = "q_proj")]
    Query,
    #[serde(rename = "k_proj")]
    Key,
    #[serde(rename = "v_proj")]
    Value,
    #[serde(rename = "o_proj")]
    Output,
    #[serde(rename = "gate_proj")]
    Gate,
    #[serde(rename = "up_proj")]
    Up,
    #[serde(rename = "down_proj")]
    Down,
}

impl Projection {
    pub(crate) const ALL: [Self; 7] =
        [Self::Query, Self::Key, Self::Value, Self::Output, Self::Gate, Self::Up, Self::Down];

    /// Its name in a checkpoint whose decoder is called `stem`, without `.weight`.
    pub(crate) fn path(self, stem: &str, layer: usize) -> String {
        format!("{stem}.layers.{layer}.{}", self.module())
    }

    /// Its name within a layer.
    pub(crate) fn module(self) -> &'static str {
        match self {
            Self::Query => "self_attn.q_proj",
            Self::Key => "self_attn.k_proj",
            Self::Value => "self_attn.v_proj",
            Self::Output => "self_attn.o_proj",
            Self::Gate => "mlp.gate_proj",
            Self::Up => "mlp.up_proj",
            Self::Down => "mlp.down_proj",
        }
    }
}

/// The trained weights. Clones share them, and an update makes new tensors.
#[derive(Clone)]
pub struct Adapter {
    /// With its targets sorted.
    pub(crate) config: LoraConfig,
    /// What transformers calls the decoder.
    pub(crate) stem: &'static str,
    /// In f32. For each layer and target, the `[in, rank]` factor and then the `[rank, out]` one.
    pub(crate) tensors: Vec<Tensor>,
}

impl Adapter {
    /// An adapter that changes nothing yet. It starts as PEFT's does: one factor uniform, one zero.
    pub fn new(model: &ModelFiles, config: &LoraConfig, seed: u64) -> Result<Self> {
        let mut config = config.clone();
        config.targets.sort_unstable();
        config.targets.dedup();
        let (architecture, rank, device) =
            (&model.architecture, config.rank.get(), &model.placement.device);
        ensure!(
            !config.targets.is_empty(),
            "`lora.targets` is empty, so nothing would be trained; name a layer, such as \"q_proj\""
        );
        ensure!(config.alpha.is_finite() && config.alpha > 0.0, "`lora.alpha` must be above 0");
        ensure!(
            rank <= architecture.hidden,
            "`lora.rank` is {rank}, above the model's width of {}; lower it",
            architecture.hidden
        );
        let mut tensors = Vec::new();
        for layer in 0..architecture.layers {
            for &target in &config.targets {
                let (inputs, outputs) = architecture.widths(target);
                let mut random =
                    seed::generator(seed::derive(seed, "lora", &[layer as u64, target as u64]));
                let bound = (inputs as f32).sqrt().recip();
                let values =
                    (0..inputs * rank).map(|_| (2.0 * random.random::<f32>() - 1.0) * bound);
                tensors.push(Tensor::from_vec(values.collect(), (inputs, rank), device)?);
                tensors.push(Tensor::zeros((rank, outputs), DType::F32, device)?);
            }
        }
        Ok(Self { config, stem: architecture.stem, tensors })
    }

    /// Its shape.
    pub fn config(&self) -> &LoraConfig {
        &self.config
    }

    /// Its weights. Gradients come in the same order and shapes.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// An adapter of the same shape with other weights.
    pub fn with_tensors(&self, tensors: Vec<Tensor>) -> Self {
        assert_eq!(tensors.len(), self.tensors.len());
        Self { config: self.config.clone(), stem: self.stem, tensors }
    }

    pub(crate) fn scale(&self) -> f64 {
        self.config.alpha / self.config.rank.get() as f64
    }

    /// Where the first factor of a linear layer is in `tensors`, if it has any.
    pub(crate) fn index(&self, layer: usize, projection: Projection) -> Option<usize> {
        let targets = &self.config.targets;
        targets
            .iter()
            .position(|&target| target == projection)
            .map(|place| 2 * (layer * targets.len() + place))
    }
}
