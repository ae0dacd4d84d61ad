//! Operations that are recorded once and replayed, over buffers that stay where they are.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor};

use crate::backend::Replay;
use crate::operation::Operation;

/// Recorded operations. It keeps the memory of their operands alive, and goes on using that even
/// if its owner has moved on to other buffers.
pub struct Graph {
    pub(crate) replay: Replay,
    pub(crate) operations: Vec<Operation>,
}

/// The buffers between the operations of graphs, which may share them since only one runs at a time.
///
/// What is allocated before the first layer lasts for the whole graph. Layers take turns with two
/// further sets of buffers, so what a layer allocates lasts until the end of the next.
#[derive(Default)]
pub struct Scratch {
    /// By the set, the type, and the order in which they were asked for.
    buffers: HashMap<(usize, DType, usize), Tensor>,
}

pub(crate) struct Recording {
    pub operations: Vec<Operation>,
    pub scratch: Scratch,
    set: usize,
    taken: HashMap<DType, usize>,
}

impl Recording {
    pub fn new(scratch: Scratch) -> Self {
        Self { operations: Vec::new(), scratch, set: 0, taken: HashMap::new() }
    }

    pub fn next_layer(&mut self) {
        self.set = self.set % 2 + 1;
        self.taken.clear();
    }

    /// `allocate` makes a buffer of one row.
    pub fn empty(
        &mut self,
        shape: (usize, usize),
        dtype: DType,
        allocate: impl FnOnce(usize) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let (count, taken) = (shape.0 * shape.1, self.taken.entry(dtype).or_default());
        let key = (self.set, dtype, std::mem::replace(taken, *taken + 1));
        // Graphs that were recorded with a smaller buffer keep theirs.
        if self.scratch.buffers.get(&key).is_none_or(|buffer| buffer.elem_count() < count) {
            self.scratch.buffers.insert(key, allocate(count)?.flatten_all()?);
        }
        self.scratch.buffers[&key].narrow(0, 0, count)?.reshape(shape)
    }
}
