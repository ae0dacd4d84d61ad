//! The error response of a route.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// A status, and a text with the remedy. It is sent as `{"detail": …}`, which clients of FastAPI know.
#[derive(Clone, Debug)]
pub struct HttpError(pub StatusCode, pub String);

impl HttpError {
    /// The request is at fault.
    pub fn invalid(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, format!("{why:#}"))
    }

    /// The same request may work later. verl tries again after a 504, and after nothing else.
    pub fn busy(why: &str) -> Self {
        Self(StatusCode::GATEWAY_TIMEOUT, format!("{why}; send the request again"))
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"detail": self.1}))).into_response()
    }
}
