//! Assigns queries and keys to thread blocks. attention.cu describes the encoding.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use crate::kernels::cuda::launcher::to_u32;
use crate::kernels::cuda::source::Tuning;
use crate::tree::{QueryBlock, spans_within};

/// Mirrors the struct in attention.cu.
#[derive(Clone)]
struct QueryTile {
    tokens: Range<usize>,
    /// A range of the slot list.
    keys: Range<usize>,
    visible: usize,
    part: usize,
}

/// Tiles of queries, and a list of the slots of their keys.
#[derive(Default)]
pub(crate) struct TilePlan {
    tiles: Vec<QueryTile>,
    /// Each span of slots, with its offset in the list.
    spans: Vec<(usize, Range<usize>)>,
    /// The length of the list.
    pub keys: usize,
}

fn pieces(whole: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(length).map(move |start| start..whole.end.min(start + length))
}

impl TilePlan {
    /// Each query sees its block's keys up to its own.
    pub(super) fn causal(blocks: &[QueryBlock], tile_tokens: usize) -> Self {
        let mut plan = Self::default();
        for block in blocks {
            let listed = plan.list(block.keys.iter().cloned());
            plan.tiles.extend(pieces(block.rows.clone(), tile_tokens).map(|tokens| {
                let keys = listed.start..listed.end - (block.rows.end - tokens.end);
                QueryTile { visible: keys.len() + 1 - tokens.len(), tokens, keys, part: 0 }
            }));
        }
        plan
    }

    /// Each query sees all of its window.
    pub(super) fn within(windows: &[Range<usize>], tile_tokens: usize) -> Self {
        let mut plan = Self::default();
        for window in windows {
            let keys = plan.list([window.clone()]);
            plan.add_unmasked(window.clone(), tile_tokens, keys, 0);
        }
        plan
    }

    pub(super) fn tiles(&self) -> usize {
        self.tiles.len()
    }

    /// The longest tiles come first, so that short ones keep the GPU busy at the end.
    pub fn into_words(mut self) -> Vec<u32> {
        self.tiles.sort_by_key(|tile| Reverse(tile.keys.len()));
        let tiles = self.tiles.iter().flat_map(|QueryTile { tokens, keys, visible, part }| {
            [tokens.start, tokens.len(), keys.start, keys.len(), *visible, *part]
        });
        let spans = self.spans.iter().flat_map(|(start, slots)| [*start, slots.start, slots.len()]);
        [self.tiles.len(), self.spans.len()]
            .into_iter()
            .chain(tiles)
            .chain(spans)
            .map(to_u32)
            .collect()
    }

    /// Appends slots to the list, and returns their range in it.
    fn list(&mut self, spans: impl IntoIterator<Item = Range<usize>>) -> Range<usize> {
        let start = self.keys;
        for span in spans {
            self.keys += span.len();
            self.spans.push((self.keys - span.len(), span));
        }
        start..self.keys
    }

    fn add_unmasked(
        &mut self,
        rows: Range<usize>,
        tile_tokens: usize,
        keys: Range<usize>,
        part: usize,
    ) {
        let tile = |tokens| QueryTile { tokens, keys: keys.clone(), visible: keys.len(), part };
        self.tiles.extend(pieces(rows, tile_tokens).map(tile));
    }
}

/// For rows of one token each. Keys that neighbouring rows share, such as a group's prompt, are
/// read once for all of them, and long runs of keys are split so that a few rows fill the card.
pub(crate) struct DecodePlan {
    pub plan: TilePlan,
    /// For each row, the number of tiles that its keys are split among.
    pub parts: Vec<u32>,
}

/// Keys that a range of adjacent rows share.
struct SharedKeys {
    rows: Range<usize>,
    positions: Range<usize>,
}

impl DecodePlan {
    /// Orders rows so that those with a common prefix are adjacent. A slot identifies its prefix.
    pub fn order(paths: &[Vec<Range<usize>>]) -> Vec<usize> {
        let spans = |row: usize| paths[row].iter().map(|span| (span.start, span.end));
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by(|&a, &b| spans(a).cmp(spans(b)));
        order
    }

