//! One forward pass for a batch of replies. It computes what the KV cache lacks of each, be that a
//! prompt to prefill, a run of forced tokens or one decoded token, and then samples for those that
//! are computed to their end.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;
use rayon::prelude::*;
use roundpen_core::PolicyError;

use crate::decoder::LOGIT_ROWS;
use crate::grammar::Allowed;
use crate::inputs::Inputs;
use crate::kv_cache::{KvCache, Lease};
use crate::pass::Pass;
use crate::scheduler::QueuedReply;
use crate::tree::QueryBlock;
use crate::{Decoder, Parameters};

/// A pass prefills at most so many tokens beyond one for each reply, to bound the activations.
pub(crate) const PREFILL_ROWS: usize = 1024;

/// A reply in the batch.
pub(crate) struct RunningReply {
    pub queued: QueuedReply,
    pub lease: Lease,
    pub failure: Option<PolicyError>,
}

impl RunningReply {
    fn few(&self) -> Option<&[u32]> {
        self.queued.reply.choice.as_ref().and_then(Allowed::few)
    }
}

/// The tokens of one pass.
#[derive(Default)]
struct Rows {
    inputs: Inputs,
    slots: Vec<usize>,
    adapted: Vec<bool>,
    blocks: Vec<QueryBlock>,
}

pub(crate) struct Sampler<'a> {
    pub decoder: &'a Decoder,
    pub parameters: Option<Parameters>,
    pub cache: KvCache,
}

impl Sampler<'_> {
    pub fn step(&mut self, running: &mut [RunningReply]) -> Result<()> {
        let decoder = self.decoder;
        if self.parameters.as_ref().is_none_or(|it| it.config.enabled) {
            return decoder.enter(|| self.step_together(running));
        }
        // With LoRA off, the base model has no weight in common with the trained one.
        running.sort_by_key(|running| running.queued.adapted);
        let kinds = running.chunk_by_mut(|a, b| a.queued.adapted == b.queued.adapted);
        kinds.into_iter().try_for_each(|alike| decoder.enter(|| self.step_together(alike)))
    }

    fn step_together(&mut self, running: &mut [RunningReply]) -> Result<()> {
        let rows = self.plan(running);
        tracing::trace!(replies = running.len(), tokens = rows.slots.len(), "sampling pass");
        self.cache.grow(self.decoder)?;
        let (pass, hidden) = self.forward(&rows)?;

        let row_of: HashMap<usize, usize> = rows.slots.iter().copied().zip(0..).collect();
        let ready = running
            .iter_mut()
            .filter_map(|running| Some((*row_of.get(running.lease.slots.last()?)?, running)));
        let (few, many): (Vec<_>, Vec<_>) = ready.partition(|(_, running)| running.few().is_some());
        for mut ready in [few, many] {
            ready.sort_by_key(|&(row, _)| row);
            ready
                .chunks_mut(LOGIT_ROWS)
                .try_for_each(|chunk| self.sample(&pass, &hidden, chunk))?;
        }
        Ok(())
    }

    /// A token that several replies share is read once. Each layer stores all keys before it
    /// attends, so a row may see those that another reply has put into the same pass.
    fn plan(&mut self, running: &mut [RunningReply]) -> Rows {
        let prefixes = &mut self.cache.prefixes;
        let (mut pieces, mut planned, mut room) = (Vec::new(), HashSet::new(), PREFILL_ROWS);
        for RunningReply { queued, lease, .. } in running {
            prefixes.extend(lease, &queued.reply.tokens);
            let last = lease.slots.len() - 1;
            if planned.contains(&lease.slots[last]) {
                continue;
            }
            // The last token is read even if it is cached, since its output is needed.
            let start = prefixes.filled(lease).min(last);
            let end = if last - start <= room { last + 1 } else { start + room };
            room = room.saturating_sub(last - start);
            prefixes.fill(&lease.slots[start..end]);
            planned.extend(lease.slots[start..end].iter().copied());
            if start < end {
                pieces.push((start..end, &*queued, &*lease));
            }
        }
        // The portable kernels batch neighbours of one length.
        pieces.sort_by_key(|(positions, ..)| positions.len());
        let mut rows = Rows::default();
        for (positions, queued, lease) in pieces {
            let own = rows.slots.len()..rows.slots.len() + positions.len();
            rows.slots.extend(&lease.slots[positions.clone()]);
            rows.adapted.resize(own.end, queued.adapted);
            rows.blocks.push(QueryBlock { rows: own, keys: spans(&lease.slots[..positions.end]) });
            rows.inputs.extend(&queued.reply.tokens, &queued.reply.images, positions);
        }
        rows
    }

    fn forward(&self, rows: &Rows) -> Result<(Pass<'_>, Tensor)> {
        let decoder = self.decoder;
        let parameters = self.parameters.as_ref().filter(|_| rows.adapted.contains(&true));
        let mut batch = decoder.upload(&rows.inputs, &rows.blocks)?;
        batch.slots = Some(decoder.indices(rows.slots.iter().copied())?);
        if parameters.is_some() && rows.adapted.contains(&false) {
            batch.adapted_rows = Some(decoder.indices(rows.adapted.iter().map(|&it| it.into()))?);
        }
        let pass = decoder.pass(parameters, batch)?;
        let mut hidden = pass.embed()?;
        rows.inputs.insert_images(&hidden)?;
        for (layer, cache) in pass.weights.layers.iter().zip(&self.cache.layers) {
            hidden = layer.forward(&pass, &hidden, cache)?.0;
        }
        Ok((pass, hidden))
    }

    /// Each reply samples from its row of `hidden`. They are sorted by that, and either all or none
    /// of them choose among few tokens.
    fn sample(
        &self,
        pass: &Pass<'_>,
        hidden: &Tensor,
        ready: &mut [(usize, &mut RunningReply)],
    ) -> Result<()> {
        let decoder = self.decoder;
        let mut rows: Vec<_> = ready.iter().map(|&(row, _)| row).collect();
        rows.dedup();
        let picked = pass.kernels.gather_rows(hidden, &decoder.indices(rows.iter().copied())?)?;
        let requests = ready.iter_mut().map(|(row, running)| {
            running.queued.reply.next_request(rows.partition_point(|other| other < row))
        });
        let normed = pass.weights.final_norm.forward(pass, &picked)?;
        let sampled = pass.weights.lm_head.value.sample(&normed, &requests.collect::<Vec<_>>())?;
        ready.par_iter_mut().zip(sampled).for_each(|((_, running), sampled)| {
            running.failure = running.queued.reply.accept(sampled).err();
        });
        Ok(())
    }
}

fn spans(slots: &[usize]) -> Vec<Range<usize>> {
    slots.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}
