//! The sampler's KV cache, with prefix caching across replies.

mod prefixes;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};
use roundpen_core::config::{OrAuto, Size};

pub(crate) use prefixes::Lease;
use prefixes::PrefixTree;

use crate::Decoder;
use crate::kernels::DecodeGraphs;
use crate::placement::Placement;

/// During an update, the base model's entries keep at most the budget divided by this.
const SHRINK_DIVISOR: usize = 8;

pub(crate) struct KvCache {
    pub prefixes: PrefixTree,
    /// The tensors of each layer, with a row for each slot. Empty while no slot is used.
    pub layers: Vec<Vec<Tensor>>,
    /// The graphs hold those tensors' addresses, so they are dropped whenever the tensors move.
    pub graphs: Option<DecodeGraphs>,
    /// `model.kv_cache`.
    setting: OrAuto<Size>,
}

impl KvCache {
    pub fn new(decoder: &Decoder, setting: OrAuto<Size>) -> Self {
        let prefixes = PrefixTree::new(decoder.cache_slots(setting));
        Self { prefixes, layers: Vec::new(), graphs: decoder.kernels.decode_graphs(), setting }
    }

    pub fn clear(&mut self) {
        self.drop_graphs();
        (self.prefixes, self.layers) = (PrefixTree::new(self.prefixes.budget()), Vec::new());
    }

    /// Grows to a row for every slot, doubling one tensor at a time. On a GPU it also allocates all
    /// that the running replies may need, so that the CUDA graphs stay valid.
    pub fn grow(&mut self, decoder: &Decoder) -> Result<()> {
        let needed = self.prefixes.extent();
        if needed <= self.rows() {
            return Ok(());
        }
        self.drop_graphs();
        let Placement { device, dtype, .. } = &decoder.placement;
        let wanted = (2 * needed).max(if device.is_cpu() { 0 } else { self.prefixes.reserved() });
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

    /// Evicts all but the base model's most recent entries, and recomputes the budget, since the
    /// parameters have changed. No slot may be leased.
    pub fn shrink(&mut self, decoder: &Decoder) -> Result<()> {
        self.drop_graphs();
        let kept = self.prefixes.keep_base(self.prefixes.budget() / SHRINK_DIVISOR);
        if kept.is_empty() {
            self.layers.clear();
        } else if kept.len() < self.rows() {
            let kept = decoder.indices(kept)?;
            for tensor in self.layers.iter_mut().flatten() {
                *tensor = tensor.index_select(&kept, 0)?;
            }
        }
        self.prefixes.set_budget(decoder.cache_slots(self.setting));
        Ok(())
    }

    fn drop_graphs(&mut self) {
        self.graphs.iter_mut().for_each(DecodeGraphs::clear);
    }

    fn rows(&self) -> usize {
        self.layers.iter().flatten().next().map_or(0, |tensor| tensor.dims()[0])
    }
}
