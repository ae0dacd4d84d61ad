//! HTTP services that the run file grants, by name. A native test has none, and gets a fault.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bindings::{http, in_sandbox};
use crate::{Fault, Result};

/// A request to a service. It names a path, never a host.
#[must_use]
pub struct Request(http::Request);

/// A service's answer, with any status.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// The bytes.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no body.
    pub fn new(service: &str, method: &str, path: &str) -> Self {
        Self(http::Request {
            service: service.into(),
            method: method.into(),
            path: path.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout_ms: None,
        })
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self(http::Request { body: body.into(), ..self.0 })
    }

    /// Sets a JSON body, and its header.
    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// How long the service may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self(http::Request { timeout_ms: Some(milliseconds(timeout)), ..self.0 })
    }

    /// Sends it, and waits for the answer.
    pub fn send(self) -> Result<Response> {
        in_sandbox("a service")?;
        let http::Response { status, headers, body } = http::send(&self.0)?;
        Ok(Response { status, headers, body })
    }
}

impl Response {
    /// The body, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Fault::Rejected(format!("the service's answer does not fit: {error}")))
    }
}

/// Waits for a service that needs a moment.
pub fn pause(time: Duration) {
    if cfg!(target_family = "wasm") {
        http::pause(milliseconds(time));
    }
}

fn milliseconds(time: Duration) -> u32 {
    time.as_millis().try_into().unwrap_or(u32::MAX)
}
