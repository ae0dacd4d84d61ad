//! Frozen 4-bit weights, packed so that a matmul dequantises one panel at a time, in cache.

use candle_core::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use pulp::Arch;
use rayon::prelude::*;

use super::packed::lanes;
use super::tile::MAX_WIDTH;
use crate::kernels::four_bit::{FourBit, Q4_BLOCK};

/// Bytes per block: an f16 scale, an f16 minimum, and two weights in each further byte.
const BLOCK_BYTES: usize = 4 + Q4_BLOCK / 2;

/// The right operand of a matmul, in panels that are two vectors wide.
pub(super) struct PackedQ4 {
    pub depth: usize,
    pub columns: usize,
    pub arch: Arch,
    lanes: usize,
    /// For each panel, a row of bytes for each step along the depth: a column of its first vector
    /// in the low half, and the same column of its second in the high half.
    codes: Vec<u8>,
    /// For each panel and block along the depth, its columns' scales and then their minimums.
    scales: Vec<f16>,
}

impl PackedQ4 {
    pub fn new(weight: &FourBit, arch: Arch) -> Result<Self> {
        let ((columns, padded), lanes) = (weight.blocks.shape().dims2()?, lanes(arch));
        let (stored, blocks, panels) =
            (weight.blocks.data()?, padded / Q4_BLOCK, columns.div_ceil(2 * lanes));
        let mut codes = vec![0; panels * padded * lanes];
        let mut scales = vec![f16::ZERO; panels * blocks * 4 * lanes];
        let own =
            codes.par_chunks_mut(padded * lanes).zip(scales.par_chunks_mut(blocks * 4 * lanes));
        own.zip(stored.par_chunks(2 * lanes * blocks * BLOCK_BYTES)).for_each(
            |((codes, scales), rows)| {
                for (index, bytes) in rows.chunks_exact(BLOCK_BYTES).enumerate() {
                    let (column, block) = (index / blocks, index % blocks);
                    scales[block * 4 * lanes + column] = f16::from_le_bytes([bytes[0], bytes[1]]);
                    scales[(block * 4 + 2) * lanes + column] =
                        f16::from_le_bytes([bytes[2], bytes[3]]);
                    for k in 0..Q4_BLOCK {
                        let code = (bytes[4 + k % (Q4_BLOCK / 2)] >> (4 * (2 * k / Q4_BLOCK))) & 15;
                        codes[(block * Q4_BLOCK + k) * lanes + column % lanes] |=
                            code << (4 * (column / lanes));
                    }
                }
            },
        );
        Ok(Self { depth: weight.inputs, columns, arch, lanes, codes, scales })
    }

    /// Dequantises whole blocks of a panel into `[depth, 2 * lanes]`. `k` must start a block.
    /// `lanes` equals `self.lanes`, and is passed so that the loops are compiled for a constant.
    #[inline(always)]
    pub fn dequantize_panel(&self, panel: usize, k: usize, lanes: usize, out: &mut [f32]) {
        let first = panel * self.depth.div_ceil(Q4_BLOCK) + k / Q4_BLOCK;
        let mut scales = [0.0; 2 * MAX_WIDTH];
        for (block, out) in (first..).zip(out.chunks_exact_mut(Q4_BLOCK * 2 * lanes)) {
            self.scales[block * 4 * lanes..][..4 * lanes]
                .convert_to_f32_slice(&mut scales[..4 * lanes]);
            let codes = self.codes[block * Q4_BLOCK * lanes..].chunks_exact(lanes);
            for (out, codes) in out.chunks_exact_mut(2 * lanes).zip(codes) {
                for lane in 0..lanes {
                    out[lane] =
                        f32::from(codes[lane] & 15) * scales[lane] + scales[2 * lanes + lane];
                }
                for lane in 0..lanes {
                    out[lanes + lane] = f32::from(codes[lane] >> 4) * scales[lanes + lane]
                        + scales[3 * lanes + lane];
                }
            }
        }
    }

    /// The whole weight, as `[out, in]`.
    pub fn dequantize(&self) -> Vec<f32> {
        let (mut values, width) = (vec![0.0; self.columns * self.depth], 2 * self.lanes);
        let panels = values.par_chunks_mut(width * self.depth).enumerate();
        let empty = || vec![0.0; self.depth.next_multiple_of(Q4_BLOCK) * width];
        panels.for_each_init(empty, |panel, (index, rows)| {
            self.dequantize_panel(index, 0, self.lanes, panel);
            for (column, row) in rows.chunks_exact_mut(self.depth).enumerate() {
                row.iter_mut()
                    .zip(panel[column..].iter().step_by(width))
                    .for_each(|(to, from)| *to = *from);
            }
        });
        values
    }
}
