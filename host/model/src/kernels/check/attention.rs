//! The cases of rotary embeddings and attention.

use std::cell::RefCell;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use roundpen_core::Sampling;
use serde_json::json;

use super::{Trial, split};
use crate::architecture::Heads;
use crate::grammar::Allowed;
use crate::inputs::{Images, Inputs};
use crate::kernels::{CacheWrite, DecodeBatch, DeviceBatch, QkNorm};
use crate::rope::{Rope, Rotation};
use crate::sample::SampleRow;
use crate::tree::{QueryBlock, Tree, push_slot};

fn widths(Heads { query, key_value, width }: Heads) -> [usize; 3] {
    [query * width, key_value * width, key_value * width]
}

/// A RoPE with a YaRN amplitude and all three M-RoPE axes.
fn model_rope(width: usize) -> Result<Rope> {
    let sections = [width / 6, width / 6, width / 2 - 2 * (width / 6)];
    let config =
        json!({"rope_scaling": {"type": "yarn", "factor": 4.0, "mrope_section": sections}});
    Rope::from_config(&config, width, 4096)?.0.with_axes(&config)
}

fn random_rotation(trial: &mut Trial<'_>, rows: usize) -> Result<Rotation> {
    let positions = Vec::from_iter((0..rows).map(|_| [(); 3].map(|()| trial.within(0..200_000))));
    Ok(trial.kernels.rotation(&model_rope(trial.shape.heads.width)?, &positions)?)
}

pub(super) fn rotation(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let rows = trial.within(1..90);
    let Rotation { cos, sin } = random_rotation(trial, rows)?;
    Ok(vec![cos, sin])
}

pub(super) fn rope(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let (kernels, heads, rows) = (trial.kernels, trial.shape.heads, trial.within(2..20));
    let (rotation, [query_width, key_width, _]) = (random_rotation(trial, rows)?, widths(heads));
    let weights = [trial.floats(heads.width)?, trial.floats(heads.width)?];
    let norm = QkNorm { weights: weights.each_ref(), eps: 0.5 };
    let slots = trial.upload(&Vec::from_iter((0..rows as u32).map(|row| row * 7 % 23)))?;
    let mut results = Vec::new();
    for (has_norm, has_cache) in [(false, false), (false, true), (true, false), (true, true)] {
        let [keys, values] =
            [trial.activations((23, key_width))?, trial.activations((23, key_width))?];
        let cache = has_cache.then_some(CacheWrite { keys: &keys, values: &values, slots: &slots });
        let qkv = trial.side_by_side(rows, widths(heads))?;
        results.extend(kernels.rope(qkv, has_norm.then_some(norm), &rotation, cache)?);
    }
    let mut pair = || trial.side_by_side(rows, [query_width, key_width]);
    results.extend(kernels.rope_backward(pair()?, &rotation)?);
    results.extend(kernels.qk_norm_backward(&pair()?, norm, pair()?)?);
    Ok(results)
}

/// A shared prefix of several tiles, with branches at its end, its middle and its start.
pub(super) fn tree(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let trunk = Vec::from_iter(0..trial.within(70..140));
    let forks = [trunk.len(), trunk.len(), trial.within(1..trunk.len()), 0];
    let branch = |(at, fork): (usize, usize)| {
        [&trunk[..fork], &vec![1000 + at; trial.within(1..30)]].concat()
    };
    let sequences = Vec::from_iter(forks.into_iter().enumerate().map(branch));
    let Tree { blocks, .. } = Tree::new(&Vec::from_iter(sequences.iter().map(Vec::as_slice)));
    let (rows, heads) = (blocks.iter().map(|block| block.rows.len()).sum(), trial.shape.heads);
    let qkv = trial.side_by_side(rows, widths(heads))?;
    let grad = trial.activations((rows, widths(heads)[0]))?;
    let attention = trial.kernels.attention(&blocks, heads)?;
    let output = attention.forward(&qkv)?;
    Ok([&attention.backward(&qkv, &output, &grad)?[..], &[output.values]].concat())
}

/// Sequences in a KV cache: two that share a long prompt, one that shares a little, one alone.
struct CachedSequences {
    slots: Vec<Vec<usize>>,
    free: usize,
}

const CACHE_SLOTS: usize = 2400;

impl CachedSequences {
    fn new(trial: &mut Trial<'_>) -> Self {
        let mut all = Self { slots: vec![Vec::new(); 4], free: 0 };
        all.extend(trial, 0, 70..150);
        (all.slots[2], all.slots[3]) = (all.slots[0].clone(), all.slots[0][..9].to_vec());
        for (sequence, lengths) in [0..70, 0..3, 260..400, 0..70].into_iter().enumerate() {
            all.extend(trial, sequence, lengths);
        }
        all
    }

    /// Returns the new slots, with occasional gaps between them.
    fn extend(
        &mut self,
        trial: &mut Trial<'_>,
        sequence: usize,
        lengths: std::ops::Range<usize>,
    ) -> Vec<usize> {
        let new = Vec::from_iter((0..trial.within(lengths)).map(|_| {
            self.free += if trial.within(0..20) == 0 { 3 } else { 1 };
            self.free
        }));
        self.slots[sequence].extend(&new);
        new
    }

