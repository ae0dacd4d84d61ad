//! Frozen weights, laid out once in the order in which a product reads them.

use candle_core::{DType, Result, Tensor};
use half::bf16;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

const CACHE_LINE: usize = 64;

/// The right factor of a product, in panels that are two vectors wide and padded with zeros.
///
/// Where every weight is exactly a bf16, two share a word: a column of the panel's first vector in
/// the low half, and the same column of its second in the high half. Arithmetic stays in f32.
pub(super) struct Packed {
    pub depth: usize,
    pub columns: usize,
    pub arch: Arch,
    pub halved: bool,
    lanes: usize,
    words: Vec<u32>,
    /// Where the aligned part of `words` begins.
    start: usize,
}

impl Packed {
    /// Packs the transpose of an `[out, in]` weight.
    pub fn from_weight(weight: &Tensor, arch: Arch) -> Result<Self> {
        let (columns, depth) = weight.dims2()?;
        let flat = weight.flatten_all()?;
        if weight.dtype() == DType::BF16 {
            let values = flat.to_vec1::<bf16>()?;
            return Ok(Self::build(arch, depth, columns, true, |k, column| {
                u32::from(values[column * depth + k].to_bits()) << 16
            }));
        }
        let values = flat.to_dtype(DType::F32)?.to_vec1::<f32>()?;
        let halved = values.iter().all(|value| value.to_bits() as u16 == 0);
        Ok(Self::build(arch, depth, columns, halved, |k, column| {
            values[column * depth + k].to_bits()
        }))
    }

    pub fn transposed(&self) -> Self {
        Self::build(self.arch, self.columns, self.depth, self.halved, |column, k| {
            self.bits(k, column)
        })
    }

    pub fn select(&self, columns: &[u32]) -> Self {
        Self::build(self.arch, self.depth, columns.len(), self.halved, |k, place| {
            self.bits(k, columns[place] as usize)
        })
    }

    /// One weight, as an f32.
    #[inline]
    fn bits(&self, k: usize, column: usize) -> u32 {
        let (panel, place) = (column >> (self.lanes.ilog2() + 1), column & (2 * self.lanes - 1));
        let at = self.start + (panel * self.depth + k) * self.words_per_step();
        match (self.halved, place < self.lanes) {
            (false, _) => self.words[at + place],
            (true, true) => self.words[at + place] << 16,
            (true, false) => self.words[at + place - self.lanes] & 0xffff_0000,
        }
    }

    /// A panel from `k` on, and how many words one step along the depth takes.
    pub fn panel(&self, index: usize, k: usize) -> (&[u32], usize) {
        let step = self.words_per_step();
        (
            &self.words[self.start + (index * self.depth + k) * step..][..(self.depth - k) * step],
            step,
        )
    }

    fn words_per_step(&self) -> usize {
        if self.halved { self.lanes } else { 2 * self.lanes }
    }

    fn build(
        arch: Arch,
        depth: usize,
        columns: usize,
        halved: bool,
        bits: impl Fn(usize, usize) -> u32 + Sync,
    ) -> Self {
        let lanes = lanes(arch);
        let mut packed = Self { depth, columns, arch, halved, lanes, words: Vec::new(), start: 0 };
        let step = packed.words_per_step();
        let length = columns.div_ceil(2 * lanes) * depth * step;
        packed.words = vec![0; length + CACHE_LINE / size_of::<u32>()];
        packed.start = packed.words.as_ptr().align_offset(CACHE_LINE);
        let bits = |k, column| if column < columns { bits(k, column) } else { 0 };
        packed.words[packed.start..][..length].par_chunks_mut(depth * step).enumerate().for_each(
            |(index, panel)| {
                for (k, words) in panel.chunks_exact_mut(step).enumerate() {
                    for (word, column) in words.iter_mut().zip(index * 2 * lanes..) {
                        *word = if halved {
                            bits(k, column) >> 16 | bits(k, column + lanes)
                        } else {
                            bits(k, column)
                        };
                    }
                }
            },
        );
        packed
    }
}

/// How many f32 a vector holds.
pub(super) fn lanes(arch: Arch) -> usize {
    struct Lanes;

    impl WithSimd for Lanes {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }

    arch.dispatch(Lanes)
}
