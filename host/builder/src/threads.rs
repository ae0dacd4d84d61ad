//! Threads for wasmtime's compiler.

use anyhow::Result;

/// Making a snapshot runs guest code on the calling thread.
const STACK: usize = 64 << 20;

/// Does `work` without rayon's global pool, whose threads are gone in a process that has forked.
pub fn on_own_threads<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    Ok(rayon::ThreadPoolBuilder::new().stack_size(STACK).build()?.install(work))
}
