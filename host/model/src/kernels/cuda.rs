//! Our own CUDA kernels, in bf16, on a card or under the emulator. Their sources are in `kernels/`.
//! This side plans the work, allocates the results and launches.

mod attention;
mod graphs;
mod launcher;
mod linear;
mod lm_head;
mod source;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use candle_core::{DType, Device, Result, Tensor};
use roundpen_core::Locked;
use roundpen_gpu::{Matmul, Matrix, Stream};

pub(crate) use graphs::{DecodeBatch, DecodeGraphs, MAX_GRAPH_ROWS};
pub(super) use launcher::split_columns;
pub(crate) use source::{KERNELS, Sources};

use super::portable::Portable;
use super::{
    AdamWStep, Attention, CacheWrite, Kernels, LinearKernel, LinearWeight, LmHead, Ops, QkNorm,
    TowerOps,
};
use crate::FlatTensors;
use crate::architecture::Heads;
use crate::rope::{Position, Rope, Rotation};
use crate::tree::QueryBlock;
use attention::TiledAttention;
use launcher::{Launcher, rope_pairs, to_u32};

/// The widest head whose gradients fit a thread's registers.
const MAX_HEAD_WIDTH: usize = 128;
/// The widest row that a block can hold for a norm.
const MAX_NORM_WIDTH: usize = 8192;
/// Kernels index a flat buffer with an `int`.
const FLAT_CHUNK: usize = 1 << 30;
const SUM_SQUARES_BLOCKS: usize = 1024;

/// What the kernels are compiled and laid out for.
#[derive(Clone, Copy)]
pub(crate) struct KernelShape {
    pub hidden: usize,
    pub heads: Heads,
    /// The width of a vision tower's heads.
    pub tower_head: Option<usize>,
    /// The highest rank of an adapter, or 0 if there will be none.
    pub lora_rank: usize,
}

pub(crate) struct Cuda {
    launcher: Arc<Launcher>,
    /// Compiled for the heads of the vision tower.
    tower: Option<Arc<Launcher>>,
    portable: Portable,
    /// Only one thread at a time may record a graph or use the adapter inside the weights.
    exclusive: Mutex<()>,
}

impl Cuda {
    /// Why these kernels cannot run this model, or `None` if they can.
    pub fn unsupported(shape: KernelShape, sources: &Sources) -> Option<String> {
        let limits = [
            ("heads are wider", shape.heads.width, MAX_HEAD_WIDTH),
            ("hidden size is larger", shape.hidden, MAX_NORM_WIDTH),
            (
                "query heads to a key head are more",
                shape.heads.group(),
                sources.tuning.block_rows(),
            ),
        ];
        let broken = limits.into_iter().find(|(_, own, most)| own > most);
        broken.map(|(what, _, most)| format!("the model's {what} than {most}"))
    }

    /// On the CPU, they run under the emulator.
    pub fn new(device: &Device, shape: KernelShape, sources: &Sources) -> anyhow::Result<Self> {
        let stream = Arc::new(Stream::new(device)?);
        let load = |heads, rank| Launcher::new(stream.clone(), sources, heads, rank).map(Arc::new);
        let tower = shape.tower_head.filter(|&width| width <= MAX_HEAD_WIDTH && width % 2 == 0);
        let tower = tower.map(|width| load(Heads { query: 1, key_value: 1, width }, 0));
        Ok(Self {
            launcher: load(shape.heads, shape.lora_rank)?,
            tower: tower.transpose()?,
            portable: Portable { device: device.clone(), dtype: DType::BF16 },
            exclusive: Mutex::new(()),
        })
    }
}

impl Kernels for Cuda {
    fn ops(&self) -> &dyn Ops {
        &self.portable
    }

    fn enter(&self, work: &mut (dyn FnMut() + Send)) {
        let _guard = self.exclusive.locked();
        work();
    }

    fn stream(&self) -> Option<&Stream> {
        Some(&self.launcher.stream)
    }

    fn decode_graphs(&self) -> Option<DecodeGraphs> {
        Some(DecodeGraphs::new(self.launcher.clone()))
    }

    fn linear(&self, weights: Vec<LinearWeight>, in_4_bits: bool) -> Result<Box<dyn LinearKernel>> {
        Ok(Box::new(linear::JoinedLinear::new(self.launcher.clone(), &weights, in_4_bits)?))
    }

