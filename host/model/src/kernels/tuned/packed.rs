//! Frozen weights, laid out once in the order in which a product reads them.

use candle_core::{DType, Result, Tensor};
use half::bf16;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::pairs::{has_bf16, pair};
use super::tile::MAX_WIDTH;

const CACHE_LINE: usize = 64;

/// What a word holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    Float,
    /// Two weights that are exactly bf16: a column of the panel's first vector in the low half, and
    /// the same column of its second in the high half. Arithmetic stays in f32.
    Halves,
    /// Two neighbours along the depth, rounded to bf16, for products in that.
    Pair,
}

/// The right factor of a product, in panels that are two vectors wide and padded with zeros.
pub(super) struct Packed {
    pub depth: usize,
    pub columns: usize,
    pub arch: Arch,
    pub word: Word,
    lanes: usize,
    words: Vec<u32>,
    /// Where the aligned part of `words` begins.
    start: usize,
}

impl Packed {
    /// Packs the transpose of an `[out, in]` weight.
    pub fn from_weight(weight: &Tensor, arch: Arch, in_pairs: bool) -> Result<Self> {
        let (columns, depth) = weight.dims2()?;
        let flat = weight.flatten_all()?;
        let word = |is_bf16| match (in_pairs, is_bf16) {
            (true, _) => Word::Pair,
            (false, true) => Word::Halves,
            (false, false) => Word::Float,
        };
        if weight.dtype() == DType::BF16 {
            let values = flat.to_vec1::<bf16>()?;
            return Ok(Self::build(arch, depth, columns, word(true), |k, column| {
                u32::from(values[column * depth + k].to_bits()) << 16
            }));
        }
        let values = flat.to_dtype(DType::F32)?.to_vec1::<f32>()?;
        let is_bf16 = values.iter().all(|value| value.to_bits() as u16 == 0);
        Ok(Self::build(arch, depth, columns, word(is_bf16), |k, column| {
            values[column * depth + k].to_bits()
        }))
    }

    pub fn transposed(&self) -> Self {
        Self::build(self.arch, self.columns, self.depth, self.word, |column, k| {
            self.bits(k, column)
        })
    }

    pub fn select(&self, columns: &[u32]) -> Self {
        Self::build(self.arch, self.depth, columns.len(), self.word, |k, place| {
            self.bits(k, columns[place] as usize)
        })
    }

    /// One weight, as an f32.
    #[inline(always)]
    fn bits(&self, k: usize, column: usize) -> u32 {
        let (panel, place) = (column >> (self.lanes.ilog2() + 1), column & (2 * self.lanes - 1));
        let at = |step| self.start + (panel * self.steps() + step) * self.words_per_step();
        let (word, is_low) = match self.word {
            Word::Float => return self.words[at(k) + place],
            Word::Halves => (at(k) + (place & (self.lanes - 1)), place < self.lanes),
            Word::Pair => (at(k / 2) + place, k.is_multiple_of(2)),
        };
        if is_low { self.words[word] << 16 } else { self.words[word] & 0xffff_0000 }
    }

    /// A panel from a step along the depth on, and how many words a step takes.
    pub fn panel(&self, index: usize, from: usize) -> (&[u32], usize) {
        let (steps, step) = (self.steps(), self.words_per_step());
        (&self.words[self.start + (index * steps + from) * step..][..(steps - from) * step], step)
    }

    /// How many steps a product takes along the depth.
    pub fn steps(&self) -> usize {
        if self.word == Word::Pair { self.depth.div_ceil(2) } else { self.depth }
    }

    fn words_per_step(&self) -> usize {
        if self.word == Word::Halves { self.lanes } else { 2 * self.lanes }
    }

    fn build(
        arch: Arch,
        depth: usize,
        columns: usize,
        word: Word,
        bits: impl Fn(usize, usize) -> u32 + Sync,
    ) -> Self {
        let lanes = lanes(arch);
        assert!(word != Word::Pair || (has_bf16() && 2 * lanes == MAX_WIDTH));
        let mut packed = Self { depth, columns, arch, word, lanes, words: Vec::new(), start: 0 };
        let (steps, step) = (packed.steps(), packed.words_per_step());
        let length = columns.div_ceil(2 * lanes) * steps * step;
        packed.words = vec![0; length + CACHE_LINE / size_of::<u32>()];
        packed.start = packed.words.as_ptr().align_offset(CACHE_LINE);
        let bits = |k, column| if column < columns && k < depth { bits(k, column) } else { 0 };
        let value = |k, column| f32::from_bits(bits(k, column));
        packed.words[packed.start..][..length].par_chunks_mut(steps * step).enumerate().for_each(
            |(index, panel)| {
                for (k, words) in panel.chunks_exact_mut(step).enumerate() {
                    for (out, column) in words.iter_mut().zip(index * 2 * lanes..) {
                        *out = match word {
                            Word::Float => bits(k, column),
                            Word::Halves => bits(k, column) >> 16 | bits(k, column + lanes),
                            Word::Pair => pair(value(2 * k, column), value(2 * k + 1, column)),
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
