//! FrozenWeight weights in 4 bits, laid out so that a product expands one panel at a time in the cache.

use candle_core::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use pulp::Arch;
use rayon::prelude::*;

use super::packed::lanes;
use super::tile::MAX_WIDTH;
use crate::kernels::four_bit::{FourBit, RUN};

/// A step and a least value, and two weights in each further byte.
const STORED_RUN: usize = 4 + RUN / 2;

/// The right factor of a product, in panels that are two vectors wide.
pub(super) struct PackedQ4 {
    pub depth: usize,
    pub columns: usize,
    pub arch: Arch,
    lanes: usize,
    /// For each panel, a row of bytes for each step along the depth: a column of its first vector
    /// in the low half, and the same column of its second in the high half.
    codes: Vec<u8>,
    /// For each panel and run along the depth, the steps of its columns and then their least values.
    scales: Vec<f16>,
}

impl PackedQ4 {
    pub fn new(weight: &FourBit, arch: Arch) -> Result<Self> {
        let ((columns, padded), lanes) = (weight.runs.shape().dims2()?, lanes(arch));
        let (stored, runs, panels) =
            (weight.runs.data()?, padded / RUN, columns.div_ceil(2 * lanes));
        let mut codes = vec![0; panels * padded * lanes];
        let mut scales = vec![f16::ZERO; panels * runs * 4 * lanes];
        let own = codes.par_chunks_mut(padded * lanes).zip(scales.par_chunks_mut(runs * 4 * lanes));
        own.zip(stored.par_chunks(2 * lanes * runs * STORED_RUN)).for_each(
            |((codes, scales), rows)| {
                for (index, bytes) in rows.chunks_exact(STORED_RUN).enumerate() {
                    let (column, run) = (index / runs, index % runs);
                    scales[run * 4 * lanes + column] = f16::from_le_bytes([bytes[0], bytes[1]]);
                    scales[(run * 4 + 2) * lanes + column] =
                        f16::from_le_bytes([bytes[2], bytes[3]]);
                    for k in 0..RUN {
                        let code = (bytes[4 + k % (RUN / 2)] >> (4 * (2 * k / RUN))) & 15;
                        codes[(run * RUN + k) * lanes + column % lanes] |=
                            code << (4 * (column / lanes));
                    }
                }
            },
        );
        Ok(Self { depth: weight.inputs, columns, arch, lanes, codes, scales })
    }

    /// Writes whole runs of a panel as `[depth, 2 * lanes]`, from `k` on, which must begin a run.
    /// `lanes` is its own, and is given so that the loops can be compiled for it.
    #[inline(always)]
    pub fn expand_panel(&self, panel: usize, k: usize, lanes: usize, out: &mut [f32]) {
        let first = panel * self.depth.div_ceil(RUN) + k / RUN;
        let mut scales = [0.0; 2 * MAX_WIDTH];
        for (run, out) in (first..).zip(out.chunks_exact_mut(RUN * 2 * lanes)) {
            self.scales[run * 4 * lanes..][..4 * lanes]
                .convert_to_f32_slice(&mut scales[..4 * lanes]);
            let codes = self.codes[run * RUN * lanes..].chunks_exact(lanes);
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
    pub fn expand(&self) -> Vec<f32> {
        let (mut values, width) = (vec![0.0; self.columns * self.depth], 2 * self.lanes);
        let panels = values.par_chunks_mut(width * self.depth).enumerate();
        let empty = || vec![0.0; self.depth.next_multiple_of(RUN) * width];
        panels.for_each_init(empty, |panel, (index, rows)| {
            self.expand_panel(index, 0, self.lanes, panel);
            for (column, row) in rows.chunks_exact_mut(self.depth).enumerate() {
                row.iter_mut()
                    .zip(panel[column..].iter().step_by(width))
                    .for_each(|(to, from)| *to = *from);
            }
        });
        values
    }
}
