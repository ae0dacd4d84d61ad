//! The kernels as compiled for one head shape, with their shared grid and buffer helpers.

use std::sync::Arc;

use candle_core::{DType, Result, Tensor};
use roundpen_gpu::{Argument, Module, Stream};

use super::source::{Sources, Tuning};
use crate::architecture::Heads;
use crate::rope::{Rope, Rotation};

/// Mirrors the constant in matrix.cuh.
pub(super) const NONE: u32 = u32::MAX;
/// The most projections that are fused into one matmul.
const MAX_JOINED: usize = 3;
/// cuBLASLt is fastest when rows start on a cache line.
const ROW_ALIGNMENT: usize = 64;

pub(super) struct Launcher {
    pub stream: Arc<Stream>,
    module: Module,
    pub tuning: Tuning,
    pub heads: Heads,
    /// The spare columns of each projection: LoRA's rank, rounded up to 16 bytes.
    pub lora_columns: usize,
}

/// Rows, slots and positions are far below 2³¹.
pub(super) fn to_u32(number: usize) -> u32 {
    number as u32
}

impl Launcher {
    pub fn new(
        stream: Arc<Stream>,
        sources: &Sources,
        heads: Heads,
        lora_rank: usize,
    ) -> anyhow::Result<Self> {
        let (module, tuning) = (stream.load(&sources.program(heads))?, sources.tuning);
        Ok(Self { stream, module, tuning, heads, lora_columns: lora_rank.next_multiple_of(8) })
    }

    pub fn launch(&self, kernel: &str, blocks: usize, fields: &[&dyn Argument]) -> Result<()> {
        self.stream.launch(&self.module, kernel, blocks, fields)
    }

    /// The grid size for one thread per 8 columns of each row.
    pub fn cell_blocks(&self, (rows, columns): (usize, usize)) -> usize {
        (rows * columns.div_ceil(8)).div_ceil(self.tuning.row_threads)
    }

    pub fn on_cells(
        &self,
        kernel: &str,
        shape: (usize, usize),
        fields: &[&dyn Argument],
    ) -> Result<()> {
        self.launch(kernel, self.cell_blocks(shape), fields)
    }

    /// With rope.cu's `HEAD_LANES` threads for each head of each row.
    pub fn on_heads(
        &self,
        kernel: &str,
        (rows, columns): (usize, usize),
        fields: &[&dyn Argument],
    ) -> Result<()> {
        let lanes = self.heads.width.div_ceil(16).next_power_of_two();
        self.on_cells(kernel, (rows * columns / self.heads.width, 8 * lanes), fields)
    }

    pub fn empty(&self, shape: (usize, usize)) -> Result<Tensor> {
        self.stream.empty(shape, DType::BF16)
    }

    /// Activations, or a weight, with spare columns for LoRA after each row.
    pub fn linear_input(&self, (rows, columns): (usize, usize)) -> Result<Tensor> {
        let stride = match self.lora_columns {
            0 => columns,
            each => (columns + MAX_JOINED * each).next_multiple_of(ROW_ALIGNMENT),
        };
        self.empty((rows, stride))?.narrow(1, 0, columns)
    }

    /// Adjacent views of one new buffer.
    pub fn side_by_side<const N: usize>(
        &self,
        rows: usize,
        widths: [usize; N],
    ) -> Result<[Tensor; N]> {
        let views = split_columns(&self.empty((rows, widths.iter().sum()))?, &widths)?;
        Ok(std::array::from_fn(|at| views[at].clone()))
    }

    /// Uploads a matrix with `width` words per row.
    pub fn table(&self, words: &[u32], width: usize) -> Result<Tensor> {
        self.stream.upload(words)?.reshape(((), width))
    }

    /// `positions` has three words per row, and `pairs` comes from [`rope_pairs`].
    pub fn rotation(&self, positions: &Tensor, pairs: &Tensor, rope: &Rope) -> Result<Rotation> {
        let shape = (positions.dim(0)?, pairs.dim(0)?);
        let cos = self.stream.empty(shape, DType::F32)?;
        let sin = self.stream.empty(shape, DType::F32)?;
        self.on_cells("rotation_table", shape, &[positions, pairs, &cos, &sin, &rope.amplitude])?;
        Ok(Rotation { cos, sin })
    }
}

pub(crate) fn split_columns(whole: &Tensor, widths: &[usize]) -> Result<Vec<Tensor>> {
    let starts = widths.iter().scan(0, |end, width| Some(std::mem::replace(end, *end + width)));
    starts.zip(widths).map(|(start, &width)| whole.narrow(1, start, width)).collect()
}

/// Two words for each pair of a head's channels, as in `RotationArgs` in rope.cu.
pub(super) fn rope_pairs(rope: &Rope) -> Vec<u32> {
    rope.pairs().flat_map(|(frequency, axis)| [frequency.to_bits(), to_u32(axis)]).collect()
}
