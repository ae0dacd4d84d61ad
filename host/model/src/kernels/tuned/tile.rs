//! The matmul micro-kernel: a few rows times one panel, held in registers.
//!
//! Each result is one chain of multiply-adds along the depth, so the size of a tile, of a block or
//! of a vector cannot change it.

use pulp::Simd;

/// The widest panel: two AVX-512 vectors.
pub(super) const MAX_WIDTH: usize = 32;
const MAX_ROWS: usize = 12;

/// `VECTORS` vectors of the right factor for each step along the depth.
pub(super) trait Panel<const VECTORS: usize>: Copy {
    /// # Safety
    /// The panel must have a step `k`.
    unsafe fn load<S: Simd>(self, simd: S, k: usize) -> [S::f32s; VECTORS];

    #[inline(always)]
    fn mul_add<S: Simd>(simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(left, right, sum)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Floats {
    pub start: *const f32,
    pub stride: usize,
}

impl<const VECTORS: usize> Panel<VECTORS> for Floats {
    #[inline(always)]
    unsafe fn load<S: Simd>(self, _: S, k: usize) -> [S::f32s; VECTORS] {
        // SAFETY: the caller vouches for step `k`.
        unsafe { self.start.add(k * self.stride).cast::<[S::f32s; VECTORS]>().read_unaligned() }
    }
}

/// Pairs of bf16, as `Packed` lays them out.
#[derive(Clone, Copy)]
pub(super) struct Halves {
    pub start: *const u32,
    /// The offset in words of the next panel, which is prefetched while this one is used.
    pub ahead: usize,
}

impl Panel<2> for Halves {
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, k: usize) -> [S::f32s; 2] {
        let at = self.start.wrapping_add(k * S::F32_LANES);
        prefetch(at.wrapping_add(self.ahead));
        // SAFETY: the caller vouches for step `k`.
        let pairs = unsafe { at.cast::<S::u32s>().read_unaligned() };
        [
            simd.transmute_f32s_u32s(simd.wrapping_dyn_shl_u32s(pairs, simd.splat_u32s(16))),
            simd.transmute_f32s_u32s(simd.and_u32s(pairs, simd.splat_u32s(0xffff_0000))),
        ]
    }
}

#[inline(always)]
pub(super) fn prefetch(_address: *const u32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// The rows of a product that one panel adds to.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub out: *mut f32,
    pub out_stride: usize,
    /// Whether `out` is uninitialised, and is treated as zeros.
    pub is_fresh: bool,
    /// The panel's columns, without padding.
    pub width: usize,
    pub left: *const f32,
    pub row_stride: usize,
    pub depth_stride: usize,
    pub rows: usize,
    pub depth: usize,
}

impl Strip {
    /// # Safety
    /// `left` must hold `rows` by `depth` values, the panel `depth` steps, and `out` must be `rows`
    /// by `width` values that nothing else uses meanwhile.
    #[inline(always)]
    pub unsafe fn add<S: Simd, const VECTORS: usize>(
        mut self,
        simd: S,
        panel: impl Panel<VECTORS>,
    ) {
        let has_32_registers = S::REGISTER_COUNT >= 32;
        while self.rows > 0 {
            // SAFETY: each tile has no more rows than are left.
            let done = unsafe {
                match self.rows {
                    12 | 18.. if has_32_registers => self.tile::<S, _, 12, VECTORS>(simd, panel),
                    8.. if has_32_registers => self.tile::<S, _, 8, VECTORS>(simd, panel),
                    6.. => self.tile::<S, _, 6, VECTORS>(simd, panel),
                    4.. => self.tile::<S, _, 4, VECTORS>(simd, panel),
                    3 => self.tile::<S, _, 3, VECTORS>(simd, panel),
                    2 => self.tile::<S, _, 2, VECTORS>(simd, panel),
                    _ => self.tile::<S, _, 1, VECTORS>(simd, panel),
                }
            };
            self.out = self.out.wrapping_add(done * self.out_stride);
            self.left = self.left.wrapping_add(done * self.row_stride);
            self.rows -= done;
        }
    }

    /// # Safety
    /// As for `add`, with at least `ROWS` rows.
    #[inline(always)]
    unsafe fn tile<S: Simd, P: Panel<VECTORS>, const ROWS: usize, const VECTORS: usize>(
        self,
        simd: S,
        panel: P,
    ) -> usize {
        const { assert!(VECTORS * S::F32_LANES <= MAX_WIDTH && ROWS <= MAX_ROWS) };
        let whole = self.width == VECTORS * S::F32_LANES;
        // Whole vectors would reach past a narrow edge, so that goes through a buffer.
        let mut edge = std::mem::MaybeUninit::<[f32; MAX_ROWS * MAX_WIDTH]>::uninit();
        let (out, stride) = if whole {
            (self.out, self.out_stride)
        } else {
            (edge.write([0.0; _]).as_mut_ptr(), MAX_WIDTH)
        };
        // SAFETY: all accesses stay within the rows, depth and width that the caller vouches for,
        // or within the buffer.
        unsafe {
            for row in 0..if whole || self.is_fresh { 0 } else { ROWS } {
                out.add(row * stride)
                    .copy_from_nonoverlapping(self.out.add(row * self.out_stride), self.width);
            }
            let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
            if !self.is_fresh {
                for (row, sums) in sums.iter_mut().enumerate() {
                    *sums = out.add(row * stride).cast::<[S::f32s; VECTORS]>().read_unaligned();
                }
            }
            for k in 0..self.depth {
                let right = panel.load(simd, k);
                for (row, sums) in sums.iter_mut().enumerate() {
                    let left = simd
                        .splat_f32s(*self.left.add(row * self.row_stride + k * self.depth_stride));
                    for (sum, &right) in sums.iter_mut().zip(&right) {
                        *sum = P::mul_add(simd, left, right, *sum);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                out.add(row * stride).cast::<[S::f32s; VECTORS]>().write_unaligned(sums);
            }
            for row in 0..if whole { 0 } else { ROWS } {
                self.out
                    .add(row * self.out_stride)
                    .copy_from_nonoverlapping(out.add(row * stride), self.width);
            }
        }
        ROWS
    }
}
