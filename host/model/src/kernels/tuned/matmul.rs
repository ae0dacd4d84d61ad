//! Cache-blocked, multithreaded matmul. "Depth" is the inner dimension, K.
//!
//! This is our own code because no crate is both batch-invariant and fast for the few rows of a
//! decode step.

#[cfg(test)]
mod tests;

use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::bf16;
use super::math::arch;
use super::matrix::Matrix;
use super::packed::{Packed, Word, lanes};
use super::q4::PackedQ4;
use super::tile::{Floats, Halves, Strip};
use crate::kernels::four_bit::Q4_BLOCK;

/// A block of the left operand of this size stays in L2.
const BLOCK_ROWS: usize = 96;
const BLOCK_DEPTH: usize = 1024;
/// A multiple of the tallest tile of each instruction set.
const WHOLE_TILES: usize = 12;
/// An unpacked operand's rows lie far apart, so fewer of them stay in L1.
const PLAIN_DEPTH: usize = 128;
/// Up to this depth, a matmul is bound by reading and writing its result.
const SHALLOW: usize = 32;
/// Multiply-adds below which another core is not worth waking.
const TASK_WORK: usize = 1 << 19;

/// The right operand of a matmul.
#[derive(Clone, Copy)]
pub(super) enum Factor<'a> {
    Plain(Matrix<'a>),
    Packed(&'a Packed),
    PackedQ4(&'a PackedQ4),
}

impl Factor<'_> {
    /// Its depth and columns, and the instructions that it is laid out for.
    pub fn shape(self) -> (usize, usize, Arch) {
        match self {
            Self::Plain(matrix) => (matrix.rows, matrix.columns, arch()),
            Self::Packed(packed) => (packed.steps(), packed.columns, packed.arch),
            Self::PackedQ4(q4) => (q4.depth, q4.columns, q4.arch),
        }
    }
}

/// `out += left · right` on this core. The rows of `out` start `stride` values apart.
pub(super) fn add(out: &mut [f32], stride: usize, left: Matrix<'_>, right: Matrix<'_>) {
    let product = Product::new(Out::Sum(out), stride, left, Factor::Plain(right));
    product.arch.dispatch(Part {
        product: &product,
        rows: 0..left.rows,
        panels: 0..product.panels,
    });
}

/// `out += left · right` on all cores. `out` is dense.
pub(super) fn add_in_parallel(out: &mut [f32], left: Matrix<'_>, right: Factor<'_>) {
    in_parallel(Out::Sum(out), left, right);
}

/// `left · right` on all cores, without zeroing the result first.
pub(super) fn product(left: Matrix<'_>, right: Factor<'_>) -> Vec<f32> {
    assert!(left.columns > 0, "a product needs a depth");
    let length = left.rows * right.shape().1;
    let mut values = Vec::with_capacity(length);
    in_parallel(Out::Fresh(&mut values.spare_capacity_mut()[..length]), left, right);
    // SAFETY: the first block of the depth has written every row of every panel.
    unsafe { values.set_len(length) };
    values
}

enum Out<'a> {
    Sum(&'a mut [f32]),
    Fresh(&'a mut [MaybeUninit<f32>]),
}

fn in_parallel(out: Out<'_>, left: Matrix<'_>, right: Factor<'_>) {
    let paired;
    let left = match right {
        Factor::Packed(packed) if packed.word == Word::Pair => {
            paired = bf16::of_rows(left);
            let steps = left.columns.div_ceil(2);
            Matrix::new(&paired, left.rows, steps, steps)
        }
        _ => left,
    };
    let copied;
    let right = match right {
        // Its panels are read again for each block of rows.
        Factor::Plain(matrix) if matrix.rows <= SHALLOW && matrix.column_stride != 1 => {
            copied = matrix.to_dense();
            Factor::Plain(Matrix::new(&copied, matrix.rows, matrix.columns, matrix.columns))
        }
        _ => right,
    };
    let product = Product::new(out, right.shape().1, left, right);
    let work = left.rows * left.columns * product.columns.max(lanes(product.arch));
    // Each task copies a narrow factor for itself.
    let for_each_core = if product.panels == 1 { 1 } else { 4 };
    let tasks = (work / TASK_WORK).clamp(1, for_each_core * rayon::current_num_threads());

    // Panels are divided first, since cores that share a panel each read it from memory.
    let by_rows = matches!(right, Factor::Plain(_)) && left.columns <= SHALLOW;
    let panel_step = product.panels.div_ceil(if by_rows { 1 } else { tasks }).max(1);
    let panel_parts = product.panels.div_ceil(panel_step);
    let row_parts = if panel_step > 1 && !by_rows { 1 } else { tasks / panel_parts.max(1) };
    let row_step = left.rows.div_ceil(row_parts).next_multiple_of(8).max(8);
    (0..panel_parts * left.rows.div_ceil(row_step)).into_par_iter().for_each(|task| {
        let (row, panel) = (task / panel_parts * row_step, task % panel_parts * panel_step);
        let rows = row..left.rows.min(row + row_step);
        let panels = panel..product.panels.min(panel + panel_step);
        product.arch.dispatch(Part { product: &product, rows, panels });
    });
}

/// A product whose shapes have been checked.
struct Product<'a> {
    out: *mut f32,
    is_fresh: bool,
    stride: usize,
    left: Matrix<'a>,
    right: Factor<'a>,
    columns: usize,
    panels: usize,
    arch: Arch,
}

// SAFETY: `out` is borrowed mutably for as long as the product lives, and its parts do not overlap.
unsafe impl Sync for Product<'_> {}

impl<'a> Product<'a> {
    fn new(out: Out<'a>, stride: usize, left: Matrix<'a>, right: Factor<'a>) -> Self {
        let (depth, columns, arch) = right.shape();
        assert!(
            left.columns == depth && (columns <= stride || left.rows == 0),
            "the factors do not fit"
        );
        let (length, out, is_fresh) = match out {
            Out::Sum(out) => (out.len(), out.as_mut_ptr(), false),
            Out::Fresh(out) => (out.len(), out.as_mut_ptr().cast(), true),
        };
        assert!(
            left.is_in_bounds() && (left.rows == 0 || (left.rows - 1) * stride + columns <= length)
        );
        assert!(!matches!(right, Factor::Plain(matrix) if !matrix.is_in_bounds()));
        Self {
            out,
            is_fresh,
            stride,
            left,
            right,
            columns,
            panels: columns.div_ceil(2 * lanes(arch)),
            arch,
        }
    }
}

struct Part<'a> {
    product: &'a Product<'a>,
    rows: Range<usize>,
    panels: Range<usize>,
}

