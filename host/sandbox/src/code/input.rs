//! Standard input that is read whole, but only once a program asks for it.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{InputStream, Pollable, StreamResult};

/// No instance could hold more.
const MAX_BYTES: u64 = 4 << 30;

/// Reading input as it arrives would split it differently each time, and so change the fuel.
#[derive(Clone)]
pub(super) struct WholeInput(Arc<LazyLock<MemoryInputPipe>>);

impl WholeInput {
    pub fn new() -> Self {
        Self(Arc::new(LazyLock::new(|| {
            let mut bytes = Vec::new();
            if let Err(error) = std::io::stdin().take(MAX_BYTES).read_to_end(&mut bytes) {
                tracing::warn!("standard input ends early: {error}");
            }
            MemoryInputPipe::new(bytes)
        })))
    }
}

impl IsTerminal for WholeInput {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for WholeInput {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn tokio::io::AsyncRead + Send + Sync> {
        self.0.async_stream()
    }
}

impl InputStream for WholeInput {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        InputStream::read(&mut MemoryInputPipe::clone(&self.0), size)
    }
}

#[async_trait::async_trait]
impl Pollable for WholeInput {
    async fn ready(&mut self) {}
}
