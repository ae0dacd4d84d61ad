//! Attention in plain candle operations. Neighbouring blocks with equally many rows are padded to
//! one number of keys and run together, so a decoding step is a few calls for the whole batch.

use candle_core::{D, DType, Device, Result, Tensor};

use super::{like, matmul, to_f32};
use crate::architecture::Heads;
use crate::kernels::{Attention, AttentionOutput};
use crate::tree::QueryBlock;

const BLOCK_ROWS: usize = 256;
/// Bounds the scores and the gathered keys of one batch of blocks.
pub(crate) const BATCH_ELEMENTS: usize = 1 << 27;

pub(super) struct BatchedAttention {
    batches: Vec<Batch>,
    heads: Heads,
}

struct Batch {
    blocks: Vec<QueryBlock>,
    /// `[blocks * key heads * keys]`: gather indices into the keys, viewed as one head per row.
    key_heads: Tensor,
    /// `[1, 1, 1, keys]`: 0, 1, 2 and so on.
    key_index: Tensor,
    /// `[blocks, 1, rows * group, 1]`: the index of the last key that each query attends to.
    last_seen: Tensor,
}

impl BatchedAttention {
    pub fn new(blocks: &[QueryBlock], heads: Heads, device: &Device) -> Result<Self> {
        let mut runs: Vec<(Vec<QueryBlock>, usize)> = Vec::new();
        let fitting = |block: &QueryBlock| BATCH_ELEMENTS / (block.key_count() * heads.query);
        for block in blocks.iter().flat_map(|it| it.split(fitting(it).clamp(16, BLOCK_ROWS))) {
            let (rows, keys) = (block.rows.len(), block.key_count());
            let for_each_key = (rows * heads.query).max(heads.key_value * heads.width);
            match runs.last_mut() {
                Some((run, most))
                    if run[0].rows.len() == rows
                        && (run.len() + 1) * keys.max(*most) * for_each_key <= BATCH_ELEMENTS =>
                {
                    *most = keys.max(*most);
                    run.push(block);
                }
                _ => runs.push((vec![block], keys)),
            }
        }
        let batches =
            runs.into_iter().map(|(blocks, keys)| Batch::new(blocks, keys, heads, device));
        Ok(Self { batches: batches.collect::<Result<_>>()?, heads })
    }

    fn scale(&self) -> f64 {
        (self.heads.width as f64).sqrt().recip()
    }

    /// A batch's rows of `x` as `[blocks, key heads, rows * group, width]`.
    fn by_head(&self, batch: &Batch, x: &Tensor) -> Result<Tensor> {
        let Heads { key_value, width, .. } = self.heads;
        let (blocks, rows) = (batch.blocks.len(), batch.blocks[0].rows.len());
        let own = to_f32(&x.narrow(0, batch.blocks[0].rows.start, blocks * rows)?)?;
        let by_head = own.reshape((blocks, rows, key_value, ()))?.transpose(1, 2)?.contiguous()?;
        by_head.reshape((blocks, key_value, (), width))
    }

    /// The reverse of `by_head`.
    fn by_row(&self, batch: &Batch, x: &Tensor) -> Result<Tensor> {
        let (blocks, rows) = (batch.blocks.len(), batch.blocks[0].rows.len());
        x.reshape((blocks, self.heads.key_value, rows, ()))?
            .transpose(1, 2)?
            .contiguous()?
            .reshape((blocks * rows, ()))
    }

    /// The keys or values that a batch sees: `[blocks, key heads, keys, width]`.
    fn gather(&self, batch: &Batch, x: &Tensor) -> Result<Tensor> {
        let Heads { key_value, width, .. } = self.heads;
        let seen = x.reshape(((), width))?.index_select(&batch.key_heads, 0)?;
        to_f32(&seen.reshape((batch.blocks.len(), key_value, (), width))?)
    }

