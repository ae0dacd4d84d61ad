//! One forward pass for a batch of replies. It computes each reply's uncached tokens (a prefill, a
//! run of forced tokens, or one decode step), and then samples for the replies that have caught up.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use candle_core::Tensor;
use rayon::prelude::*;
use roundpen_core::PolicyError;
use roundpen_core::config::{OrAuto, Size};

use crate::grammar::Allowed;
use crate::inputs::Inputs;
use crate::kernels::{DecodeBatch, DecodeGraphs, DeviceBatch};
use crate::kv_cache::{KvCache, Lease};
use crate::pass::Pass;
use crate::sample::{SampleRow, SampledToken};
use crate::scheduler::QueuedReply;
use crate::tree::{QueryBlock, spans_within};
use crate::{Decoder, Parameters};

pub(crate) struct RunningReply {
    pub queued: QueuedReply,
    pub lease: Lease,
    pub failure: Option<PolicyError>,
}

impl RunningReply {
    fn has_few_choices(&self) -> bool {
        self.queued.reply.choice.as_ref().and_then(Allowed::few).is_some()
    }
}

#[derive(Default)]
struct PassRows {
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

/// Replies that are ready to sample, each with its last row, sorted by that row.
type Ready<'a, 'b> = &'a mut [(usize, &'b mut RunningReply)];

impl<'a> Sampler<'a> {
    pub fn new(decoder: &'a Decoder, kv_cache: OrAuto<Size>) -> Self {
        Self { decoder, parameters: None, cache: KvCache::new(decoder, kv_cache) }
    }

    /// No reply may be in flight.
    pub fn set_parameters(&mut self, parameters: Option<Parameters>) {
        self.parameters = parameters;
        // Allocate the parameters first, so that the cache is sized from the remaining memory. If
        // this fails, so does the next pass.
        drop(self.decoder.enter(|| self.decoder.activate(self.parameters.as_ref()).map(drop)));
        // If there is no memory to compact the cache, drop its entries.
        if self.cache.shrink(self.decoder).is_err() {
            self.cache.clear();
        }
    }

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
        let row_of: HashMap<usize, usize> = rows.slots.iter().copied().zip(0..).collect();
        let mut ready = Vec::from_iter(
            running.iter_mut().filter_map(|it| Some((*row_of.get(it.lease.slots.last()?)?, it))),
        );
        ready.sort_by_key(|&(row, _)| row);

        let (decoder, KvCache { layers: cache, graphs, .. }) = (self.decoder, &mut self.cache);
        let parameters = self.parameters.as_ref().filter(|_| rows.adapted.contains(&true));
        let Some(graphs) =
            graphs.as_mut().filter(|_| DecodeGraphs::accepts(&rows.inputs, &rows.blocks))
        else {
            return without_graph(decoder, parameters, cache, &rows, ready);
        };
        decoder.activate(parameters)?;
        let record = |batch: DeviceBatch, logit_rows: &Tensor, next_layer: &dyn Fn()| {
            let pass = decoder.pass(parameters, batch)?;
            let hidden = forward(&pass, &rows.inputs, cache, next_layer)?;
            Ok(pass.weights.lm_head.value.logits(&final_norm(&pass, &hidden, logit_rows)?)?)
        };
        sample(&mut ready, |logit_rows, requests| {
            let PassRows { inputs, slots, adapted, blocks } = &rows;
            let (rope, vocabulary) = (&decoder.architecture.rope, decoder.architecture.vocabulary);
            let batch = DecodeBatch {
                inputs,
                slots,
                blocks,
                adapted,
                logit_rows,
                requests,
                rope,
                vocabulary,
            };
            graphs.run(&batch, &record)
        })
    }

    /// A token that several replies share is computed once. Each layer writes all keys before it
    /// attends, so a row can attend to keys that another reply adds in the same pass.
    fn plan(&mut self, running: &mut [RunningReply]) -> PassRows {
        let prefixes = &mut self.cache.prefixes;
        let (mut pieces, mut planned, mut room) =
            (Vec::new(), HashSet::new(), self.decoder.placement.kernels.prefill_rows());
        for RunningReply { queued, lease, .. } in running {
            prefixes.extend(lease, &queued.reply.tokens);
            let last = lease.slots.len() - 1;
            if planned.contains(&lease.slots[last]) {
                continue;
            }
            // The last token is recomputed even if it is cached, since its output is needed.
            let start = prefixes.filled(lease).min(last);
            let end = if last - start <= room { last + 1 } else { start + room };
            room = room.saturating_sub(last - start);
            prefixes.fill(&lease.slots[start..end]);
            planned.extend(lease.slots[start..end].iter().copied());
            if start < end {
                pieces.push((start..end, &*queued, &*lease));
            }
        }
        // The portable kernels batch adjacent blocks of equal length.
        pieces.sort_by_key(|(positions, ..)| positions.len());
        let mut rows = PassRows::default();
        for (positions, queued, lease) in pieces {
            let own = rows.slots.len()..rows.slots.len() + positions.len();
            rows.slots.extend(&lease.slots[positions.clone()]);
            rows.adapted.resize(own.end, queued.adapted);
            rows.blocks.push(QueryBlock {
                rows: own,
                keys: spans_within(&lease.spans, 0..positions.end).collect(),
            });
            rows.inputs.extend(&queued.reply.tokens, &queued.reply.images, positions);
        }
        rows
    }
}

