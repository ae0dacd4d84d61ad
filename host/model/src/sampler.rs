//! Samples a batch of replies: the prompts as a prefix tree, then one token of each at a time.

use anyhow::{Context, Result};
use candle_core::{DType, Tensor};
use rand::RngExt;
use rayon::prelude::*;
use roundpen_chat::Chat;
use roundpen_core::{Sampling, seed};

use crate::decoder::LOGIT_ROWS;
use crate::draw::draw;
use crate::layer::CacheRows;
use crate::tree::{Block, Tree};
use crate::{Adapter, Decoder};

/// Prompts go through the model in pieces of this many tokens, to bound the activations.
const PROMPT_ROWS: usize = 1024;

/// A reply to be sampled.
pub(crate) struct Order {
    pub prompt: Vec<u32>,
    /// At least 1.
    pub budget: usize,
    pub sampling: Sampling,
    pub seed: u64,
}

#[derive(Default)]
pub(crate) struct Sampled {
    pub tokens: Vec<u32>,
    pub logprobs: Vec<f32>,
    pub entropy: f64,
}

/// A reply that is being written.
struct Open<'a> {
    index: usize,
    order: &'a Order,
    random: seed::Generator,
    /// The slots of the cache that it sees. The last span is its own, and grows.
    slots: Vec<std::ops::Range<usize>>,
    sampled: Sampled,
}

pub(crate) struct Sampler<'a> {
    pub decoder: &'a Decoder,
    pub adapter: Option<&'a Adapter>,
    pub chat: &'a Chat,
}

impl Sampler<'_> {
    /// What one token takes in the cache.
    pub fn bytes_per_slot(decoder: &Decoder) -> usize {
        let heads = decoder.architecture.heads;
        2 * decoder.layers.len()
            * heads.key_value
            * heads.width
            * decoder.placement.dtype.size_in_bytes()
    }

    /// Hands each reply to `deliver`, with the index of its order, as soon as it ends.
    pub fn run(&self, orders: &[Order], mut deliver: impl FnMut(usize, Sampled)) -> Result<()> {
        let decoder = self.decoder;
        let tree =
            Tree::new(&orders.iter().map(|order| order.prompt.as_slice()).collect::<Vec<_>>());
        let mut open = Vec::new();
        let mut next_slot = tree.tokens.len();
        for (index, (order, path)) in orders.iter().zip(&tree.paths).enumerate() {
            let slots = path.iter().cloned().chain(std::iter::once(next_slot..next_slot)).collect();
            open.push(Open {
                index,
                order,
                random: seed::generator(order.seed),
                slots,
                sampled: Sampled::default(),
            });
            next_slot += order.budget;
        }
        let heads = decoder.architecture.heads;
        let empty = || {
            Tensor::zeros(
                (next_slot, heads.key_value * heads.width),
                decoder.placement.dtype,
                &decoder.placement.device,
            )
        };
        let cache =
            decoder.layers.iter().map(|_| Ok([empty()?, empty()?])).collect::<Result<Vec<_>>>()?;

        let (mut hidden, mut rows) = self.read_prompts(&tree, &cache)?;
        loop {
            self.extend(&mut open, &hidden, &rows)?;
            let ended = |reply: &mut Open<'_>| {
                let tokens = &reply.sampled.tokens;
                tokens.len() == reply.order.budget
                    || tokens.last().is_some_and(|token| self.chat.end_tokens().contains(token))
                    || self.chat.has_stopped(tokens, &reply.order.sampling)
            };
            open.extract_if(.., ended).for_each(|reply| deliver(reply.index, reply.sampled));
            if open.is_empty() {
                return Ok(());
            }
            (hidden, rows) = (self.read_last_tokens(&mut open, &cache)?, (0..open.len()).collect());
        }
    }

    /// Gives the output for the last token of each different prompt, and each order's row of that.
    fn read_prompts(&self, tree: &Tree, cache: &[[Tensor; 2]]) -> Result<(Tensor, Vec<usize>)> {
        let ends: Vec<usize> =
            tree.paths.iter().filter_map(|path| Some(path.last()?.end - 1)).collect();
        let mut different = ends.clone();
        different.sort_unstable();
        different.dedup();
        let mut outputs = Vec::new();
        for start in (0..tree.tokens.len()).step_by(PROMPT_ROWS) {
            let rows = start..tree.tokens.len().min(start + PROMPT_ROWS);
            let slots = self.decoder.indices(rows.clone())?;
            let hidden = self.forward(
                &tree.tokens[rows.clone()],
                &tree.positions[rows.clone()],
                &tree.blocks_within(&rows),
                &slots,
                cache,
            )?;
            let wanted: Vec<_> =
                different.iter().filter(|end| rows.contains(end)).map(|end| end - start).collect();
            if !wanted.is_empty() {
                outputs.push(hidden.index_select(&self.decoder.indices(wanted)?, 0)?);
            }
        }
        Ok((
            Tensor::cat(&outputs, 0)?,
            ends.iter().map(|end| different.partition_point(|other| other < end)).collect(),
        ))
    }

    fn read_last_tokens(&self, open: &mut [Open<'_>], cache: &[[Tensor; 2]]) -> Result<Tensor> {
        let (mut tokens, mut positions, mut blocks, mut slots) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (row, reply) in open.iter_mut().enumerate() {
            if let Some(own) = reply.slots.last_mut() {
                slots.push(own.end);
                own.end += 1;
            }
            tokens.extend(reply.sampled.tokens.last());
            positions.push(reply.order.prompt.len() + reply.sampled.tokens.len() - 1);
            blocks.push(Block { rows: row..row + 1, keys: reply.slots.clone() });
        }
        self.forward(&tokens, &positions, &blocks, &self.decoder.indices(slots)?, cache)
    }

    fn forward(
        &self,
        tokens: &[u32],
        positions: &[usize],
        blocks: &[Block],
        slots: &Tensor,
        cache: &[[Tensor; 2]],
    ) -> Result<Tensor> {
        let pass = self.decoder.pass(self.adapter, positions, blocks)?;
        let mut hidden = self.decoder.embed(tokens)?;
        for (layer, keys_and_values) in self.decoder.layers.iter().zip(cache) {
            hidden = layer.forward(&pass, &hidden, Some(CacheRows { keys_and_values, slots }))?.0;
        }
        Ok(hidden)
    }

    /// Draws the next token of each open reply from its row of `hidden`.
    fn extend(&self, open: &mut [Open<'_>], hidden: &Tensor, rows: &[usize]) -> Result<()> {
        let (count, vocabulary) = (hidden.dim(0)?, self.decoder.architecture.vocabulary);
        for start in (0..count).step_by(LOGIT_ROWS) {
            let chunk = start..count.min(start + LOGIT_ROWS);
            let logits = self.decoder.logits(&hidden.narrow(0, start, chunk.len())?)?;
            let logits = logits.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>()?;
            let drawn =
                open.par_iter_mut().zip(rows).filter(|(_, row)| chunk.contains(row)).try_for_each(
                    |(reply, row)| {
                        let drawn = draw(
                            &logits[(row - start) * vocabulary..][..vocabulary],
                            &reply.order.sampling,
                            reply.random.random(),
                        )?;
                        reply.sampled.tokens.push(drawn.token);
                        reply.sampled.logprobs.push(drawn.logprob);
                        reply.sampled.entropy += f64::from(drawn.entropy);
                        Some(())
                    },
                );
            drawn.context("the model's logits are not finite; check its weights, or lower `train.learning_rate`")?;
        }
        Ok(())
    }
}
