//! Limits the memory of responses that their clients have not read yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use roundpen_core::Locked;
use roundpen_core::config::Size;
use roundpen_http::HttpError;
use tokio::sync::oneshot;

use crate::Shared;

/// The memory for all responses, as a multiple of the largest request.
const RESPONSES_AT_ONCE: usize = 4;
const MIN_BYTES: usize = 64 << 20;
/// The size of each write. A response this small fits the socket's buffer, and is not counted.
pub(crate) const CHUNK: usize = 64 << 10;
/// A response that has not been read for this long is evicted, if another needs the memory.
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Outbox {
    max_bytes: usize,
    responses: Arc<Mutex<Responses>>,
}

#[derive(Default)]
struct Responses {
    by_key: HashMap<u64, PendingResponse>,
    next_key: u64,
    bytes: usize,
}

struct PendingResponse {
    size: usize,
    /// What is left to send. A WebSocket holds its own.
    rest: Bytes,
    last_read: Instant,
    _kept: oneshot::Sender<()>,
}

/// A response's entry in the outbox, until it is dropped.
pub(crate) struct OutboxEntry {
    outbox: Outbox,
    key: u64,
    /// Closes if the response is evicted.
    pub evicted: oneshot::Receiver<()>,
}

impl Responses {
    fn remove(&mut self, key: u64) {
        self.bytes -= self.by_key.remove(&key).map_or(0, |pending| pending.size);
    }
}

impl Outbox {
    pub fn new(max_body: Size) -> Self {
        Self { max_bytes: MIN_BYTES.max(RESPONSES_AT_ONCE * max_body.0), responses: Arc::default() }
    }

    /// Returns `None` if the responses that are still being read leave no room.
    pub fn admit(&self, size: usize, rest: Bytes) -> Option<OutboxEntry> {
        let mut responses = self.responses.locked();
        while responses.bytes > 0 && responses.bytes + size > self.max_bytes {
            let stalest = responses.by_key.iter().min_by_key(|(_, pending)| pending.last_read);
            let (&key, _) = stalest.filter(|(_, pending)| pending.last_read.elapsed() > STALL)?;
            responses.remove(key);
        }
        let (key, (kept, evicted)) = (responses.next_key, oneshot::channel());
        (responses.next_key, responses.bytes) = (key + 1, responses.bytes + size);
        responses
            .by_key
            .insert(key, PendingResponse { size, rest, last_read: Instant::now(), _kept: kept });
        Some(OutboxEntry { outbox: self.clone(), key, evicted })
    }
}

impl Iterator for OutboxEntry {
    type Item = Result<Bytes, &'static str>;

    /// Copies each chunk, since a slice would keep the whole response alive.
    fn next(&mut self) -> Option<Self::Item> {
        let mut responses = self.outbox.responses.locked();
        let Some(PendingResponse { rest, last_read, .. }) = responses.by_key.get_mut(&self.key)
        else {
            return Some(Err("the client did not read its answer"));
        };
        *last_read = Instant::now();
        (!rest.is_empty())
            .then(|| Ok(Bytes::copy_from_slice(&rest.split_to(CHUNK.min(rest.len())))))
    }
}

impl Drop for OutboxEntry {
    fn drop(&mut self) {
        self.outbox.responses.locked().remove(self.key);
    }
}

/// Middleware that streams each large response from the outbox.
pub(crate) async fn bound(State(service): Shared, response: Response) -> Response {
    if response.body().size_hint().lower() <= CHUNK as u64 {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    head.headers.insert(CONTENT_LENGTH, bytes.len().into());
    match service.outbox.admit(bytes.len(), bytes) {
        Some(slot) => Response::from_parts(head, Body::from_stream(futures::stream::iter(slot))),
        None => HttpError::busy("too many answers wait for their clients").into_response(),
    }
}