    /// The reverse of `gather`: adds `part` to the rows of `sum` that it came from.
    fn scatter(batch: &Batch, sum: &Tensor, part: &Tensor) -> Result<()> {
        let part = part.transpose(1, 2)?.contiguous()?.flatten_from(2)?;
        for (index, block) in batch.blocks.iter().enumerate() {
            let (own, mut place) = (part.get(index)?, 0);
            for span in &block.keys {
                let added =
                    (sum.narrow(0, span.start, span.len())? + own.narrow(0, place, span.len())?)?;
                sum.slice_set(&added, 0, span.start)?;
                place += span.len();
            }
        }
        Ok(())
    }

    fn probabilities(&self, batch: &Batch, queries: &Tensor, keys: &Tensor) -> Result<Tensor> {
        let hidden = to_f32(&batch.key_index.broadcast_gt(&batch.last_seen)?)?;
        let scores =
            (matmul(queries, &keys.t()?)? * self.scale())?.broadcast_add(&(hidden * -1e30)?)?;
        candle_nn::ops::softmax_last_dim(&scores)
    }
}

impl Batch {
    fn new(blocks: Vec<QueryBlock>, keys: usize, heads: Heads, device: &Device) -> Result<Self> {
        let (mut key_rows, mut last_seen) = (Vec::new(), Vec::new());
        for block in &blocks {
            // Padding repeats a real row, since another slot of the cache may hold anything.
            let rows =
                block.keys.iter().cloned().flatten().chain(std::iter::repeat(block.keys[0].start));
            key_rows.extend(rows.take(keys).map(|row| (row * heads.key_value) as u32));
            let own = block.key_count() - block.rows.len()..block.key_count();
            last_seen
                .extend(own.flat_map(|place| std::iter::repeat_n(place as u32, heads.group())));
        }
        let count = heads.key_value as u32;
        let firsts = Tensor::from_vec(key_rows, (blocks.len(), 1, keys), device)?;
        let own_heads = Tensor::arange(0, count, device)?.reshape((1, (), 1))?;
        Ok(Self {
            key_heads: firsts.broadcast_add(&own_heads)?.flatten_all()?,
            key_index: Tensor::arange(0, keys as u32, device)?.reshape((1, 1, 1, keys))?,
            last_seen: Tensor::new(last_seen, device)?.reshape((blocks.len(), 1, (), 1))?,
            blocks,
        })
    }
}

impl Attention for BatchedAttention {
    fn forward(&self, [queries, keys, values]: &[Tensor; 3]) -> Result<AttentionOutput> {
        let mut parts = Vec::new();
        for batch in &self.batches {
            let probabilities = self.probabilities(
                batch,
                &self.by_head(batch, queries)?,
                &self.gather(batch, keys)?,
            )?;
            parts.push(self.by_row(batch, &matmul(&probabilities, &self.gather(batch, values)?)?)?);
        }
        Ok(AttentionOutput { values: like(queries, &Tensor::cat(&parts, 0)?)?, log_sum_exp: None })
    }

    fn backward(
        &self,
        [queries, keys, values]: &[Tensor; 3],
        _output: &AttentionOutput,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let zeros = || Tensor::zeros(keys.shape(), DType::F32, keys.device());
        let (mut query_grads, key_grad, value_grad) = (Vec::new(), zeros()?, zeros()?);
        for batch in &self.batches {
            let queries = self.by_head(batch, queries)?;
            let keys = self.gather(batch, keys)?;
            let grad = self.by_head(batch, grad)?;
            let probabilities = self.probabilities(batch, &queries, &keys)?;
            Self::scatter(batch, &value_grad, &matmul(&probabilities.t()?, &grad)?)?;
            let prob_grad = matmul(&grad, &self.gather(batch, values)?.t()?)?;
            let centred =
                prob_grad.broadcast_sub(&(&prob_grad * &probabilities)?.sum_keepdim(D::Minus1)?)?;
            let score_grad = ((centred * probabilities)? * self.scale())?;
            Self::scatter(batch, &key_grad, &matmul(&score_grad.t()?, &queries)?)?;
            query_grads.push(self.by_row(batch, &matmul(&score_grad, &keys)?)?);
        }
        Ok([
            like(queries, &Tensor::cat(&query_grads, 0)?)?,
            like(keys, &key_grad)?,
            like(values, &value_grad)?,
        ])
    }
}
