//! What training changes: LoRA's low-rank updates or, with LoRA off, every weight of the decoder.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};
use candle_core::{Device, Tensor};
use rand::RngExt;
use roundpen_core::config::suggest;
use roundpen_core::seed;

use crate::architecture::{Architecture, module_path};
use crate::kernels::Lora;
use crate::weights::Weights;
use crate::{Decoder, FlatTensors, LoraConfig, ModelFiles, peft};

/// The trained weights, in f32. Clones share them, and an update makes new ones.
#[derive(Clone)]
pub struct Parameters {
    /// Its targets are sorted in layer order.
    pub(crate) config: LoraConfig,
    /// The decoder's module path in transformers.
    pub(crate) stem: &'static str,
    /// The tensor names in a checkpoint.
    pub(crate) names: Arc<[String]>,
    /// With LoRA, for each adapter the `[in, rank]` factor and then the `[rank, out]` one.
    /// Without, in the order of [`Weights::shapes`].
    pub(crate) values: FlatTensors,
    /// By module path: the index of an adapter's first factor, and its [`Lora::id`].
    adapters: Arc<HashMap<String, (usize, [usize; 2])>>,
    /// With LoRA off, the values prepared for the kernels.
    weights: Arc<OnceLock<Weights>>,
}

impl Parameters {
    /// A new no-op adapter, initialised as in PEFT: A is uniform, and B is zero.
    pub fn new_adapter(model: &ModelFiles, config: &LoraConfig, seed: u64) -> Result<Self> {
        let architecture = &model.architecture;
        let config = LoraConfig { targets: known_targets(architecture, config)?, ..config.clone() };
        let (stem, rank) = (architecture.stem, config.rank.get());
        ensure!(config.alpha.is_finite() && config.alpha > 0.0, "`lora.alpha` must be above 0");
        ensure!(
            rank <= architecture.hidden,
            "`lora.rank` is {rank}, above the model's width of {}; lower it",
            architecture.hidden
        );
        let linears: Vec<_> = architecture.linears().filter(|(.., it)| config.adapts(it)).collect();
        let shapes = linears.iter().flat_map(|(.., it)| [(it.inputs, rank), (rank, it.outputs)]);
        let values = FlatTensors::zeros(shapes.map(Into::into).collect(), &model.placement.device)?;
        let (mut names, mut adapters) = (Vec::new(), HashMap::new());
        for (layer, place, linear) in linears {
            let mut random =
                seed::generator(seed::derive(seed, "lora", &[layer as u64, place as u64]));
            let bound = (linear.inputs as f32).sqrt().recip();
            let a = (0..linear.inputs * rank).map(|_| (2.0 * random.random::<f32>() - 1.0) * bound);
            let (index, module) = (names.len(), module_path(layer, linear.module));
            values
                .set(index, &Tensor::from_vec(a.collect(), (linear.inputs, rank), &Device::Cpu)?)?;
            names.extend(['A', 'B'].map(|factor| peft::name(stem, &module, factor)));
            adapters.insert(module, (index, [layer, place]));
        }
        let (names, adapters) = (names.into(), adapters.into());
        Ok(Self { config, stem, names, values, adapters, weights: Arc::default() })
    }

    /// All weights of the decoder: those of the whole model in `folder`, or else its own.
    pub fn all_weights(
        model: &ModelFiles,
        decoder: &Decoder,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let (stored, shapes) = (model.open_weights(folder)?, &decoder.base.shapes);
        let dims = shapes.iter().map(|(_, shape)| shape.clone().into());
        let values = FlatTensors::zeros(dims.collect(), &model.placement.device)?;
        for (index, (name, shape)) in shapes.iter().enumerate() {
            values.set(index, &stored.get(name, shape)?)?;
        }
        Ok(Self {
            config: LoraConfig::off(),
            stem: decoder.base.stem,
            names: shapes.iter().map(|(name, _)| name.clone()).collect(),
            values,
            adapters: Arc::default(),
            weights: Arc::default(),
        })
    }

    /// Whether `folder` is the checkpoint of a run with LoRA off.
    pub fn is_whole_model(folder: &Path) -> bool {
        ["config.json", "state.json"].iter().all(|file| folder.join(file).is_file())
    }

    /// Its LoRA configuration.
    pub fn config(&self) -> &LoraConfig {
        &self.config
    }

    /// Sets the dropout rate, the one setting that can change on an existing adapter.
    pub fn set_dropout(&mut self, dropout: f64) {
        self.config.dropout = if self.config.enabled { dropout } else { 0.0 };
    }

    /// Its weights. Gradients come in the same order and shapes.
    pub fn values(&self) -> &FlatTensors {
        &self.values
    }

    /// A copy with new values.
    pub fn with_values(&self, values: FlatTensors) -> Self {
        Self { values, weights: Arc::default(), ..self.clone() }
    }

    /// The weights to run with these parameters.
    pub(crate) fn weights<'a>(&'a self, decoder: &'a Decoder) -> Result<&'a Weights> {
        if self.config.enabled {
            return Ok(&decoder.base);
        }
        if let Some(weights) = self.weights.get() {
            return Ok(weights);
        }
        let views = self.values.views();
        let find = |name: &str, _: &[usize]| Ok(self.find(name).map(|at| views[at].clone()));
        let weights = Weights::load(decoder.parts(), self.stem, false, &find)?;
        Ok(self.weights.get_or_init(|| weights))
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    /// The adapter of the linear layer at this path, if it has one.
    pub(crate) fn lora(&self, module: &str) -> Option<Lora<'_>> {
        let (&(index, id), views) = (self.adapters.get(module)?, self.values.views());
        let scale = self.config.alpha / self.config.rank.get() as f64;
        let (a, b) = (&views[index], &views[index + 1]);
        Some(Lora { a, b, scale, index, id, dropout: None, rows: None })
    }
}

/// The targets of `config`, each once, in the order in which the model has them.
fn known_targets(architecture: &Architecture, config: &LoraConfig) -> Result<Vec<String>> {
    let mut known = Vec::new();
    for (.., linear) in architecture.linears() {
        if !known.contains(&linear.target()) {
            known.push(linear.target());
        }
    }
    if let Some(name) = config.targets.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("`lora.targets`: the model has no linear layer `{name}`; {}", suggest(name, known));
    }
    ensure!(
        !config.targets.is_empty(),
        "`lora.targets` is empty, so nothing would be trained; name a layer, such as \"q_proj\""
    );
    Ok(known.into_iter().map(String::from).filter(|it| config.targets.contains(it)).collect())
}
