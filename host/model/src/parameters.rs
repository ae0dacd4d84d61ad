//! What training changes: LoRA's low-rank updates or, with LoRA off, every weight of the decoder.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use rand::RngExt;
use roundpen_core::seed;

use crate::body::Body;
use crate::{Decoder, LoraConfig, ModelFiles, Projection};

/// The trained weights, in f32. Clones share them, and an update makes new tensors.
#[derive(Clone)]
pub struct Parameters {
    /// With its targets sorted.
    pub(crate) config: LoraConfig,
    /// What transformers calls the decoder.
    pub(crate) stem: &'static str,
    /// As they are stored.
    pub(crate) names: Arc<[String]>,
    /// With LoRA, for each layer and target the `[in, rank]` factor and then the `[rank, out]` one.
    /// Without, in the order of a [`Body`]'s slots.
    pub(crate) tensors: Vec<Tensor>,
    /// Without LoRA, the tensors as the kernels want them.
    body: Arc<OnceLock<Body>>,
}

impl Parameters {
    /// An adapter that changes nothing yet. It starts as PEFT's does: one factor uniform, one zero.
    pub fn new_adapter(model: &ModelFiles, config: &LoraConfig, seed: u64) -> Result<Self> {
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
        let (stem, mut names, mut tensors) = (architecture.stem, Vec::new(), Vec::new());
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
                names.extend(['A', 'B'].map(|it| crate::peft::name(stem, layer, target, it)));
            }
        }
        Ok(Self { config, stem, names: names.into(), tensors, body: Arc::default() })
    }

    /// All weights of the decoder: those of the whole model in `folder`, or else its own.
    pub fn all_weights(
        model: &ModelFiles,
        decoder: &Decoder,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let (weights, slots) = (model.open_weights(folder)?, &decoder.base.slots);
        let load = |(name, shape): &(String, Vec<usize>)| -> Result<Tensor> {
            Ok(weights
                .get(name, shape)?
                .to_device(&model.placement.device)?
                .to_dtype(DType::F32)?)
        };
        Ok(Self {
            config: LoraConfig::off(),
            stem: decoder.base.stem,
            names: slots.iter().map(|(name, _)| name.clone()).collect(),
            tensors: slots.iter().map(load).collect::<Result<_>>()?,
            body: Arc::default(),
        })
    }

    /// Whether `folder` is the checkpoint of a run with LoRA off.
    pub fn is_whole_model(folder: &Path) -> bool {
        ["config.json", "state.json"].iter().all(|file| folder.join(file).is_file())
    }

    /// Its shape.
    pub fn config(&self) -> &LoraConfig {
        &self.config
    }

    /// Sets the one thing of its configuration that is no part of its shape.
    pub fn set_dropout(&mut self, dropout: f64) {
        self.config.dropout = if self.config.enabled { dropout } else { 0.0 };
    }

    /// Its weights. Gradients come in the same order and shapes.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// Its weights, to be replaced one by one, so that no second copy of all is ever needed.
    pub fn tensors_mut(&mut self) -> &mut [Tensor] {
        self.body = Arc::default();
        &mut self.tensors
    }

    /// Tensors that are shaped like its own, as one run of values in the host's memory.
    pub fn flatten(tensors: &[Tensor]) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(tensors.iter().map(Tensor::elem_count).sum());
        for tensor in tensors {
            values.extend(tensor.to_device(&Device::Cpu)?.flatten_all()?.to_vec1::<f32>()?);
        }
        Ok(values)
    }

    /// The reverse of [`Self::flatten`].
    pub fn unflatten(mut values: &[f32], tensors: &mut [Tensor]) -> Result<()> {
        let count: usize = tensors.iter().map(Tensor::elem_count).sum();
        ensure!(values.len() == count, "{} values do not fit {count} weights", values.len());
        for tensor in tensors {
            let (own, rest) = values.split_at(tensor.elem_count());
            (*tensor, values) = (Tensor::from_slice(own, tensor.shape(), tensor.device())?, rest);
        }
        Ok(())
    }

    /// The weights to run with these parameters.
    pub(crate) fn body<'a>(&'a self, decoder: &'a Decoder) -> Result<&'a Body> {
        if self.config.enabled {
            return Ok(&decoder.base);
        }
        if let Some(body) = self.body.get() {
            return Ok(body);
        }
        let find = |name: &str, _: &[usize]| Ok(self.find(name).map(|at| self.tensors[at].clone()));
        let body = Body::build(decoder.parts(), self.stem, false, &find)?;
        Ok(self.body.get_or_init(|| body))
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    pub(crate) fn scale(&self) -> f64 {
        self.config.alpha / self.config.rank.get() as f64
    }

    /// Where the first factor of a linear layer is in `tensors`, if it has any.
    pub(crate) fn index(&self, layer: usize, projection: Projection) -> Option<usize> {
        let targets = &self.config.targets;
        let place = targets.iter().position(|&target| target == projection);
        place.filter(|_| self.config.enabled).map(|place| 2 * (layer * targets.len() + place))
    }
}