/// Returns the output of the last layer. `next_layer` is called before each, and at the end.
fn forward(
    pass: &Pass<'_>,
    inputs: &Inputs,
    cache: &[Vec<Tensor>],
    next_layer: &dyn Fn(),
) -> Result<Tensor> {
    let mut hidden = pass.embed()?;
    inputs.insert_images(&hidden)?;
    for (layer, cache) in pass.weights.layers.iter().zip(cache) {
        next_layer();
        hidden = layer.forward(pass, &hidden, cache)?.0;
    }
    next_layer();
    Ok(hidden)
}

fn final_norm(pass: &Pass<'_>, hidden: &Tensor, rows: &Tensor) -> Result<Tensor> {
    Ok(pass.weights.final_norm.forward(pass, &pass.kernels.gather_rows(hidden, rows)?)?)
}

fn without_graph(
    decoder: &Decoder,
    parameters: Option<&Parameters>,
    cache: &[Vec<Tensor>],
    rows: &PassRows,
    ready: Vec<(usize, &mut RunningReply)>,
) -> Result<()> {
    let mut batch = decoder.upload(&rows.inputs, &rows.blocks)?;
    batch.slots = Some(decoder.indices(rows.slots.iter().copied())?);
    if parameters.is_some() && rows.adapted.contains(&false) {
        batch.adapted_rows = Some(decoder.indices(rows.adapted.iter().map(|&it| it.into()))?);
    }
    let pass = decoder.pass(parameters, batch)?;
    let hidden = forward(&pass, &rows.inputs, cache, &|| {})?;
    let (mut few, mut many): (Vec<_>, Vec<_>) =
        ready.into_iter().partition(|(_, it)| it.has_few_choices());
    let most = decoder.placement.kernels.logit_rows();
    few.chunks_mut(most).chain(many.chunks_mut(most)).try_for_each(|chunk| {
        sample(chunk, |logit_rows, requests| {
            let normed = final_norm(&pass, &hidden, &decoder.indices(logit_rows.iter().copied())?)?;
            Ok(pass.weights.lm_head.value.sample(&normed, requests)?)
        })
    })
}

/// Adds a token to each reply. `sample_rows` gets their distinct rows, and requests indexing those.
fn sample(
    ready: Ready<'_, '_>,
    sample_rows: impl FnOnce(&[usize], &[SampleRow<'_>]) -> Result<Vec<Option<SampledToken>>>,
) -> Result<()> {
    let mut rows = Vec::from_iter(ready.iter().map(|&(row, _)| row));
    rows.dedup();
    let requests = ready.iter_mut().map(|(row, running)| {
        running.queued.reply.next_request(rows.partition_point(|other| other < row))
    });
    let sampled = sample_rows(&rows, &Vec::from_iter(requests))?;
    // Only grammars and stop strings cost enough to be worth running in parallel.
    let is_costly = ready.iter().any(|(_, running)| running.queued.reply.is_constrained());
    let each =
        ready.par_iter_mut().zip(sampled).with_min_len(if is_costly { 1 } else { usize::MAX });
    each.for_each(|((_, running), sampled)| {
        running.failure = running.queued.reply.accept(sampled).err()
    });
    Ok(())
}
