//! One set of the decoder's weights, as the kernels want them.

use anyhow::{Context, Result};
use candle_core::{DType, Tensor};

use crate::Projection;
use crate::architecture::Architecture;
use crate::config::Placement;
use crate::kernels::{Frozen, Kernels};
use crate::layer::Layer;

/// A weight, with the place of its gradient when all weights are trained.
pub(crate) struct Slot<T> {
    pub value: T,
    pub at: usize,
}

pub(crate) struct Linear {
    pub weight: Slot<Box<dyn Frozen>>,
    pub bias: Option<Slot<Tensor>>,
}

pub(crate) struct Body {
    pub embeddings: Slot<Tensor>,
    pub layers: Vec<Layer>,
    pub final_norm: Slot<Tensor>,
    /// If it is tied, it has the place of the embeddings.
    pub head: Slot<Box<dyn Frozen>>,
    /// What its checkpoint calls the decoder.
    pub stem: &'static str,
    /// The name and shape at each place.
    pub slots: Vec<(String, Vec<usize>)>,
}

/// Gives the tensor of a name and shape, if there is one.
type Source<'a> = &'a dyn Fn(&str, &[usize]) -> Result<Option<Tensor>>;

struct Builder<'a> {
    source: Source<'a>,
    placement: &'a Placement,
    slots: Vec<(String, Vec<usize>)>,
}

impl Builder<'_> {
    fn optional(&mut self, name: &str, shape: &[usize]) -> Result<Option<Slot<Tensor>>> {
        let Some(value) = (self.source)(name, shape)? else { return Ok(None) };
        self.slots.push((name.into(), shape.into()));
        Ok(Some(Slot { value, at: self.slots.len() - 1 }))
    }

    fn get(&mut self, name: &str, shape: &[usize]) -> Result<Slot<Tensor>> {
        self.optional(name, shape)?.with_context(|| {
            format!("the weights lack `{name}`; check that they belong to the config.json")
        })
    }

    fn place(&self, Slot { value, at }: Slot<Tensor>, dtype: DType) -> Result<Slot<Tensor>> {
        Ok(Slot { value: value.to_device(&self.placement.device)?.to_dtype(dtype)?, at })
    }

    fn norm(&mut self, path: &str, width: usize) -> Result<Slot<Tensor>> {
        let stored = self.get(&format!("{path}.weight"), &[width])?;
        self.place(stored, DType::F32)
    }
}

impl Body {
    /// `in_4_bits` is for the layers' linear weights. The embeddings and the head lose too much so.
    pub fn build(
        (architecture, placement, kernels): (&Architecture, &Placement, &dyn Kernels),
        stem: &'static str,
        in_4_bits: bool,
        source: Source<'_>,
    ) -> Result<Self> {
        let Architecture { hidden, vocabulary, .. } = *architecture;
        let mut from = Builder { source, placement, slots: Vec::new() };
        let mut layers = Vec::new();
        for index in 0..architecture.layers {
            let mut linears = Vec::new();
            for projection in Projection::ALL {
                let ((inputs, outputs), path) =
                    (architecture.widths(projection), projection.path(stem, index));
                let Slot { value, at } = from.get(&format!("{path}.weight"), &[outputs, inputs])?;
                let value = if in_4_bits {
                    kernels.freeze_in_4_bits(&value)
                } else {
                    kernels.freeze(&value)
                };
                let bias = from.optional(&format!("{path}.bias"), &[outputs])?;
                linears.push(Linear {
                    weight: Slot { value: value?, at },
                    bias: bias.map(|bias| from.place(bias, placement.dtype)).transpose()?,
                });
            }
            let mut norm = |name, width| from.norm(&format!("{stem}.layers.{index}.{name}"), width);
            let width = architecture.heads.width;
            layers.push(Layer {
                index,
                linears,
                attention_norm: norm("input_layernorm", hidden)?,
                mlp_norm: norm("post_attention_layernorm", hidden)?,
                head_norms: if architecture.head_norms {
                    Some([norm("self_attn.q_norm", width)?, norm("self_attn.k_norm", width)?])
                } else {
                    None
                },
            });
        }

        let mut embeddings =
            from.get(&format!("{stem}.embed_tokens.weight"), &[vocabulary, hidden])?;
        // Placed before freezing, so that a tied head shares this copy.
        if !placement.tuned {
            embeddings = from.place(embeddings, placement.dtype)?;
        }
        let Slot { value, at } = match architecture.tied_embeddings {
            true => Slot { value: embeddings.value.clone(), at: embeddings.at },
            false => from.get("lm_head.weight", &[vocabulary, hidden])?,
        };
        let head = Slot { value: kernels.freeze(&value)?, at };
        let final_norm = from.norm(&format!("{stem}.norm"), hidden)?;
        Ok(Self { embeddings, layers, final_norm, head, stem, slots: from.slots })
    }
}