    /// A pass that adds some tokens to each sequence: its blocks, and the slots of its rows.
    fn pass(&mut self, trial: &mut Trial<'_>, most: usize) -> (Vec<QueryBlock>, Vec<usize>) {
        let (mut blocks, mut slots) = (Vec::new(), Vec::new());
        for sequence in 0..self.slots.len() {
            let (start, mut keys) = (slots.len(), Vec::new());
            slots.extend(self.extend(trial, sequence, 1..most + 1));
            self.slots[sequence].iter().for_each(|&slot| push_slot(&mut keys, slot));
            blocks.push(QueryBlock { rows: start..slots.len(), keys });
        }
        (blocks, slots)
    }

    /// A key or value cache, with NaN in the unused slots.
    fn cache(&self, trial: &mut Trial<'_>) -> Result<Tensor> {
        let mut poison = vec![f32::NAN; CACHE_SLOTS];
        self.slots.iter().flatten().for_each(|&slot| poison[slot] = 0.0);
        let values = trial.values((CACHE_SLOTS, widths(trial.shape.heads)[1]))?;
        let values =
            values.broadcast_add(&Tensor::from_vec(poison, (CACHE_SLOTS, 1), &Device::Cpu)?)?;
        Ok(trial.kernels.ops().place_table(&values)?)
    }
}

pub(super) fn prefill(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let (mut sequences, heads) = (CachedSequences::new(trial), trial.shape.heads);
    let (blocks, slots) = sequences.pass(trial, 14);
    let queries = trial.activations((slots.len(), widths(heads)[0]))?;
    let qkv = [queries, sequences.cache(trial)?, sequences.cache(trial)?];
    Ok(vec![trial.kernels.attention(&blocks, heads)?.forward(&qkv)?.values])
}

pub(super) fn windows(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let Some(width) = trial.shape.tower_head else { return Ok(Vec::new()) };
    let ends = [0, 1, trial.within(2..60), trial.within(130..200)];
    let windows = Vec::from_iter(ends.windows(2).map(|pair| pair[0]..pair[1]));
    let mut random = || trial.activations((ends[3], 2 * width));
    let qkv = [random()?, random()?, random()?];
    Ok(vec![trial.kernels.window_attention(&windows, 2, qkv.each_ref())?])
}

/// Three passes of a single attention layer. The graph is recorded only in the first. `between`
/// takes the cache after each pass, and returns the cache for the next.
pub(super) fn decode(
    trial: &mut Trial<'_>,
    between: fn([Tensor; 2]) -> Result<[Tensor; 2]>,
) -> Result<Vec<Tensor>> {
    const VOCABULARY: usize = 40;
    let (kernels, heads, mut sequences) =
        (trial.kernels, trial.shape.heads, CachedSequences::new(trial));
    let (rope, all_widths) = (model_rope(heads.width)?, widths(heads));
    let table = trial.activations((VOCABULARY, all_widths.iter().sum::<usize>()))?;
    let lm_head = kernels.lm_head(&trial.values((VOCABULARY, all_widths[0]))?)?;
    let mut cache = [sequences.cache(trial)?, sequences.cache(trial)?];
    let (mut graphs, mut results, attended) =
        (kernels.decode_graphs(), Vec::new(), RefCell::new(None));
    for _ in 0..3 {
        let forward = |batch: DeviceBatch, logit_rows: &Tensor, _: &dyn Fn()| {
            let qkv = split(kernels, &kernels.gather_rows(&table, &batch.tokens)?, all_widths)?;
            let slots = batch.slots.as_ref().context("a batch lacks its slots")?;
            let write = CacheWrite { keys: &cache[0], values: &cache[1], slots };
            let rotated = kernels.rope(qkv, None, &batch.rotation, Some(write))?;
            let output = batch.attention.forward(&rotated)?;
            let picked = kernels.gather_rows(&output.values, logit_rows)?;
            attended.replace(Some(picked.clone()));
            Ok(lm_head.logits(&picked)?)
        };
        let ((blocks, slots), mut inputs) = (sequences.pass(trial, 2), Inputs::default());
        let symbols =
            Vec::from_iter(trial.indices(100 + slots.len(), VOCABULARY).into_iter().map(u64::from));
        inputs.extend(&symbols, &Images::default(), 100..symbols.len());
        let rows = Vec::from_iter(0..slots.len());
        if let Some(graphs) = &mut graphs {
            let (sampling, adapted) = (&Sampling::default(), &vec![false; rows.len()]);
            let requests = &[SampleRow { row: 0, allowed: &Allowed::Any, sampling, uniform: 0.5 }];
            let (inputs, slots, blocks, rope) = (&inputs, &slots, &blocks, &rope);
            let batch = DecodeBatch {
                inputs,
                slots,
                blocks,
                adapted,
                logit_rows: &rows,
                requests,
                rope,
                vocabulary: VOCABULARY,
            };
            graphs.run(&batch, &forward)?[0].context("its logits are not finite")?;
        } else {
            let words = |numbers: &[usize]| {
                trial.upload(&Vec::from_iter(numbers.iter().map(|&it| it as u32)))
            };
            let batch = DeviceBatch {
                slots: Some(words(&slots)?),
                ..DeviceBatch::new(kernels, &inputs, &blocks, &rope, heads)?
            };
            forward(batch, &words(&rows)?, &|| {})?;
        }
        let output: Tensor = attended.borrow().clone().context("the model has not run")?;
        results.push(output.narrow(0, 0, rows.len())?.force_contiguous()?);
        let written = trial.upload(&Vec::from_iter(slots.iter().map(|&slot| slot as u32)))?;
        for tensor in &cache {
            results.push(tensor.index_select(&written, 0)?);
        }
        cache = between(cache)?;
    }
    Ok(results)
}
