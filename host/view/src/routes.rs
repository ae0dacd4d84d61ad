//! The page's private API, which may change with it.

mod episodes;
mod files;
mod runs;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::catalog::Catalog;
use crate::run::Run;

pub(crate) fn router() -> Router<Arc<Catalog>> {
    Router::new()
        .route("/runs", blocking(runs::list))
        .route("/run", for_run(runs::overview))
        .route("/curves", for_run(runs::curves))
        .route("/log", for_run(runs::log))
        .route("/episodes", for_run(episodes::list))
        .route("/groups", for_run(episodes::groups))
        .route("/group", for_run(episodes::group))
        .route("/tokens", for_run(episodes::tokens))
        .route("/trace", for_run(files::trace))
        .route("/blob", for_run(files::blob))
}

type ApiResult = Result<Response, ApiError>;

/// An HTTP status, and a message for the user.
struct ApiError(StatusCode, String);

impl ApiError {
    fn missing(what: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, what.into())
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, format!("cannot read the run's folder: {error}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

fn json(value: impl serde::Serialize) -> ApiResult {
    Ok(axum::Json(value).into_response())
}

/// Parses the query string, ignoring unknown keys.
fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, ApiError> {
    let found = Query::try_from_uri(uri).map(|Query(found)| found);
    found.map_err(|error| {
        let text = error.body_text();
        ApiError(StatusCode::BAD_REQUEST, explain_query_error(uri, &text).unwrap_or(text))
    })
}

/// Rewords an error of the form `…: field: why`. It quotes the value, since the page's URL may have
/// that under another key.
fn explain_query_error(uri: &Uri, message: &str) -> Option<String> {
    let (key, why) = message.split_once(": ")?.1.split_once(": ")?;
    let Query(fields) = Query::<Vec<(String, String)>>::try_from_uri(uri).ok()?;
    let (_, value) = fields.iter().find(|(name, _)| name == key)?;
    let wanted = match why.rsplit_once(", expected ") {
        Some((_, choices)) => choices,
        None if why.contains("float") => "a number",
        None => "a whole number from 0 up",
    };
    Some(format!("the address has `{value}` where it needs {wanted}"))
}

/// Runs a handler on the blocking thread pool, since it reads files.
fn blocking(
    handler: impl Fn(&Catalog, &Uri) -> ApiResult + Copy + Send + Sync + 'static,
) -> MethodRouter<Arc<Catalog>> {
    get(move |State(catalog): State<Arc<Catalog>>, uri: Uri| async move {
        let result = tokio::task::spawn_blocking(move || handler(&catalog, &uri)).await;
        result.unwrap_or_else(|error| Err(io::Error::other(error).into()))
    })
}

fn for_run(handler: fn(&Run, &Uri) -> ApiResult) -> MethodRouter<Arc<Catalog>> {
    #[derive(Deserialize)]
    struct RunQuery {
        run: String,
    }

    blocking(move |catalog, uri| {
        let RunQuery { run } = query(uri)?;
        let unknown = || ApiError::missing(format!("there is no run called `{run}`"));
        handler(&*catalog.run(&run).ok_or_else(unknown)?, uri)
    })
}
