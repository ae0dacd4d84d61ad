//! Frozen weights, packed once in the order in which a matmul reads them.

use candle_core::{DType, Result, Tensor};
use half::bf16;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::bf16::{has_bf16, pair};
use super::tile::MAX_WIDTH;

const CACHE_LINE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    Float,
    /// Two weights that are exactly bf16: a column of the panel's first vector in the low half, and
    /// the same column of its second in the high half. Arithmetic stays in f32.
    Halves,
    /// Two values adjacent along the depth, rounded to bf16, for bf16 matmuls.
    Pair,
}

/// The right operand of a matmul, in panels that are two vectors wide and padded with zeros.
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
            return Ok(Self::build(arch, depth, columns, word(true), |column, out| {
                for (out, value) in out.iter_mut().zip(&values[column * depth..]) {
                    *out = u32::from(value.to_bits()) << 16;
                }
            }));
        }
        let values = flat.to_dtype(DType::F32)?.to_vec1::<f32>()?;
        let is_bf16 = values.iter().all(|value| value.to_bits() as u16 == 0);
        Ok(Self::build(arch, depth, columns, word(is_bf16), |column, out| {
            for (out, value) in out.iter_mut().zip(&values[column * depth..]) {
                *out = value.to_bits();
            }
        }))
    }

    pub fn transposed(&self) -> Self {
        Self::build(self.arch, self.columns, self.depth, self.word, |k, out| {
            for (panel, out) in out.chunks_mut(2 * self.lanes).enumerate() {
                let bits = self.row(panel, k);
                out.iter_mut().enumerate().for_each(|(place, out)| *out = bits(place));
            }
        })
    }

    pub fn select(&self, columns: &[u32]) -> Self {
        Self::build(self.arch, self.depth, columns.len(), self.word, |at, out| {
            let (column, width) = (columns[at] as usize, 2 * self.lanes);
            let (panel, place) = (column / width, column % width);
            out.iter_mut().enumerate().for_each(|(k, out)| *out = self.row(panel, k)(place));
        })
    }

    /// Maps a column of a panel to the f32 bits of its weight at depth `k`.
    #[inline(always)]
    fn row(&self, panel: usize, k: usize) -> impl Fn(usize) -> u32 {
        let (word, lanes) = (self.word, self.lanes);
        let (words, _) = self.panel(panel, if word == Word::Pair { k / 2 } else { k });
        let half = |word: u32, is_low| if is_low { word << 16 } else { word & 0xffff_0000 };
        move |place| match word {
            Word::Float => words[place],
            Word::Halves => half(words[place & (lanes - 1)], place < lanes),
            Word::Pair => half(words[place], k.is_multiple_of(2)),
        }
    }

    /// A panel's words from depth step `from` on, and the number of words per step.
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

    /// `read` writes the weights of a column, as f32 bits.
    fn build(
        arch: Arch,
        depth: usize,
        columns: usize,
        word: Word,
        read: impl Fn(usize, &mut [u32]) + Sync,
    ) -> Self {
        let lanes = lanes(arch);
        assert!(word != Word::Pair || (has_bf16() && 2 * lanes == MAX_WIDTH));
        let mut packed = Self { depth, columns, arch, word, lanes, words: Vec::new(), start: 0 };
        let (steps, step) = (packed.steps(), packed.words_per_step());
        let length = columns.div_ceil(2 * lanes) * steps * step;
        packed.words = vec![0; length + CACHE_LINE / size_of::<u32>()];
        packed.start = packed.words.as_ptr().align_offset(CACHE_LINE);
        let panels = packed.words[packed.start..][..length].par_chunks_mut(steps * step);
        let scratch = || vec![0; depth.next_multiple_of(2)];
        panels.enumerate().for_each_init(scratch, |bits, (index, panel)| {
            for (place, column) in (0..2 * lanes).zip(index * 2 * lanes..columns) {
                read(column, &mut bits[..depth]);
                let first = if word == Word::Halves { place % lanes } else { place };
                let words = panel.chunks_exact_mut(step).map(|words| &mut words[first]);
                match word {
                    Word::Pair => words.zip(bits.as_chunks().0).for_each(|(out, &[a, b])| {
                        *out = pair(f32::from_bits(a), f32::from_bits(b));
                    }),
                    Word::Halves if place < lanes => {
                        words.zip(&*bits).for_each(|(out, bits)| *out = bits >> 16);
                    }
                    _ => words.zip(&*bits).for_each(|(out, bits)| *out |= bits),
                }
            }
        });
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
