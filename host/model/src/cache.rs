//! The sampler's keys and values. They outlive a reply, and their memory grows as it is needed.

mod prefixes;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};

pub(crate) use prefixes::Lease;
use prefixes::Prefixes;

use crate::Decoder;

/// While the adapter is updated, the base model keeps one part in so many of the budget.
const RESTING_PARTS: usize = 8;

pub(crate) struct Cache {
    pub prefixes: Prefixes,
    /// The keys and values of each layer, with a row for each slot. Empty while no slot is used.
    pub layers: Vec<[Tensor; 2]>,
}

impl Cache {
    pub fn new(decoder: &Decoder, bytes: usize) -> Self {
        let slot = 2 * decoder.layers.len() * width(decoder);
        let budget = bytes / (slot * decoder.placement.dtype.size_in_bytes());
        Self { prefixes: Prefixes::new(budget), layers: Vec::new() }
    }

    pub fn clear(&mut self) {
        *self = Self { prefixes: Prefixes::new(self.prefixes.budget()), layers: Vec::new() };
    }

    /// Makes a row for every slot. One tensor is copied at a time, so growing takes little more.
    pub fn grow(&mut self, decoder: &Decoder) -> Result<()> {
        let needed = self.prefixes.extent();
        if needed <= self.rows() {
            return Ok(());
        }
        let shape = ((2 * needed).min(self.prefixes.budget()).max(needed), width(decoder));
        let empty = || Tensor::zeros(shape, decoder.placement.dtype, &decoder.placement.device);
        for tensor in self.layers.iter_mut().flatten() {
            let larger = empty()?;
            larger.slice_set(tensor, 0, 0)?;
            *tensor = larger;
        }
        while self.layers.len() < decoder.layers.len() {
            self.layers.push([empty()?, empty()?]);
        }
        Ok(())
    }

    /// Frees all but what the base model has used last. No slot may be leased.
    pub fn shrink(&mut self, decoder: &Decoder) -> Result<()> {
        let kept = self.prefixes.keep_base(self.prefixes.budget() / RESTING_PARTS);
        if kept.is_empty() {
            self.layers.clear();
        } else if kept.len() < self.rows() {
            let kept = decoder.indices(kept)?;
            for tensor in self.layers.iter_mut().flatten() {
                *tensor = tensor.index_select(&kept, 0)?;
            }
        }
        Ok(())
    }

    fn rows(&self) -> usize {
        self.layers.first().map_or(0, |[keys, _]| keys.dims()[0])
    }
}

fn width(decoder: &Decoder) -> usize {
    decoder.architecture.heads.key_value * decoder.architecture.heads.width
}
