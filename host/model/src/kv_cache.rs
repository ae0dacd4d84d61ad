//! The sampler's KV cache. Its entries outlive a reply.

mod prefixes;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};

pub(crate) use prefixes::Lease;
use prefixes::PrefixTree;

use crate::Decoder;
use crate::placement::Placement;

/// While the adapter is updated, the base model keeps one part in so many of the budget.
const RESTING_PARTS: usize = 8;

pub(crate) struct KvCache {
    pub prefixes: PrefixTree,
    /// The tensors of each layer, with a row for each slot. Empty while no slot is used.
    pub layers: Vec<Vec<Tensor>>,
}

impl KvCache {
    pub fn new(decoder: &Decoder, bytes: usize) -> Self {
        let slot = decoder.architecture.cached_values() * decoder.placement.dtype.size_in_bytes();
        let budget = bytes / slot;
        Self { prefixes: PrefixTree::new(budget), layers: Vec::new() }
    }

    pub fn clear(&mut self) {
        *self = Self { prefixes: PrefixTree::new(self.prefixes.budget()), layers: Vec::new() };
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
        let rows = wanted.min(self.prefixes.budget()).max(needed);
        let empty = |width| Tensor::zeros((rows, width), *dtype, device);
        for tensor in self.layers.iter_mut().flatten() {
            let larger = empty(tensor.dim(1)?)?;
            larger.slice_set(tensor, 0, 0)?;
            *tensor = larger;
        }
        for spec in &decoder.architecture.layers[self.layers.len()..] {
            self.layers
                .push(spec.mixer.cache_widths().into_iter().map(empty).collect::<Result<_>>()?);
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
        self.layers.iter().flatten().next().map_or(0, |tensor| tensor.dims()[0])
    }
}
