//! CUDA graphs: operations that are captured once and replayed on fixed buffers.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor};

use crate::backend::Replay;
use crate::operation::Operation;

/// Captured operations. The graph keeps their operands alive, and keeps using them even after its
/// owner has switched to other buffers.
pub struct Graph {
    pub(crate) replay: Replay,
    pub(crate) operations: Vec<Operation>,
}

/// Intermediate buffers. Graphs may share them, since only one runs at a time.
///
/// Buffers allocated before the first layer last for the whole graph. Layers alternate between two
/// more sets, so a layer's buffers last until the end of the next layer.
#[derive(Default)]
pub struct Scratch {
    /// Keyed by set, dtype and allocation order.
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
