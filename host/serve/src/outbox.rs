//! Bounds the memory of answers that their clients have not taken yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use roundpen_core::config::Size;
use roundpen_http::Refusal;
use tokio::sync::oneshot;

use crate::Shared;

/// The memory for all answers, in times the largest request.
const ANSWERS_AT_ONCE: usize = 4;
const LEAST_BYTES: usize = 64 << 20;
/// Answers are sent in these. One that is no larger fits its socket's buffer, and is not counted.
pub(crate) const CHUNK: usize = 64 << 10;
/// A client that has taken nothing for so long loses its answer, if another needs the room.
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Outbox {
    most: usize,
    answers: Arc<Mutex<Answers>>,
}

#[derive(Default)]
struct Answers {
    by_key: HashMap<u64, Answer>,
    next_key: u64,
    bytes: usize,
}

struct Answer {
    size: usize,
    /// What is left to send. A WebSocket holds its own.
    rest: Bytes,
    moved: Instant,
    _kept: oneshot::Sender<()>,
}

/// An answer's place, until it is dropped.
pub(crate) struct Slot {
    outbox: Outbox,
    key: u64,
    /// Closes if the answer is evicted.
    pub evicted: oneshot::Receiver<()>,
}

impl Answers {
    fn remove(&mut self, key: u64) {
        self.bytes -= self.by_key.remove(&key).map_or(0, |answer| answer.size);
    }
}

impl Outbox {
    pub fn new(max_body: Size) -> Self {
        Self { most: LEAST_BYTES.max(ANSWERS_AT_ONCE * max_body.0), answers: Arc::default() }
    }

    /// Gives nothing if the answers that are still being read leave no room.
    pub fn admit(&self, size: usize, rest: Bytes) -> Option<Slot> {
        let mut answers = self.lock();
        while answers.bytes > 0 && answers.bytes + size > self.most {
            let stalest = answers.by_key.iter().min_by_key(|(_, answer)| answer.moved);
            let (&key, _) = stalest.filter(|(_, answer)| answer.moved.elapsed() > STALL)?;
            answers.remove(key);
        }
        let (key, (kept, evicted)) = (answers.next_key, oneshot::channel());
        (answers.next_key, answers.bytes) = (key + 1, answers.bytes + size);
        answers.by_key.insert(key, Answer { size, rest, moved: Instant::now(), _kept: kept });
        Some(Slot { outbox: self.clone(), key, evicted })
    }

    fn lock(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Iterator for Slot {
    type Item = Result<Bytes, &'static str>;

    /// A copy, since a slice would keep the whole answer alive.
    fn next(&mut self) -> Option<Self::Item> {
        let mut answers = self.outbox.lock();
        let Some(Answer { rest, moved, .. }) = answers.by_key.get_mut(&self.key) else {
            return Some(Err("the client did not read its answer"));
        };
        *moved = Instant::now();
        (!rest.is_empty())
            .then(|| Ok(Bytes::copy_from_slice(&rest.split_to(CHUNK.min(rest.len())))))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.outbox.lock().remove(self.key);
    }
}

/// Sends each large answer of a route from the outbox.
pub(crate) async fn bound(State(service): Shared, response: Response) -> Response {
    if response.body().size_hint().lower() <= CHUNK as u64 {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    head.headers.insert(CONTENT_LENGTH, bytes.len().into());
    match service.outbox.admit(bytes.len(), bytes) {
        Some(slot) => Response::from_parts(head, Body::from_stream(futures::stream::iter(slot))),
        None => Refusal::busy("too many answers wait for their clients").into_response(),
    }
}
