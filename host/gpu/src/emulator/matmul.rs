//! Emulates cuBLASLt: bf16 operands, f32 accumulation, and one rounding at the end.

use std::ops::Range;

use candle_core::DType;
use half::bf16;
use rayon::prelude::*;

use crate::{Matmul, Matrix};

/// Columns of the right operand that one task converts and multiplies.
const PANEL: usize = 128;

/// `product` must have passed `Matmul::check`, and its operands must be on the CPU.
pub(super) fn run(product: &Matmul) {
    let Matmul { out, factors: [left, right], transposed, scale, addend, bias, .. } = product;
    let ((rows, columns), depth) = (out.shape(), product.depth());
    let left = F32Copy::read(left, 0..rows, 0..depth, transposed[0]);
    (0..columns.div_ceil(PANEL)).into_par_iter().for_each(|panel| {
        let own = panel * PANEL..columns.min((panel + 1) * PANEL);
        let width = own.len();
        let right = F32Copy::read(right, 0..depth, own.clone(), transposed[1]);
        let mut sums = match addend {
            Some(addend) => F32Copy::read(addend, 0..rows, own.clone(), false).values,
            None => vec![0.0; rows * width],
        };
        if let Some(bias) = bias {
            let bias = F32Copy::read(bias, 0..1, own.clone(), false).values;
            sums.iter_mut().zip(bias.iter().cycle()).for_each(|(sum, bias)| *sum += bias);
        }
        // SAFETY: the three buffers have these shapes and strides.
        unsafe {
            let (to, a, b) = (sums.as_mut_ptr(), left.values.as_ptr(), right.values.as_ptr());
            let ([a_rows, a_columns], [b_rows, b_columns]) = (left.strides, right.strides);
            #[rustfmt::skip]
            gemm::gemm(
                rows, width, depth,
                to, 1, width as isize, true,
                a, a_columns, a_rows,
                b, b_columns, b_rows,
                1.0, *scale, false, false, false, gemm::Parallelism::None,
            );
        }
        for (row, sums) in sums.chunks(width).enumerate() {
            let first = row * out.stride + own.start;
            // SAFETY: the columns are within `out`, and are no other task's. A factor that shares
            // its rows has other columns.
            unsafe {
                match out.dtype() {
                    DType::F32 => elements::<f32>(out, first, width).copy_from_slice(sums),
                    _ => (elements(out, first, width).iter_mut().zip(sums))
                        .for_each(|(to, &sum)| *to = bf16::from_f32(sum)),
                }
            }
        }
    });
}

/// A copy in f32, with the strides of its rows and columns.
struct F32Copy {
    values: Vec<f32>,
    strides: [isize; 2],
}

impl F32Copy {
    /// The ranges are of the transpose, if `is_transposed`.
    fn read(from: &Matrix, rows: Range<usize>, columns: Range<usize>, is_transposed: bool) -> Self {
        let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
        let (mut values, width) = (Vec::with_capacity(rows.len() * columns.len()), columns.len());
        for first in rows.map(|row| row * from.stride + columns.start) {
            let start = from.address as usize + first * from.dtype().size_in_bytes();
            // SAFETY: the ranges are within the matrix.
            unsafe {
                match from.dtype() {
                    DType::F32 => {
                        values.extend(std::slice::from_raw_parts(start as *const f32, width))
                    }
                    _ => {
                        let halves = std::slice::from_raw_parts(start as *const u16, width).iter();
                        values.extend(halves.map(|&bits| f32::from_bits(u32::from(bits) << 16)));
                    }
                }
            }
        }
        Self {
            values,
            strides: if is_transposed { [1, width as isize] } else { [width as isize, 1] },
        }
    }
}

/// # Safety
/// The elements must be within the matrix, have its type, and be used by nothing else.
unsafe fn elements<'a, T>(of: &Matrix, first: usize, count: usize) -> &'a mut [T] {
    // SAFETY: the caller vouches for it.
    unsafe { std::slice::from_raw_parts_mut((of.address as *mut T).add(first), count) }
}