    fn lm_head(&self, weight: &Tensor) -> Result<Box<dyn LmHead>> {
        let weight = Matrix::of(&self.portable.place_table(weight)?)?;
        Ok(Box::new(lm_head::CudaHead { launcher: self.launcher.clone(), weight }))
    }

    fn add_weight_grad(&self, sum: &Tensor, grad: &Tensor, x: &Tensor) -> Result<()> {
        let (sum, grad, x) = (Matrix::of(sum)?, Matrix::of(grad)?, Matrix::of(x)?);
        self.launcher.stream.matmul(Matmul::weight_grad("linear_weight_grad", &sum, &grad, &x))
    }

    fn gather_rows(&self, table: &Tensor, rows: &Tensor) -> Result<Tensor> {
        let shape = (rows.dims1()?, table.dim(1)?);
        let out = self.launcher.empty(shape)?;
        self.launcher.on_cells("gather_rows", shape, &[table, rows, &out])?;
        Ok(out)
    }

    fn scatter_add_rows(&self, sum: &Tensor, rows: &[u32], values: &Tensor) -> Result<()> {
        let (mut sources, mut targets, mut end) =
            (Vec::from_iter(0..to_u32(rows.len())), Vec::new(), 0);
        sources.sort_by_key(|&source| rows[source as usize]);
        for alike in sources.chunk_by(|&a, &b| rows[a as usize] == rows[b as usize]) {
            let start = end;
            end += to_u32(alike.len());
            targets.extend([rows[alike[0] as usize], start, end]);
        }
        let targets = self.launcher.table(&targets, 3)?;
        let sources = self.launcher.stream.upload(&sources)?;
        let cells = (targets.dim(0)?, sum.dim(1)?);
        self.launcher.on_cells("scatter_add_rows", cells, &[values, &targets, &sources, sum])
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
        let out = self.launcher.linear_input(x.dims2()?)?;
        self.launcher.launch("rms_norm", x.dim(0)?, &[x, weight, &out, &eps])?;
        Ok(out)
    }

    fn rms_norm_backward(
        &self,
        x: &Tensor,
        weight: &Tensor,
        eps: f32,
        grad: &Tensor,
        residual_grad: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (out, rows) = (self.launcher.empty(x.dims2()?)?, x.dim(0)?);
        self.launcher.launch(
            "rms_norm_backward",
            rows,
            &[x, weight, grad, &residual_grad, &out, &eps],
        )?;
        Ok(out)
    }

    fn rotation(&self, rope: &Rope, positions: &[Position]) -> Result<Rotation> {
        let positions = Vec::from_iter(positions.as_flattened().iter().copied().map(to_u32));
        let positions = self.launcher.table(&positions, 3)?;
        let pairs = self.launcher.table(&rope_pairs(rope), 2)?;
        self.launcher.rotation(&positions, &pairs, rope)
    }

    fn rope(
        &self,
        [q, k, v]: [Tensor; 3],
        norm: Option<QkNorm<'_>>,
        Rotation { cos, sin }: &Rotation,
        cache: Option<CacheWrite<'_>>,
    ) -> Result<[Tensor; 3]> {
        let (rows, widths) = (q.dim(0)?, [q.dim(1)?, k.dim(1)?]);
        let input = Matrix::joined([&q, &k].into_iter().chain(cache.map(|_| &v)))?;
        // The backward pass of a norm needs its input.
        let [q, k] =
            if norm.is_some() { self.launcher.side_by_side(rows, widths)? } else { [q, k] };
        let [query_norm, key_norm] = [0, 1].map(|at| norm.map(|it| it.weights[at]));
        let slots = cache.map(|it| it.slots);
        let caches = [cache.map(|it| it.keys), cache.map(|it| it.values)];
        let (out, query_heads) = (Matrix::joined([&q, &k])?, widths[0] / self.launcher.heads.width);
        let eps = norm.map_or(0.0, |it| it.eps);
        self.launcher.on_heads(
            "rope",
            input.shape(),
            &[&input, &query_norm, &key_norm, cos, sin, &out, &slots, &caches, &query_heads, &eps],
        )?;
        Ok(match cache {
            Some(CacheWrite { keys, values, .. }) => [q, keys.clone(), values.clone()],
            None => [q, k, v],
        })
    }

