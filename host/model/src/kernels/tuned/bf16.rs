//! bf16 matmuls with f32 accumulation, for AVX-512 BF16, which multiplies two values that are
//! adjacent along K in one instruction. Each word of both operands holds such a pair.

use half::bf16;
use rayon::prelude::*;

use super::VALUES_PER_TASK;
use super::math::vectorised;
use super::matrix::Matrix;

pub(crate) fn has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V4::is_available() && is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Both values, rounded, with the first in the low half.
#[inline(always)]
pub(super) fn pair(first: f32, second: f32) -> u32 {
    let half = |value: f32| u32::from(bf16::from_f32(value).to_bits());
    half(first) | (half(second) << 16)
}

/// Packs the left operand's rows into pairs. The f32 type only carries the bits.
pub(super) fn of_rows(left: Matrix<'_>) -> Vec<f32> {
    assert_eq!(left.column_stride, 1, "activations are contiguous");
    let width = left.columns.div_ceil(2);
    let mut words = vec![0.0; left.rows * width];
    let rows = words.par_chunks_mut(width).enumerate();
    rows.with_min_len(VALUES_PER_TASK.div_ceil(width)).for_each(|(row, words)| {
        let (twos, odd) = left.values[row * left.row_stride..][..left.columns].as_chunks();
        vectorised!({
            for (word, &[first, second]) in words.iter_mut().zip(twos) {
                *word = f32::from_bits(pair(first, second));
            }
        });
        if let [last] = odd {
            words[width - 1] = f32::from_bits(pair(*last, 0.0));
        }
    });
    words
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::{__m512, _mm512_dpbf16_ps};
    use std::mem::transmute_copy;

    use pulp::Simd;
    use pulp::x86::V4;

    use crate::kernels::tuned::tile::{MAX_WIDTH, Panel, Strip, prefetch};

    /// `ahead` is the offset of the next panel in words, for prefetching.
    ///
    /// # Safety
    /// As for `Strip::add`, and `has_bf16` must hold.
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512bf16")]
    pub(in crate::kernels::tuned) unsafe fn add(strip: Strip, start: *const u32, ahead: usize) {
        // SAFETY: the caller vouches for both.
        unsafe { strip.add(V4::new_unchecked(), Pairs { start, ahead }) }
    }

    /// Only `add` constructs this, so its vectors are always AVX-512.
    #[derive(Clone, Copy)]
    struct Pairs {
        start: *const u32,
        ahead: usize,
    }

    impl Panel<2> for Pairs {
        #[inline(always)]
        unsafe fn load<S: Simd>(self, _: S, k: usize) -> [S::f32s; 2] {
            let at = self.start.wrapping_add(k * MAX_WIDTH);
            prefetch(at.wrapping_add(self.ahead));
            prefetch(at.wrapping_add(self.ahead + MAX_WIDTH / 2));
            // SAFETY: the caller vouches for step `k`.
            unsafe { at.cast::<[S::f32s; 2]>().read_unaligned() }
        }

        #[inline(always)]
        fn mul_add<S: Simd>(_: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
            const { assert!(size_of::<S::f32s>() == size_of::<__m512>()) };
            // SAFETY: the vectors are of one size, and the caller of `add` vouches for the instruction.
            unsafe {
                let (left, right) = (transmute_copy(&left), transmute_copy(&right));
                transmute_copy(&_mm512_dpbf16_ps(transmute_copy(&sum), left, right))
            }
        }
    }
}
