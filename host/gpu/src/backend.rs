//! The interface that a GPU and the emulator both implement.

use candle_core::{DType, Result, Tensor};

use crate::operation::{Cost, Operation};
use crate::{Matrix, Module, Program};

/// Replays the captured operations, with the addresses that they had at capture.
pub(crate) type Replay = Box<dyn Fn() -> Result<()> + Send>;

pub(crate) trait Backend: Send + Sync {
    fn multiprocessors(&self) -> usize;

    /// Compiles a program, or finds it in the cache. Its code stays until the process ends.
    fn load(&self, program: &Program) -> anyhow::Result<Module>;

    /// Allocates without initialising.
    fn empty(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor>;

    /// Overwrites the start of a u32 vector, which must be long enough for `words`.
    fn upload(&self, to: &Matrix, words: &[u32]) -> Result<()>;

    fn run(&self, operation: &Operation) -> Result<()>;

    /// Runs operations, and returns the seconds of each, and the bytes of a kernel if they are known.
    fn measure(&self, operations: &[Operation]) -> Result<Vec<Cost>>;

    fn capture(&self, operations: &[Operation]) -> Result<Replay>;
}
