//! One pass for a batch of replies: it reads what the cache lacks of each, be that a prompt, a run
//! of forced tokens or one drawn token, and then draws for those that are read to their end.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use candle_core::{DType, Tensor};
use rayon::prelude::*;
use roundpen_core::PolicyError;

use crate::cache::{Cache, Lease};
use crate::decoder::LOGIT_ROWS;
use crate::grammar::Allowed;
use crate::inputs::Inputs;
use crate::layer::{CacheRows, Pass};
use crate::scheduler::Job;
use crate::shortlist::Shortlist;
use crate::tree::Block;
use crate::{Decoder, Parameters};

/// A pass reads at most so many tokens beyond one for each reply, to bound the activations.
pub(crate) const PROMPT_ROWS: usize = 1024;

/// A reply in the batch.
pub(crate) struct Open {
    pub job: Job,
    pub lease: Lease,
    pub failure: Option<PolicyError>,
}

impl Open {
    fn few(&self) -> Option<&[u32]> {
        self.job.reply.choice.as_ref().and_then(Allowed::few)
    }
}

/// The tokens of one pass.
#[derive(Default)]
struct Rows {
    inputs: Inputs,
    slots: Vec<usize>,
    adapted: Vec<bool>,
    blocks: Vec<Block>,
}

pub(crate) struct Sampler<'a> {
    pub decoder: &'a Decoder,
    pub parameters: Option<Parameters>,
    pub cache: Cache,
}

impl Sampler<'_> {
    pub fn step(&mut self, open: &mut [Open]) -> Result<()> {
        if self.parameters.as_ref().is_none_or(|it| it.config.enabled) {
            return self.step_together(open);
        }
        // With LoRA off, the base model has no weight in common with the trained one.
        open.sort_by_key(|open| open.job.adapted);
        let kinds = open.chunk_by_mut(|a, b| a.job.adapted == b.job.adapted);
        kinds.into_iter().try_for_each(|alike| self.step_together(alike))
    }

    fn step_together(&mut self, open: &mut [Open]) -> Result<()> {
        let rows = self.plan(open);
        tracing::trace!(replies = open.len(), tokens = rows.slots.len(), "sampling pass");
        self.cache.grow(self.decoder)?;
        let (pass, hidden) = self.forward(&rows)?;

        let row_of: HashMap<usize, usize> = rows.slots.iter().copied().zip(0..).collect();
        let ready =
            open.iter_mut().filter_map(|open| Some((*row_of.get(open.lease.slots.last()?)?, open)));
        let (few, many): (Vec<_>, Vec<_>) = ready.partition(|(_, open)| open.few().is_some());
        for mut ready in [few, many] {
            ready.sort_by_key(|&(row, _)| row);
            ready.chunks_mut(LOGIT_ROWS).try_for_each(|chunk| self.draw(&pass, &hidden, chunk))?;
        }
        Ok(())
    }

    /// A token that several replies share is read once. Each layer stores all keys before it
    /// attends, so a row may see those that another reply has put into the same pass.
    fn plan(&mut self, open: &mut [Open]) -> Rows {
        let prefixes = &mut self.cache.prefixes;
        let (mut pieces, mut planned, mut room) = (Vec::new(), HashSet::new(), PROMPT_ROWS);
        for Open { job, lease, .. } in open {
            prefixes.extend(lease, &job.reply.tokens);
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
                pieces.push((start..end, &*job, &*lease));
            }
        }
        // The portable kernels batch neighbours of one length.
        pieces.sort_by_key(|(positions, ..)| positions.len());
        let mut rows = Rows::default();
        for (positions, job, lease) in pieces {
            let own = rows.slots.len()..rows.slots.len() + positions.len();
            rows.slots.extend(&lease.slots[positions.clone()]);
            rows.adapted.resize(own.end, job.adapted);
            rows.blocks.push(Block { rows: own, keys: spans(&lease.slots[..positions.end]) });
            rows.inputs.extend(&job.reply.tokens, &job.reply.images, positions);
        }
        rows
    }

    fn forward(&self, rows: &Rows) -> Result<(Pass<'_>, Tensor)> {
        let decoder = self.decoder;
        let parameters = self.parameters.as_ref().filter(|_| rows.adapted.contains(&true));
        let mut pass = decoder.pass(parameters, &rows.inputs, &rows.blocks)?;
        if parameters.is_some() && rows.adapted.contains(&false) {
            let shares = rows.adapted.iter().map(|&adapted| f32::from(adapted));
            pass.adapted_rows =
                Some(Tensor::from_iter(shares, &decoder.placement.device)?.unsqueeze(1)?);
        }
        let slots = &decoder.indices(rows.slots.iter().copied())?;
        let mut hidden = decoder.embed(pass.body, &rows.inputs)?;
        for (layer, keys_and_values) in pass.body.layers.iter().zip(&self.cache.layers) {
            hidden = layer.forward(&pass, &hidden, Some(CacheRows { keys_and_values, slots }))?.0;
        }
        Ok((pass, hidden))
    }

    /// Each reply draws from its row of `hidden`. They are sorted by that, and either all or none
    /// of them choose among few tokens.
    fn draw(
        &self,
        pass: &Pass<'_>,
        hidden: &Tensor,
        ready: &mut [(usize, &mut Open)],
    ) -> Result<()> {
        let decoder = self.decoder;
        let mut rows: Vec<_> = ready.iter().map(|&(row, _)| row).collect();
        rows.dedup();
        let picked = hidden.index_select(&decoder.indices(rows.iter().copied())?, 0)?;
        let shortlist = Shortlist::new(pass.body, ready.iter().filter_map(|(_, open)| open.few()))?;
        let head = shortlist.as_ref().map_or(&*pass.body.head.value, |shortlist| &*shortlist.head);
        let logits = head.forward(&pass.norm(&picked, &pass.body.final_norm)?)?;
        let rolls: Vec<_> = ready.iter_mut().map(|(_, open)| open.job.reply.roll()).collect();
        let asks = ready.iter().zip(rolls).map(|((row, open), uniform)| {
            open.job.reply.ask(rows.partition_point(|other| other < row), uniform)
        });
        let drawn = match &shortlist {
            None => pass.kernels.draw(&logits, &asks.collect::<Vec<_>>())?,
            Some(shortlist) => {
                let logits = logits.to_dtype(DType::F32)?.to_vec2::<f32>()?;
                let drawn = asks.zip(&*ready).map(|(ask, (_, open))| {
                    let columns = shortlist.columns(open.few().unwrap_or_default());
                    let own: Vec<_> = columns.map(|at| logits[ask.row][at]).collect();
                    ask.draw(&own, &mut Vec::new())
                });
                drawn.collect()
            }
        };
        ready.par_iter_mut().zip(drawn).for_each(|((_, open), drawn)| {
            open.failure = open.job.reply.take(drawn).err();
        });
        Ok(())
    }
}

fn spans(slots: &[usize]) -> Vec<Range<usize>> {
    slots.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}