    /// `paths` holds the slots that each row attends to, sorted by [`Self::order`]. About
    /// `wanted_tiles` tiles saturate the GPU.
    pub fn new(
        paths: &[&[Range<usize>]],
        tile_tokens: usize,
        wanted_tiles: usize,
        max_parts: usize,
        tuning: &Tuning,
    ) -> Self {
        let runs = shared_keys(paths, tuning.shared_keys, max_parts / 2);
        let reads = |run: &SharedKeys| run.positions.len() * run.rows.len().div_ceil(tile_tokens);
        let split = (runs.iter().map(reads).sum::<usize>() / wanted_tiles).max(tuning.decode_split);
        // Reserve one partial result in each row for every run that is not yet planned.
        let mut remaining = vec![0; paths.len()];
        runs.iter().for_each(|run| remaining[run.rows.clone()].iter_mut().for_each(|it| *it += 1));
        let (mut plan, mut parts) = (TilePlan::default(), vec![0; paths.len()]);
        for SharedKeys { rows, positions } in runs {
            let first = parts[rows.start] as usize;
            let most = (max_parts - first) / remaining[rows.clone()].iter().max().unwrap_or(&1);
            let count = positions.len().div_ceil(split).min(most);
            let length = positions.len().div_ceil(count).next_multiple_of(tuning.key_tile);
            let listed = plan.list(spans_within(paths[rows.start], positions));
            for (part, keys) in (first..).zip(pieces(listed, length)) {
                plan.add_unmasked(rows.clone(), tile_tokens, keys, part);
                parts[rows.clone()].fill(to_u32(part + 1));
            }
            remaining[rows].iter_mut().for_each(|it| *it -= 1);
        }
        Self { plan, parts }
    }
}

/// Cuts each path into at most `max_depth` runs, and lists a run before those that continue it.
/// Fewer than `least` keys are not worth a tile of their own, and go with what follows them.
fn shared_keys(paths: &[&[Range<usize>]], least: usize, max_depth: usize) -> Vec<SharedKeys> {
    let shared = Vec::from_iter(paths.windows(2).map(|pair| shared_length(pair[0], pair[1])));
    let (mut runs, mut open) = (Vec::new(), vec![(0..paths.len(), 0, 1)]);
    while let Some((rows, mut start, mut depth)) = open.pop() {
        let between = &shared[rows.start..rows.end - 1];
        let is_alone = between.is_empty();
        let own_end = || paths[rows.start].iter().map(Range::len).sum();
        let end = between.iter().copied().min().unwrap_or_else(own_end);
        if end > start && (is_alone || (end - start >= least && depth < max_depth)) {
            runs.push(SharedKeys { rows: rows.clone(), positions: start..end });
            (start, depth) = (end, depth + 1);
        }
        let mut first = rows.start;
        for branch in between.split(|&length| length == end).filter(|_| !is_alone) {
            open.push((first..first + branch.len() + 1, start, depth));
            first += branch.len() + 1;
        }
    }
    runs
}

/// Adjacent slots are always merged into one span, so paths diverge at the first unequal span.
fn shared_length(a: &[Range<usize>], b: &[Range<usize>]) -> usize {
    let equal = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let last = a.get(equal).zip(b.get(equal)).filter(|(a, b)| a.start == b.start);
    a[..equal].iter().map(Range::len).sum::<usize>() + last.map_or(0, |(a, b)| a.len().min(b.len()))
}

/// Mirrors `KeyGradArgs` and `KeyGradSumArgs` in attention_backward.cu.
pub(super) struct KeyGradPlan {
    pub subtree_ends: Vec<u32>,
    pub work: Vec<[u32; 4]>,
    pub first_parts: Vec<u32>,
}

impl KeyGradPlan {
    /// `blocks` come from a prefix tree. About `wanted_items` work items saturate the GPU.
    pub fn new(blocks: &[QueryBlock], tile_keys: usize, wanted_items: usize) -> Self {
        let mut subtree_ends = vec![0; blocks.last().map_or(0, |block| block.rows.end)];
        for block in blocks {
            block
                .keys
                .iter()
                .for_each(|span| subtree_ends[span.clone()].fill(to_u32(block.rows.end)));
        }
        let tiles = subtree_ends.chunks(tile_keys).zip((0..).step_by(tile_keys));
        let seen_by =
            tiles.map(|(ends, first)| first..ends.iter().max().map_or(0, |&it| it as usize));
        let seen_by: Vec<_> = seen_by.collect();
        let split = (seen_by.iter().map(Range::len).sum::<usize>() / wanted_items).max(tile_keys);
        let (mut work, mut first_parts) = (Vec::new(), vec![0]);
        for queries in seen_by {
            let length = queries.len().div_ceil(queries.len().div_ceil(split));
            for tokens in pieces(queries.clone(), length) {
                work.push([queries.start, tokens.start, tokens.end, work.len()].map(to_u32));
            }
            first_parts.push(to_u32(work.len()));
        }
        work.sort_by_key(|&[_, start, end, _]| Reverse(end - start));
        Self { subtree_ends, work, first_parts }
    }
}
