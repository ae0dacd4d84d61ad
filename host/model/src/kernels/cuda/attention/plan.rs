//! Which block of the card takes which queries and keys. attention.cu describes the words.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use crate::kernels::cuda::launcher::small;
use crate::kernels::cuda::source::Tuning;
use crate::tree::{QueryBlock, spans_within};

/// As in attention.cu.
#[derive(Clone)]
struct QueryTile {
    tokens: Range<usize>,
    /// Of the list of slots.
    keys: Range<usize>,
    visible: usize,
    part: usize,
}

/// Tiles of queries, and a list of the slots of their keys.
#[derive(Default)]
pub(crate) struct Plan {
    tiles: Vec<QueryTile>,
    /// Each with where it starts in the list.
    spans: Vec<(usize, Range<usize>)>,
    /// The length of the list.
    pub keys: usize,
}

fn pieces(whole: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(length).map(move |start| start..whole.end.min(start + length))
}

impl Plan {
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

    /// The longest tiles come first, so that short ones fill the card at the end.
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
            .map(small)
            .collect()
    }

    /// Appends slots to the list, and returns their range of it.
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
    pub plan: Plan,
    /// For each row, among how many tiles its keys are split.
    pub parts: Vec<u32>,
}

/// Keys that some neighbouring rows see.
struct SharedKeys {
    rows: Range<usize>,
    positions: Range<usize>,
}

impl DecodePlan {
    /// The order in which rows that share a prefix are neighbours. Slots stand for their prefix.
    pub fn order(paths: &[Vec<Range<usize>>]) -> Vec<usize> {
        let spans = |row: usize| paths[row].iter().map(|span| (span.start, span.end));
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by(|&a, &b| spans(a).cmp(spans(b)));
        order
    }

    /// `paths` has the slots that each row sees, and is in that order. About `wanted_tiles` fill
    /// the card.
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
        // Each run that is still to come needs one part of its rows.
        let mut to_come = vec![0; paths.len()];
        runs.iter().for_each(|run| to_come[run.rows.clone()].iter_mut().for_each(|it| *it += 1));
        let (mut plan, mut parts) = (Plan::default(), vec![0; paths.len()]);
        for SharedKeys { rows, positions } in runs {
            let first = parts[rows.start] as usize;
            let most = (max_parts - first) / to_come[rows.clone()].iter().max().unwrap_or(&1);
            let count = positions.len().div_ceil(split).min(most);
            let length = positions.len().div_ceil(count).next_multiple_of(tuning.key_tile);
            let listed = plan.list(spans_within(paths[rows.start], positions));
            for (part, keys) in (first..).zip(pieces(listed, length)) {
                plan.add_unmasked(rows.clone(), tile_tokens, keys, part);
                parts[rows.clone()].fill(small(part + 1));
            }
            to_come[rows].iter_mut().for_each(|it| *it -= 1);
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

/// Neighbouring slots are always in one span, so paths that differ in a span part there.
fn shared_length(a: &[Range<usize>], b: &[Range<usize>]) -> usize {
    let equal = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let last = a.get(equal).zip(b.get(equal)).filter(|(a, b)| a.start == b.start);
    a[..equal].iter().map(Range::len).sum::<usize>() + last.map_or(0, |(a, b)| a.len().min(b.len()))
}

/// As `KeyGradArgs` and `KeyGradSumArgs` in attention_backward.cu have them.
pub(super) struct KeyGradPlan {
    pub subtree_ends: Vec<u32>,
    pub work: Vec<[u32; 4]>,
    pub first_parts: Vec<u32>,
}

impl KeyGradPlan {
    /// `blocks` are those of a prefix tree. About `wanted_items` fill the card.
    pub fn new(blocks: &[QueryBlock], tile_keys: usize, wanted_items: usize) -> Self {
        let mut subtree_ends = vec![0; blocks.last().map_or(0, |block| block.rows.end)];
        for block in blocks {
            block
                .keys
                .iter()
                .for_each(|span| subtree_ends[span.clone()].fill(small(block.rows.end)));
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
                work.push([queries.start, tokens.start, tokens.end, work.len()].map(small));
            }
            first_parts.push(small(work.len()));
        }
        work.sort_by_key(|&[_, start, end, _]| Reverse(end - start));
        Self { subtree_ends, work, first_parts }
    }
}