impl WithSimd for Part<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Product { out, is_fresh, stride, left, right, columns, .. } = *self.product;
        let mut copied = Vec::new();
        let (blocks, block_depth) = match right {
            // A plain factor may need copying, so it is read once for all rows.
            Factor::Plain(_) if columns < 2 * S::F32_LANES => (1, BLOCK_DEPTH),
            Factor::Plain(matrix) if matrix.rows <= SHALLOW && matrix.column_stride == 1 => {
                (self.rows.len().div_ceil(8), SHALLOW)
            }
            Factor::Plain(_) => (1, PLAIN_DEPTH),
            _ => (self.rows.len().div_ceil(BLOCK_ROWS), BLOCK_DEPTH),
        };
        let unit = if matches!(right, Factor::Plain(_)) { 8 } else { WHOLE_TILES };
        let block_rows = self.rows.len().div_ceil(blocks.max(1)).next_multiple_of(unit).max(unit);
        for k in (0..left.columns).step_by(block_depth) {
            let depth = block_depth.min(left.columns - k);
            for row in self.rows.clone().step_by(block_rows) {
                for panel in self.panels.clone() {
                    let column = panel * 2 * S::F32_LANES;
                    let strip = Strip {
                        out: out.wrapping_add(row * stride + column),
                        out_stride: stride,
                        is_fresh: is_fresh && k == 0,
                        width: (2 * S::F32_LANES).min(columns - column),
                        left: left
                            .values
                            .as_ptr()
                            .wrapping_add(row * left.row_stride + k * left.column_stride),
                        row_stride: left.row_stride,
                        depth_stride: left.column_stride,
                        rows: block_rows.min(self.rows.end - row),
                        depth,
                    };
                    // SAFETY: `Product::new` checked the bounds of all three matrices, every panel
                    // is full-width or padded, and no other part has this strip. Weights are packed
                    // in pairs only where the processor can multiply those.
                    unsafe {
                        let floats = match right {
                            Factor::Packed(packed) => {
                                let (words, step) = packed.panel(panel, k);
                                let (start, ahead) = (words.as_ptr(), packed.steps() * step);
                                match packed.word {
                                    Word::Halves => {
                                        strip.add(simd, Halves { start, ahead });
                                        continue;
                                    }
                                    #[cfg(target_arch = "x86_64")]
                                    Word::Pair => {
                                        bf16::x86::add(strip, start, ahead);
                                        continue;
                                    }
                                    _ => Floats { start: start.cast(), stride: step },
                                }
                            }
                            Factor::PackedQ4(q4) => {
                                let stride = 2 * S::F32_LANES;
                                copied.resize(depth.next_multiple_of(Q4_BLOCK) * stride, 0.0);
                                q4.dequantize_panel(panel, k, S::F32_LANES, &mut copied);
                                Floats { start: copied.as_ptr(), stride }
                            }
                            Factor::Plain(matrix) => {
                                plain_panel(matrix, k, column, &strip, S::F32_LANES, &mut copied)
                            }
                        };
                        if strip.width > S::F32_LANES {
                            strip.add::<S, 2>(simd, floats)
                        } else {
                            strip.add::<S, 1>(simd, floats)
                        }
                    }
                }
            }
        }
    }
}

/// The strip's columns of `matrix` as whole vectors: in place if they are, else copied and padded.
#[inline(always)]
fn plain_panel(
    matrix: Matrix<'_>,
    k: usize,
    column: usize,
    strip: &Strip,
    lanes: usize,
    copied: &mut Vec<f32>,
) -> Floats {
    let values = &matrix.values[k * matrix.row_stride + column * matrix.column_stride..];
    let padded = strip.width.next_multiple_of(lanes);
    if matrix.column_stride == 1 && padded == strip.width {
        return Floats { start: values.as_ptr(), stride: matrix.row_stride };
    }
    copied.clear();
    copied.resize(strip.depth * padded, 0.0);
    for (step, copy) in copied.chunks_exact_mut(padded).enumerate() {
        for (place, value) in copy[..strip.width].iter_mut().enumerate() {
            *value = values[step * matrix.row_stride + place * matrix.column_stride];
        }
    }
    Floats { start: copied.as_ptr(), stride: padded }
}
