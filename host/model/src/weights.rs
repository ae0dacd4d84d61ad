//! One set of the decoder's weights, prepared for the kernels.

use anyhow::{Context, Result};
use candle_core::{DType, Tensor};

use crate::architecture::{Architecture, module_path};
use crate::block::LinearSpec;
use crate::kernels::{Kernels, LinearWeight, LmHead};
use crate::layer::Layer;
use crate::linear::{Linear, Projection};
use crate::norm::Norm;
use crate::placement::Placement;

pub(crate) const LM_HEAD: &str = "lm_head.weight";

pub(crate) fn embeddings_name(stem: &str) -> String {
    format!("{stem}.embed_tokens.weight")
}

/// A weight, with the index of its gradient when all weights are trained.
pub(crate) struct Weight<T> {
    pub value: T,
    pub index: usize,
}

pub(crate) struct Weights {
    pub embeddings: Weight<Tensor>,
    pub layers: Vec<Layer>,
    pub final_norm: Norm,
    /// If it is tied, it has the index of the embeddings.
    pub lm_head: Weight<Box<dyn LmHead>>,
    /// The prefix of the decoder's tensor names in its checkpoint.
    pub stem: &'static str,
    /// The name and shape at each index.
    pub shapes: Vec<(String, Vec<usize>)>,
}

/// Looks up a tensor by name and shape.
type TensorSource<'a> = &'a dyn Fn(&str, &[usize]) -> Result<Option<Tensor>>;

/// Reads weights by their path below the stem, and numbers them.
pub(crate) struct Loader<'a> {
    source: TensorSource<'a>,
    architecture: &'a Architecture,
    placement: &'a Placement,
    kernels: &'a dyn Kernels,
    stem: &'static str,
    in_4_bits: bool,
    shapes: Vec<(String, Vec<usize>)>,
}

impl Loader<'_> {
    pub fn linear(&mut self, layer: usize, specs: &[LinearSpec]) -> Result<Linear> {
        let (mut projections, mut weights) = (Vec::new(), Vec::new());
        for &LinearSpec { module, inputs, outputs } in specs {
            let (stem, module) = (self.stem, module_path(layer, module));
            let weight = self.get(&format!("{stem}.{module}.weight"), &[outputs, inputs])?;
            let bias = self.optional(&format!("{stem}.{module}.bias"), &[outputs])?;
            let bias = bias.map(|bias| self.place(bias, self.placement.dtype)).transpose()?;
            let bias_index = bias.as_ref().map(|bias| bias.index);
            projections.push(Projection { module, weight_index: weight.index, bias_index });
            weights.push(LinearWeight { weight: weight.value, bias: bias.map(|bias| bias.value) });
        }
        Ok(Linear { projections, kernel: self.kernels.linear(weights, self.in_4_bits)? })
    }

    pub fn norm(&mut self, module: &str, width: usize) -> Result<Norm> {
        let stored = self.get(&format!("{}.{module}.weight", self.stem), &[width])?;
        Ok(Norm { weight: self.place(stored, DType::F32)?, eps: self.architecture.norm_eps })
    }

    fn optional(&mut self, name: &str, shape: &[usize]) -> Result<Option<Weight<Tensor>>> {
        let Some(value) = (self.source)(name, shape)? else { return Ok(None) };
        self.shapes.push((name.into(), shape.into()));
        Ok(Some(Weight { value, index: self.shapes.len() - 1 }))
    }

    fn get(&mut self, name: &str, shape: &[usize]) -> Result<Weight<Tensor>> {
        self.optional(name, shape)?.with_context(|| {
            format!("the weights lack `{name}`; check that they belong to the config.json")
        })
    }

    fn place(&self, weight: Weight<Tensor>, dtype: DType) -> Result<Weight<Tensor>> {
        Ok(Weight { value: self.placement.place(&weight.value, dtype)?, ..weight })
    }
}

impl Weights {
    /// `in_4_bits` spares the embeddings and the head, which would lose too much precision.
    pub fn load(
        (architecture, placement, kernels): (&Architecture, &Placement, &dyn Kernels),
        stem: &'static str,
        in_4_bits: bool,
        source: TensorSource<'_>,
    ) -> Result<Self> {
        let Architecture { hidden, vocabulary, .. } = *architecture;
        let shapes = Vec::new();
        let mut loader =
            Loader { source, architecture, placement, kernels, stem, in_4_bits, shapes };
        let layers = architecture.layers.iter().enumerate();
        let layers = layers.map(|(index, spec)| Layer::load(&mut loader, spec, index, hidden));
        let layers = layers.collect::<Result<_>>()?;

        let (name, shape) = (embeddings_name(stem), [vocabulary, hidden]);
        // Tied weights may be stored under either name.
        let stored = match loader.optional(&name, &shape)? {
            None if architecture.tied_embeddings => loader.optional(LM_HEAD, &shape)?,
            found => found,
        };
        let stored = stored.map_or_else(|| loader.get(&name, &shape), Ok)?;
        let embeddings = Weight { value: kernels.ops().place_table(&stored.value)?, ..stored };
        let head = match architecture.tied_embeddings {
            true => Weight { value: embeddings.value.clone(), index: embeddings.index },
            false => loader.get(LM_HEAD, &shape)?,
        };
        let lm_head = Weight { value: kernels.lm_head(&head.value)?, index: head.index };
        let final_norm = loader.norm("norm", hidden)?;
        Ok(Self { embeddings, layers, final_norm, lm_head, stem, shapes: loader.shapes })
    }
}
