//! The host's standard input, which a program that is started again reads from its beginning.

use std::io::Read;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use roundpen_core::Locked;
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use crate::Failure;

/// No instance could hold more.
const MAX_BYTES: u64 = 4 << 30;
/// Of input that is read as it arrives, which may never end.
const MAX_KEPT: usize = 64 << 20;

#[derive(Clone)]
pub(super) struct HostInput {
    /// Reading input as it arrives splits it differently each time, and so changes the fuel.
    /// Otherwise it is read whole, but only once a program asks for it.
    as_it_arrives: bool,
    received: Arc<Mutex<Received>>,
}

#[derive(Default)]
struct Received {
    bytes: Vec<u8>,
    /// How many of them the program has read.
    read: usize,
    is_whole: bool,
    /// There was too much to keep.
    is_lost: bool,
}

impl HostInput {
    pub fn new(as_it_arrives: bool) -> Self {
        Self { as_it_arrives, received: Arc::default() }
    }

    pub fn rewound(&self) -> Result<Self, Failure> {
        let mut received = self.received.locked();
        if received.is_lost {
            let why = "the program imports a package after it has read over 64 MiB of input; \
                       import it first, or use --json";
            return Err(Failure::Host(why.into()));
        }
        received.read = 0;
        Ok(self.clone())
    }
}

impl IsTerminal for HostInput {
    fn is_terminal(&self) -> bool {
        self.as_it_arrives && std::io::IsTerminal::is_terminal(&std::io::stdin())
    }
}

impl StdinStream for HostInput {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        let live = self.as_it_arrives.then(|| std::io::stdin().p2_stream());
        Box::new(Reader { received: self.received.clone(), live })
    }

    // Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}

struct Reader {
    received: Arc<Mutex<Received>>,
    live: Option<Box<dyn InputStream>>,
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let received = &mut *self.received.locked();
        if received.read == received.bytes.len() {
            if let Some(live) = &mut self.live {
                let bytes = live.read(size)?;
                received.is_lost |= received.bytes.len() + bytes.len() > MAX_KEPT;
                if !received.is_lost {
                    received.bytes.extend_from_slice(&bytes);
                    received.read += bytes.len();
                }
                return Ok(bytes);
            }
            if !std::mem::replace(&mut received.is_whole, true)
                && let Err(error) =
                    std::io::stdin().take(MAX_BYTES).read_to_end(&mut received.bytes)
            {
                tracing::warn!("standard input ends early: {error}");
            }
        }
        let rest = &received.bytes[received.read..];
        if rest.is_empty() {
            return Err(StreamError::Closed);
        }
        let bytes = Bytes::copy_from_slice(&rest[..size.min(rest.len())]);
        received.read += bytes.len();
        Ok(bytes)
    }
}

#[async_trait::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        let has_read_all = {
            let received = self.received.locked();
            received.read == received.bytes.len()
        };
        if let Some(live) = self.live.as_mut().filter(|_| has_read_all) {
            live.ready().await;
        }
    }
}
