//! Packs a batch into a prefix tree: one flat run of tokens, in which shared prefixes appear once.

use std::ops::Range;

/// Consecutive query rows that attend to the same keys.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QueryBlock {
    /// Rows of the queries.
    pub rows: Range<usize>,
    /// Rows of the keys, in the order of their positions. The last `rows.len()` of them are the
    /// block's own tokens, which each query sees only up to itself.
    pub keys: Vec<Range<usize>>,
}

impl QueryBlock {
    pub fn key_count(&self) -> usize {
        self.keys.iter().map(Range::len).sum()
    }

    /// The part of it that lies within `rows`, which must overlap it.
    fn within(&self, rows: &Range<usize>) -> Self {
        let rows = self.rows.start.max(rows.start)..self.rows.end.min(rows.end);
        Self {
            keys: spans_within(&self.keys, 0..self.key_count() - (self.rows.end - rows.end))
                .collect(),
            rows,
        }
    }

    /// Splits it into equivalent blocks of at most `most` rows.
    pub fn split(&self, most: usize) -> impl Iterator<Item = Self> {
        self.rows.clone().step_by(most).map(move |start| self.within(&(start..start + most)))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    /// For each block, its sequence and its index range in that sequence.
    pub pieces: Vec<(usize, Range<usize>)>,
    /// They cover the rows in order.
    pub blocks: Vec<QueryBlock>,
    /// For each sequence, in input order, the rows that hold its tokens.
    pub paths: Vec<Vec<Range<usize>>>,
}

impl Tree {
    /// In sorted order, a sequence shares the most with the one before it.
    pub fn new<S: Ord>(sequences: &[&[S]]) -> Self {
        let mut order: Vec<usize> = (0..sequences.len()).collect();
        order.sort_by_key(|&index| sequences[index]);
        let mut tree = Self { paths: vec![Vec::new(); sequences.len()], ..Self::default() };
        let mut previous = None;
        for index in order {
            let sequence = sequences[index];
            let shared =
                previous.map_or(0, |previous| shared_length(sequences[previous], sequence));
            let mut path = previous.map_or_else(Vec::new, |previous: usize| {
                spans_within(&tree.paths[previous], 0..shared).collect()
            });
            let start = tree.blocks.last().map_or(0, |block| block.rows.end);
            let rows = start..start + sequence.len() - shared;
            if !rows.is_empty() {
                tree.pieces.push((index, shared..sequence.len()));
                path.push(rows.clone());
                tree.blocks.push(QueryBlock { rows, keys: path.clone() });
            }
            tree.paths[index] = path;
            previous = Some(index);
        }
        tree
    }
}

/// Sorts items by their tokens, and packs them into micro-batches whose trees fit `budget` rows. An
/// item that is too long by itself gets a micro-batch of its own.
pub(crate) fn pack<T, S: Ord>(
    mut items: Vec<T>,
    budget: usize,
    tokens: impl Fn(&T) -> &[S],
) -> Vec<Vec<T>> {
    items.sort_by(|a, b| tokens(a).cmp(tokens(b)));
    let mut runs: Vec<Vec<T>> = Vec::new();
    let mut used = 0;
    for item in items {
        let whole = tokens(&item).len();
        let shared = runs
            .last()
            .and_then(|run| run.last())
            .map_or(0, |last| shared_length(tokens(last), tokens(&item)));
        match runs.last_mut() {
            Some(run) if used + whole - shared <= budget => {
                used += whole - shared;
                run.push(item);
            }
            _ => {
                used = whole;
                runs.push(vec![item]);
            }
        }
    }
    runs
}

fn shared_length<S: Eq>(a: &[S], b: &[S]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Slices the concatenation of `spans` by an index range.
pub(crate) fn spans_within(
    spans: &[Range<usize>],
    places: Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    let cut = spans.iter().scan(0, move |before, span| {
        let start = std::mem::replace(before, *before + span.len());
        let row = |place: usize| span.start + place.saturating_sub(start).min(span.len());
        (start < places.end).then(|| row(places.start)..row(places.end))
    });
    cut.filter(|span| !span.is_empty())
}

/// Appends a slot to `spans`, extending the last span if they are adjacent.
pub(crate) fn push_slot(spans: &mut Vec<Range<usize>>, slot: usize) {
    match spans.last_mut() {
        Some(last) if last.end == slot => last.end += 1,
        _ => spans.push(slot..slot + 1),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::RngExt;

    use super::*;

    #[test]
    fn each_prefix_is_one_row_that_sees_exactly_itself() {
        let mut random = roundpen_core::seed::generator(1);
        for _ in 0..200 {
            let mut sequence = || {
                (0..random.random_range(1..9))
                    .map(|_| random.random_range(0..2))
                    .collect::<Vec<u32>>()
            };
            let owned: Vec<_> = (0..6).map(|_| sequence()).collect();
            let sequences: Vec<&[u32]> = owned.iter().map(Vec::as_slice).collect();
            let tree = Tree::new(&sequences);
            let places = tree.pieces.iter().flat_map(|(index, places)| {
                places.clone().map(|place| (sequences[*index][place], place))
            });
            let (tokens, positions): (Vec<_>, Vec<_>) = places.unzip();

            let prefixes: HashSet<_> =
                sequences.iter().flat_map(|ids| (1..=ids.len()).map(|end| &ids[..end])).collect();
            assert_eq!(tokens.len(), prefixes.len());
            let spell = |spans: &[Range<usize>]| {
                spans.iter().flat_map(|span| &tokens[span.clone()]).copied().collect::<Vec<_>>()
            };
            for (path, sequence) in tree.paths.iter().zip(&sequences) {
                assert_eq!(&spell(path), sequence);
            }
            let rows: Vec<_> = tree.blocks.iter().flat_map(|block| block.split(1)).collect();
            for (row, block) in rows.iter().enumerate() {
                assert_eq!((block.rows.start, block.keys.last().unwrap().end - 1), (row, row));
                assert_eq!(block.key_count(), positions[row] + 1);
                assert!(prefixes.contains(&spell(&block.keys)[..]));
            }
        }
    }

    #[test]
    fn packing_counts_a_shared_prefix_once() {
        let items = vec![vec![1, 2, 3, 5], vec![9; 7], vec![1, 2, 3, 4], vec![1, 2, 7, 7]];
        let sizes: Vec<_> = pack(items, 5, |item| item).iter().map(Vec::len).collect();
        assert_eq!(sizes, [2, 1, 1]);
    }
}
