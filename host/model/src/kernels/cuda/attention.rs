//! Launches flash attention.

mod plan;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use candle_core::{DType, Result, Tensor, bail};
use roundpen_gpu::Matrix;

pub(super) use plan::{DecodePlan, TilePlan};

use super::launcher::Launcher;
use crate::kernels::{Attention, AttentionOutput};
use crate::tree::QueryBlock;
use plan::KeyGradPlan;

/// A [`TilePlan`] on the device.
#[derive(Clone)]
pub(super) struct KeyList {
    pub plan: Tensor,
    /// The slot of each key that the plan lists.
    pub slots: Tensor,
}

impl KeyList {
    /// Fills `slots` from the plan's spans.
    pub fn expand(&self, launcher: &Launcher) -> Result<()> {
        let blocks = launcher.stream.strided_grid(launcher.stream.multiprocessors());
        launcher.launch("list_slots", blocks, &[&self.plan, &self.slots])
    }

    /// Mirrors `KeySource` in attention.cu.
    fn source<'a>(&'a self, [_, keys, values]: &'a [Tensor; 3]) -> [&'a Tensor; 4] {
        [keys, values, &self.plan, &self.slots]
    }
}

/// Each query is in one tile, with all its keys: for training, prefill and the vision towers.
pub(super) struct TiledAttention {
    launcher: Arc<Launcher>,
    keys: KeyList,
    tiles: usize,
    blocks: Vec<QueryBlock>,
    backward: OnceLock<DeviceKeyGradPlan>,
}

struct DeviceKeyGradPlan {
    subtree_ends: Tensor,
    work: Tensor,
    first_parts: Tensor,
}

impl TiledAttention {
    pub fn causal(launcher: Arc<Launcher>, blocks: &[QueryBlock]) -> Result<Self> {
        let plan = TilePlan::causal(blocks, tile_tokens(&launcher));
        Self::upload(launcher, plan, blocks.to_vec())
    }

    /// It has no backward pass.
    pub fn within(launcher: Arc<Launcher>, windows: &[Range<usize>]) -> Result<Self> {
        let plan = TilePlan::within(windows, tile_tokens(&launcher));
        Self::upload(launcher, plan, Vec::new())
    }

    fn upload(launcher: Arc<Launcher>, plan: TilePlan, blocks: Vec<QueryBlock>) -> Result<Self> {
        let (tiles, slots) = (plan.tiles(), launcher.stream.empty((1, plan.keys), DType::U32)?);
        let keys = KeyList { plan: launcher.stream.upload(&plan.into_words())?, slots };
        keys.expand(&launcher)?;
        Ok(Self { launcher, keys, tiles, blocks, backward: OnceLock::new() })
    }

    fn key_grad_plan(&self, key_heads: usize) -> Result<&DeviceKeyGradPlan> {
        if let Some(plan) = self.backward.get() {
            return Ok(plan);
        }
        let Launcher { stream, tuning, .. } = &*self.launcher;
        let items = (tuning.backward_blocks * stream.multiprocessors()).div_ceil(key_heads);
        let plan = KeyGradPlan::new(&self.blocks, tuning.block_rows(), items);
        let uploaded = DeviceKeyGradPlan {
            subtree_ends: stream.upload(&plan.subtree_ends)?,
            work: self.launcher.table(plan.work.as_flattened(), 4)?,
            first_parts: stream.upload(&plan.first_parts)?,
        };
        Ok(self.backward.get_or_init(|| uploaded))
    }
}

/// Tokens per tile. Each takes one row for each query head of its group.
pub(super) fn tile_tokens(launcher: &Launcher) -> usize {
    launcher.tuning.block_rows() / launcher.heads.group()
}

impl Attention for TiledAttention {
    fn forward(&self, qkv: &[Tensor; 3]) -> Result<AttentionOutput> {
        let (launcher, (rows, width)) = (&self.launcher, qkv[0].dims2()?);
        let (out, head) = (launcher.linear_input((rows, width))?, launcher.heads.width);
        let log_sum_exp = launcher.stream.empty((rows, width / head), DType::F32)?;
        launcher.launch(
            "attention",
            self.tiles * (qkv[1].dim(1)? / head),
            &[&qkv[0], &self.keys.source(qkv), &out, &None::<Matrix>, &log_sum_exp],
        )?;
        Ok(AttentionOutput { values: out, log_sum_exp: Some(log_sum_exp) })
    }

    fn backward(
        &self,
        qkv: &[Tensor; 3],
        AttentionOutput { values: out, log_sum_exp }: &AttentionOutput,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let (launcher, (rows, width), key_width) =
            (&self.launcher, qkv[0].dims2()?, qkv[1].dim(1)?);
        let (heads, key_heads) = (width / launcher.heads.width, key_width / launcher.heads.width);
        let grads = launcher.side_by_side(rows, [width, key_width, key_width])?;
        let delta = launcher.stream.empty((rows, heads), DType::F32)?;
        launcher.launch(
            "attention_query_grad",
            self.tiles * key_heads,
            &[&qkv[0], &self.keys.source(qkv), out, grad, log_sum_exp, &delta, &grads[0]],
        )?;

        let DeviceKeyGradPlan { subtree_ends, work, first_parts } =
            self.key_grad_plan(key_heads)?;
        let shape = (work.dim(0)? * launcher.tuning.block_rows(), 2 * key_width);
        let partial = launcher.stream.empty(shape, DType::F32)?;
        let sums = Matrix::joined(&grads[1..])?;
        launcher.launch(
            "attention_key_grad",
            work.dim(0)? * key_heads,
            &[qkv, grad, log_sum_exp, &delta, subtree_ends, work, &partial],
        )?;
        launcher.on_cells(
            "attention_key_grad_sum",
            sums.shape(),
            &[&partial, first_parts, &sums],
        )?;
        Ok(grads)
    }
}

/// Split-KV attention: a query's keys are split among tiles, whose results are then merged. The
/// launches depend only on the number of rows, so a CUDA graph can capture them.
pub(super) struct DecodeAttention {
    pub launcher: Arc<Launcher>,
    pub keys: KeyList,
    /// The number of partial results of each row.
    pub parts: Tensor,
    pub max_parts: usize,
}

impl Attention for DecodeAttention {
    fn forward(&self, qkv: &[Tensor; 3]) -> Result<AttentionOutput> {
        let (launcher, (rows, width)) = (&self.launcher, qkv[0].dims2()?);
        let (stream, head, partial_rows) =
            (&launcher.stream, launcher.heads.width, self.max_parts * rows);
        let partial = stream.empty((partial_rows, width), DType::F32)?;
        let log_sum_exp = stream.empty((partial_rows, width / head), DType::F32)?;
        let most = partial_rows * (qkv[1].dim(1)? / head);
        launcher.launch(
            "attention",
            stream.strided_grid(most.min(launcher.tuning.decode_blocks * stream.multiprocessors())),
            &[&qkv[0], &self.keys.source(qkv), &None::<Matrix>, &partial, &log_sum_exp],
        )?;
        let (out, cells) = (launcher.linear_input((rows, width))?, (rows * width / head, head));
        launcher.on_cells(
            "attention_merge",
            cells,
            &[&partial, &log_sum_exp, &self.parts, &out],
        )?;
        Ok(AttentionOutput { values: out, log_sum_exp: None })
    }

    fn backward(&self, _: &[Tensor; 3], _: &AttentionOutput, _: &Tensor) -> Result<[Tensor; 3]> {
        bail!("decoding has no backward pass")
    }
}
