//! An LRU cache of image features, keyed by digest, within a budget of bytes.

use std::collections::{BTreeMap, HashMap};

use candle_core::Tensor;

#[derive(Default)]
pub(super) struct FeatureCache {
    budget: usize,
    bytes: usize,
    /// Each with the time of its last use.
    entries: HashMap<String, (Vec<Tensor>, u64)>,
    by_use: BTreeMap<u64, String>,
    clock: u64,
}

impl FeatureCache {
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn get(&mut self, digest: &str) -> Option<Vec<Tensor>> {
        let (features, used) = self.entries.get_mut(digest)?;
        self.clock += 1;
        self.by_use.remove(&std::mem::replace(used, self.clock));
        self.by_use.insert(self.clock, digest.into());
        Some(features.clone())
    }

    /// Adds a new image. It is kept even if it exceeds the whole budget, since the rest of its
    /// group is about to ask for it.
    pub fn insert(&mut self, digest: String, features: Vec<Tensor>) {
        self.bytes += bytes(&features);
        while self.bytes > self.budget
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |(features, _)| bytes(&features));
        }
        self.clock += 1;
        self.by_use.insert(self.clock, digest.clone());
        self.entries.insert(digest, (features, self.clock));
    }
}

fn bytes(features: &[Tensor]) -> usize {
    features.iter().map(|tensor| tensor.elem_count() * tensor.dtype().size_in_bytes()).sum()
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device};

    use super::*;

    #[test]
    fn the_least_recently_used_make_room() {
        let of = |bytes| vec![Tensor::zeros(bytes, DType::U8, &Device::Cpu).unwrap()];
        let mut features = FeatureCache::new(30);
        (0..3).for_each(|image| features.insert(image.to_string(), of(10)));
        features.get("0").unwrap();
        features.insert("3".into(), of(10));
        let mut kept = |image| features.get(image).is_some();
        assert_eq!(["0", "1", "2", "3"].map(&mut kept), [true, false, true, true]);
        features.insert("4".into(), of(99));
        assert_eq!(Vec::from_iter(features.entries.into_keys()), ["4"]);
    }
}
