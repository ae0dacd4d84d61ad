//! Reads request bodies, with limits on the size of each and on the memory of all.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::EXPECT;
use futures::StreamExt;
use roundpen_core::config::Size;
use roundpen_core::text::excerpt;
use roundpen_http::HttpError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{AppState, ServerLimits};

/// The memory for all bodies, as a multiple of the largest allowed.
const BODIES_AT_ONCE: usize = 16;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Parsing a larger body would block other requests, so it leaves the async thread.
const MAX_INLINE_BYTES: usize = 128 << 10;

pub(crate) struct BodyReader {
    limits: ServerLimits,
    bytes: Arc<Semaphore>,
    queue_slots: Arc<Semaphore>,
}

impl BodyReader {
    pub fn new(limits: ServerLimits) -> Self {
        let bytes = Semaphore::new(BODIES_AT_ONCE * limits.body.0).into();
        Self { limits, bytes, queue_slots: Semaphore::new(limits.queue).into() }
    }

    /// How many requests are read, wait or are worked on.
    pub fn count(&self) -> usize {
        self.limits.queue - self.queue_slots.available_permits()
    }

    async fn read(&self, request: Request) -> Result<Body, HttpError> {
        let full = || HttpError::busy("the server's queue is full");
        let slot = self.queue_slots.clone().try_acquire_owned();
        let mut body =
            slot.map(|slot| Body { bytes: Vec::new(), permits: Permits(vec![slot]) }).ok();
        let (limit, expects_continue) = (self.limits.body, request.headers().contains_key(EXPECT));
        let declared = request.body().size_hint().lower();
        let (mut chunks, mut size) = (request.into_body().into_data_stream(), 0);
        if declared > limit.0 as u64 {
            if !expects_continue {
                let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
                tokio::spawn(tokio::time::timeout(READ_TIMEOUT, discard));
            }
            return Err(too_large(limit));
        }
        // A rejected body is still drained, since a client whose upload is cut off never sees the
        // error.
        while let Some(chunk) = chunks.next().await.filter(|_| size / 2 <= limit.0) {
            let chunk = chunk
                .map_err(|_| HttpError(StatusCode::BAD_REQUEST, "the body broke off".into()))?;
            size += chunk.len();
            body = body.filter(|_| size <= limit.0).and_then(|mut body| {
                let permit = self.bytes.clone().try_acquire_many_owned(chunk.len() as u32).ok()?;
                body.permits.add(permit);
                body.bytes.extend_from_slice(&chunk);
                Some(body)
            });
        }
        if size > limit.0 { Err(too_large(limit)) } else { body.ok_or_else(full) }
    }
}

fn too_large(limit: Size) -> HttpError {
    let why =
        format!("the body is over {limit}; send less at once, or raise the server's --max-body");
    HttpError(StatusCode::PAYLOAD_TOO_LARGE, why)
}

/// A request's permits for the queue and for the memory of its body.
pub(crate) struct Permits(Vec<OwnedSemaphorePermit>);

impl Permits {
    fn add(&mut self, permit: OwnedSemaphorePermit) {
        match self.0.get_mut(1) {
            Some(held) => held.merge(permit),
            None => self.0.push(permit),
        }
    }
}

pub(crate) struct Body {
    bytes: Vec<u8>,
    pub permits: Permits,
}

impl Body {
    /// Runs work whose cost grows with the size of the body.
    pub fn with<T>(&self, work: impl FnOnce(&[u8]) -> T) -> T {
        // Invalid bytes are left for the JSON parser to report.
        let work = || {
            work(
                roundpen_core::text::decode(&self.bytes)
                    .as_deref()
                    .map_or(&self.bytes, str::as_bytes),
            )
        };
        if self.bytes.len() > MAX_INLINE_BYTES { tokio::task::block_in_place(work) } else { work() }
    }

    /// No body is an empty object.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        self.with(|bytes| parse(if bytes.trim_ascii().is_empty() { b"{}" } else { bytes }))
            .map_err(HttpError::invalid)
    }
}

/// Reads a JSON object. An error names the key.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err("a JSON object is expected".into());
    }
    let read = |json: &[u8]| {
        let mut reader = serde_json::Deserializer::from_slice(json);
        let value = serde_path_to_error::deserialize(&mut reader);
        let value = value.map_err(|error| excerpt(&error.to_string(), 500))?;
        reader.end().map(|()| value).map_err(|error| error.to_string())
    };
    // Python writes NaN and halves of surrogate pairs, and a reply must not escape its grading by one.
    read(json).or_else(|why| {
        let repaired = roundpen_data::repair_json(&String::from_utf8_lossy(json));
        read(repaired.ok_or(why)?.as_bytes())
    })
}

/// For a field that Python's clients may send as null.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl FromRequest<Arc<AppState>> for Body {
    type Rejection = HttpError;

    async fn from_request(request: Request, service: &Arc<AppState>) -> Result<Self, HttpError> {
        let slow =
            |_| HttpError(StatusCode::REQUEST_TIMEOUT, "the body took over 30 s to arrive".into());
        tokio::time::timeout(READ_TIMEOUT, service.bodies.read(request)).await.map_err(slow)?
    }
}
