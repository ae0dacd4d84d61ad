//! Reads a request's body, within bounds on its size and on all that is held at once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::EXPECT;
use futures::StreamExt;
use roundpen_core::config::Size;
use roundpen_core::text::excerpt;
use roundpen_http::Refusal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Bounds, Service};

/// The memory for all bodies, in times the largest.
const BODIES_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(30);
/// Beyond this many bytes, work on a body would hold up other requests.
const QUICK_BYTES: usize = 128 << 10;

pub(crate) struct Bodies {
    bounds: Bounds,
    bytes: Arc<Semaphore>,
    places: Arc<Semaphore>,
}

impl Bodies {
    pub fn new(bounds: Bounds) -> Self {
        let bytes = Semaphore::new(BODIES_AT_ONCE * bounds.body.0).into();
        Self { bounds, bytes, places: Semaphore::new(bounds.queue).into() }
    }

    /// How many requests are read, wait or are worked on.
    pub fn count(&self) -> usize {
        self.bounds.queue - self.places.available_permits()
    }

    async fn read(&self, request: Request) -> Result<Body, Refusal> {
        let full = || Refusal::busy("the server's queue is full");
        let place = self.places.clone().try_acquire_owned();
        let mut body =
            place.map(|place| Body { bytes: Vec::new(), place: Place(vec![place]) }).ok();
        let (most, waits_for_leave) = (self.bounds.body, request.headers().contains_key(EXPECT));
        let declared = request.body().size_hint().lower();
        let (mut chunks, mut size) = (request.into_body().into_data_stream(), 0);
        if declared > most.0 as u64 {
            if !waits_for_leave {
                let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
                tokio::spawn(tokio::time::timeout(PATIENCE, discard));
            }
            return Err(too_large(most));
        }
        // What is refused is still read, since a client that is cut off never hears why.
        while let Some(chunk) = chunks.next().await.filter(|_| size / 2 <= most.0) {
            let chunk =
                chunk.map_err(|_| Refusal(StatusCode::BAD_REQUEST, "the body broke off".into()))?;
            size += chunk.len();
            body = body.filter(|_| size <= most.0).and_then(|mut body| {
                let room = self.bytes.clone().try_acquire_many_owned(chunk.len() as u32).ok()?;
                body.place.add(room);
                body.bytes.extend_from_slice(&chunk);
                Some(body)
            });
        }
        if size > most.0 { Err(too_large(most)) } else { body.ok_or_else(full) }
    }
}

fn too_large(most: Size) -> Refusal {
    let why =
        format!("the body is over {most}; send less at once, or raise the server's --max-body");
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, why)
}

/// A request's claim on the queue, and on the memory for bodies.
pub(crate) struct Place(Vec<OwnedSemaphorePermit>);

impl Place {
    fn add(&mut self, room: OwnedSemaphorePermit) {
        match self.0.get_mut(1) {
            Some(held) => held.merge(room),
            None => self.0.push(room),
        }
    }
}

pub(crate) struct Body {
    bytes: Vec<u8>,
    pub place: Place,
}

impl Body {
    /// Does work whose cost grows with the body.
    pub fn with<T>(&self, work: impl FnOnce(&[u8]) -> T) -> T {
        let work = || work(roundpen_core::text::decode_lossy(&self.bytes).as_bytes());
        if self.bytes.len() > QUICK_BYTES { tokio::task::block_in_place(work) } else { work() }
    }

    /// No body is an empty object.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        self.with(|bytes| parse(if bytes.trim_ascii().is_empty() { b"{}" } else { bytes }))
            .map_err(Refusal::invalid)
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
        let mended = roundpen_data::mend_json(&String::from_utf8_lossy(json));
        read(mended.ok_or(why)?.as_bytes())
    })
}

/// For a field that Python's clients may send as null.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl FromRequest<Arc<Service>> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Refusal> {
        let slow =
            |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body took over 30 s to arrive".into());
        tokio::time::timeout(PATIENCE, service.bodies.read(request)).await.map_err(slow)?
    }
}
