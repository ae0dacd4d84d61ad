//! Decoding passes as CUDA graphs: one upload, one replay and one download for each.
//!
//! A graph is recorded for each of a few batch sizes, and batches are padded to one of them.
//! Everything that differs between passes is in one buffer of u32 words:
//!
//! ```text
//! tokens | positions | slots | adapted | logit rows | parts | requests | rope | attention plan | masks
//! ```

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use candle_core::{DType, Tensor};
use roundpen_gpu::{Graph, Scratch};

use super::attention::{DecodeAttention, DecodePlan, KeyList, tile_tokens};
use super::launcher::{Launcher, NONE, rope_pairs, to_u32};
use super::lm_head::{MaskWriter, REQUEST_WORDS, RESULT_VALUES, sampled_tokens};
use crate::inputs::Inputs;
use crate::kernels::DeviceBatch;
use crate::rope::Rope;
use crate::sample::{SampleRow, SampledToken};
use crate::tree::QueryBlock;

pub(crate) const MAX_GRAPH_ROWS: usize = 1024;
/// The most rows beyond one per reply, such as grammar-forced tokens. Each row attends on its own
/// here, so a longer prefill is faster without a graph.
const MAX_EXTRA_ROWS: usize = 128;
/// Words per row in each section of the buffer, up to the RoPE pairs.
const SECTIONS: [usize; 7] = [1, 3, 1, 1, 1, 1, REQUEST_WORDS];

/// One pass of the sampler.
pub(crate) struct DecodeBatch<'a> {
    pub inputs: &'a Inputs,
    /// The slots and the keys of the rows.
    pub slots: &'a [usize],
    pub blocks: &'a [QueryBlock],
    /// Whether each row uses the trained parameters.
    pub adapted: &'a [bool],
    /// The rows whose logits the requests name.
    pub logit_rows: &'a [usize],
    pub requests: &'a [SampleRow<'a>],
    pub rope: &'a Rope,
    pub vocabulary: usize,
}

/// The forward pass: takes a batch and the rows whose logits are wanted, and returns those logits.
/// It must call its last argument before each layer, and before the LM head.
pub(crate) type Forward<'a> = &'a dyn Fn(DeviceBatch, &Tensor, &dyn Fn()) -> Result<Tensor>;

/// The batch size, and whether the batch has trained rows and base-model rows.
type GraphKey = (usize, [bool; 2]);

pub(crate) struct DecodeGraphs {
    launcher: Arc<Launcher>,
    /// The uploaded words, and the list of slots.
    buffers: Option<[Tensor; 2]>,
    /// Each graph, with its output buffer.
    graphs: HashMap<GraphKey, (Graph, Tensor)>,
    scratch: Scratch,
}

/// Padding is cheap: a small batch is memory-bound, and padding rows have no keys.
fn batch_size(rows: usize) -> usize {
    if rows <= 128 { rows.next_power_of_two().max(8) } else { rows.next_multiple_of(64) }
}

/// A small batch needs more KV splits to saturate the GPU.
fn max_parts(size: usize) -> usize {
    (2048 / size).clamp(8, 64)
}

impl DecodeGraphs {
    pub(super) fn new(launcher: Arc<Launcher>) -> Self {
        Self { launcher, buffers: None, graphs: HashMap::new(), scratch: Scratch::default() }
    }

    pub fn accepts(inputs: &Inputs, blocks: &[QueryBlock]) -> bool {
        let most = MAX_GRAPH_ROWS.min(blocks.len() + MAX_EXTRA_ROWS);
        inputs.tokens.len() <= most && !inputs.has_images()
    }

    /// Must be called when the KV cache or the weights move, and frees all that the graphs hold.
    pub fn clear(&mut self) {
        *self = Self::new(self.launcher.clone());
    }

    /// `forward` is called only to record a missing graph.
    pub fn run(
        &mut self,
        batch: &DecodeBatch<'_>,
        forward: Forward<'_>,
    ) -> Result<Vec<Option<SampledToken>>> {
        let size = batch_size(batch.slots.len().max(batch.requests.len()));
        let key = (size, [true, false].map(|it| batch.adapted.contains(&it)));
        let (words, keys) = self.encode(batch, size);
        let buffers = self.reserve([words.len(), keys])?;
        if !self.graphs.contains_key(&key) {
            let recorded = self.record(key, &buffers, batch.rope, forward)?;
            self.graphs.insert(key, recorded);
        }
        let (stream, (graph, results)) = (&self.launcher.stream, &self.graphs[&key]);
        stream.upload_into(&buffers[0], &words)?;
        stream.replay(graph)?;
        Ok(sampled_tokens(&stream.download(results)?).take(batch.requests.len()).collect())
    }

