//! The sampler's keys and values. They outlive a reply.

mod prefixes;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};

pub(crate) use prefixes::Lease;
use prefixes::Prefixes;

use crate::Decoder;
use crate::config::Placement;

/// While the adapter is updated, the base model keeps one part in so many of the budget.
const RESTING_PARTS: usize = 8;

pub(crate) struct Cache {
    pub prefixes: Prefixes,
    /// The keys and values of each layer, with a row for each slot. Empty while no slot is used.
    pub layers: Vec<[Tensor; 2]>,
}

impl Cache {
    pub fn new(decoder: &Decoder, bytes: usize) -> Self {
        let slot = 2 * decoder.architecture.layers * width(decoder);
        let budget = bytes / (slot * decoder.placement.dtype.size_in_bytes());
        Self { prefixes: Prefixes::new(budget), layers: Vec::new() }
    }

    pub fn clear(&mut self) {
        *self = Self { prefixes: Prefixes::new(self.prefixes.budget()), layers: Vec::new() };
    }

    /// Makes a row for every slot. A GPU takes its whole budget at once, and so never copies to
    /// grow. The CPU, whose memory other programs share, doubles it one tensor at a time.
    pub fn grow(&mut self, decoder: &Decoder) -> Result<()> {
        let needed = self.prefixes.extent();
        if needed <= self.rows() {
            return Ok(());
        }
        let Placement { device, dtype, .. } = &decoder.placement;
        let wanted = if device.is_cpu() { 2 * needed } else { usize::MAX };
        let shape = (wanted.min(self.prefixes.budget()).max(needed), width(decoder));
        let empty = || Tensor::zeros(shape, *dtype, device);
        for tensor in self.layers.iter_mut().flatten() {
            let larger = empty()?;
            larger.slice_set(tensor, 0, 0)?;
            *tensor = larger;
        }
        while self.layers.len() < decoder.architecture.layers {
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