    fn rope_backward(&self, grads: [Tensor; 2], rotation: &Rotation) -> Result<[Tensor; 2]> {
        let joined = Matrix::joined(&grads)?;
        self.launcher.on_heads(
            "rope_backward",
            joined.shape(),
            &[&rotation.cos, &rotation.sin, &joined],
        )?;
        Ok(grads)
    }

    fn qk_norm_backward(
        &self,
        inputs: &[Tensor; 2],
        QkNorm { weights, eps }: QkNorm<'_>,
        grads: [Tensor; 2],
    ) -> Result<[Tensor; 2]> {
        let (x, joined) = (Matrix::joined(inputs)?, Matrix::joined(&grads)?);
        let query_heads = grads[0].dim(1)? / self.launcher.heads.width;
        self.launcher.on_heads(
            "qk_norm_backward",
            x.shape(),
            &[&x, &weights, &joined, &query_heads, &eps],
        )?;
        Ok(grads)
    }

    fn swiglu(&self, gate_up: &[Tensor; 2]) -> Result<Tensor> {
        let shape = gate_up[0].dims2()?;
        let out = self.launcher.linear_input(shape)?;
        self.launcher.on_cells("swiglu", shape, &[gate_up, &out])?;
        Ok(out)
    }

    fn swiglu_backward(&self, gate_up: &[Tensor; 2], grad: &Tensor) -> Result<[Tensor; 2]> {
        let (rows, width) = grad.dims2()?;
        let grads = self.launcher.side_by_side(rows, [width; 2])?;
        self.launcher.on_cells("swiglu_backward", (rows, width), &[gate_up, grad, &grads])?;
        Ok(grads)
    }

    fn attention(&self, blocks: &[QueryBlock], _heads: Heads) -> Result<Box<dyn Attention>> {
        Ok(Box::new(TiledAttention::causal(self.launcher.clone(), blocks)?))
    }

    fn window_attention(
        &self,
        windows: &[Range<usize>],
        heads: usize,
        qkv: [&Tensor; 3],
    ) -> Result<Tensor> {
        let Some(tower) = &self.tower else {
            return self.portable.window_attention(windows, heads, qkv);
        };
        Ok(TiledAttention::within(tower.clone(), windows)?.forward(&qkv.map(Tensor::clone))?.values)
    }

    fn grad_norm(&self, grads: &FlatTensors) -> Result<f64> {
        let mut total = 0.0;
        for [values] in chunks([grads.buffer()])? {
            let blocks = self.launcher.cell_blocks((1, values.dims1()?)).min(SUM_SQUARES_BLOCKS);
            let blocks = self.launcher.stream.strided_grid(blocks);
            let sums = self.launcher.stream.empty((1, blocks), DType::F32)?;
            self.launcher.launch("sum_squares", blocks, &[&values, &sums])?;
            total += self.launcher.stream.download(&sums)?.into_iter().map(f64::from).sum::<f64>();
        }
        Ok(total.sqrt())
    }

    fn adamw(
        &self,
        step: &AdamWStep,
        weights: &Tensor,
        grads: &Tensor,
        [exp_avg, exp_avg_sq]: [&Tensor; 2],
    ) -> Result<()> {
        let AdamWStep { first, second, step_size, denominator, decay } = step;
        chunks([weights, grads, exp_avg, exp_avg_sq])?.iter().try_for_each(|buffers| {
            let cells = (1, buffers[0].dims1()?);
            self.launcher.on_cells(
                "adamw",
                cells,
                &[buffers, first, second, step_size, denominator, decay],
            )
        })
    }
}

/// Splits equally long flat buffers into chunks that a kernel can index.
fn chunks<const N: usize>(buffers: [&Tensor; N]) -> Result<Vec<[Tensor; N]>> {
    let count = buffers[0].dims1()?;
    let part = |start: usize| {
        let parts = buffers.iter().map(|it| it.narrow(0, start, FLAT_CHUNK.min(count - start)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| parts[at].clone()))
    };
    (0..count).step_by(FLAT_CHUNK).map(part).collect()
}