    /// The words, and the length of the list of slots.
    fn encode(&self, batch: &DecodeBatch<'_>, size: usize) -> (Vec<u32>, usize) {
        let Launcher { stream, tuning, heads, .. } = &*self.launcher;
        let rows = batch.blocks.iter().flat_map(|block| block.split(1));
        let paths: Vec<Vec<Range<usize>>> = rows.map(|row| row.keys).collect();
        let order = DecodePlan::order(&paths);
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        let sorted = Vec::from_iter(order.iter().map(|&row| &paths[row][..]));
        let tiles = (tuning.decode_blocks * stream.multiprocessors()).div_ceil(heads.key_value);
        let DecodePlan { plan, parts } =
            DecodePlan::new(&sorted, tile_tokens(&self.launcher), tiles, max_parts(size), tuning);

        let (keys, mut rest) = (plan.keys, plan.into_words());
        let mut masks = MaskWriter::new(&mut rest, batch.vocabulary);
        let requests = batch.requests.iter().flat_map(|it| masks.request(it)).collect();
        let of_rows =
            |word: &dyn Fn(usize) -> u32| Vec::from_iter(order.iter().map(|&row| word(row)));
        // Each section, with its padding value.
        let sections = [
            (of_rows(&|row| batch.inputs.tokens[row]), 0),
            (order.iter().flat_map(|&row| batch.inputs.positions[row].map(to_u32)).collect(), 0),
            (of_rows(&|row| to_u32(batch.slots[row])), NONE),
            (of_rows(&|row| batch.adapted[row].into()), 0),
            (batch.logit_rows.iter().map(|&row| to_u32(places[row])).collect(), 0),
            (parts, 0),
            (requests, NONE),
        ];
        let mut words = Vec::with_capacity(size * SECTIONS.iter().sum::<usize>() + rest.len());
        for ((section, filler), width) in sections.into_iter().zip(SECTIONS) {
            words.extend(section.into_iter().chain(std::iter::repeat(filler)).take(size * width));
        }
        words.extend(rope_pairs(batch.rope).into_iter().chain(rest));
        (words, keys)
    }

    /// Buffers of at least these lengths. Reallocating invalidates the graphs, so it overallocates.
    fn reserve(&mut self, lengths: [usize; 2]) -> Result<[Tensor; 2]> {
        let held = [0, 1].map(|at| self.buffers.as_ref().map_or(0, |it| it[at].elem_count()));
        if let Some(buffers) =
            self.buffers.as_ref().filter(|_| (0..2).all(|at| lengths[at] <= held[at]))
        {
            return Ok(buffers.clone());
        }
        self.graphs.clear();
        let vector = |at: usize| {
            let length = (4 * lengths[at]).max(held[at]).max(1 << 20);
            self.launcher.stream.empty((1, length), DType::U32)?.flatten_all()
        };
        Ok(self.buffers.insert([vector(0)?, vector(1)?]).clone())
    }

    fn record(
        &mut self,
        (size, kinds): GraphKey,
        [words, slots_of_keys]: &[Tensor; 2],
        rope: &Rope,
        forward: Forward<'_>,
    ) -> Result<(Graph, Tensor)> {
        let (launcher, stream) = (&self.launcher, &self.launcher.stream);
        let mut end = 0;
        let [tokens, positions, slots, adapted, logit_rows, parts, requests] =
            SECTIONS.map(|width| {
                end += size * width;
                words.narrow(0, end - size * width, size * width)
            });
        let positions = positions?.reshape((size, ()))?;
        let requests = requests?.reshape((size, ()))?;
        let pairs = words.narrow(0, end, rope_pairs(rope).len())?.reshape(((), 2))?;
        let plan = words.narrow(
            0,
            end + pairs.elem_count(),
            words.elem_count() - end - pairs.elem_count(),
        )?;
        let results = stream.empty((size, RESULT_VALUES), DType::F32)?;
        let graph = stream.record(&mut self.scratch, || {
            let keys = KeyList { plan: plan.clone(), slots: slots_of_keys.clone() };
            keys.expand(launcher)?;
            let (launcher, max_parts) = (launcher.clone(), max_parts(size));
            let batch = DeviceBatch {
                tokens: tokens?,
                rotation: launcher.rotation(&positions, &pairs, rope)?,
                attention: Box::new(DecodeAttention { launcher, keys, parts: parts?, max_parts }),
                slots: Some(slots?),
                adapted_rows: (kinds == [true; 2]).then_some(adapted?),
            };
            let logits = forward(batch, &logit_rows?, &|| stream.next_layer())?;
            Ok(self.launcher.launch("sample", size, &[&logits, &requests, &plan, &results])?)
        })?;
        Ok((graph, results))
    }
}
