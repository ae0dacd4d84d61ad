//! The routes that the page reads. They are its own, and may change with it.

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
        .route("/run", of_run(runs::overview))
        .route("/curves", of_run(runs::curves))
        .route("/log", of_run(runs::log))
        .route("/episodes", of_run(episodes::list))
        .route("/groups", of_run(episodes::groups))
        .route("/group", of_run(episodes::group))
        .route("/tokens", of_run(episodes::tokens))
        .route("/trace", of_run(files::trace))
        .route("/blob", of_run(files::blob))
}

type Reply = Result<Response, Refusal>;

/// A status, and words for the user.
struct Refusal(StatusCode, String);

impl Refusal {
    fn missing(what: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, what.into())
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, format!("cannot read the run's folder: {error}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

fn json(value: impl serde::Serialize) -> Reply {
    Ok(axum::Json(value).into_response())
}

/// Takes what it knows from the query, and leaves the rest.
fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    let found = Query::try_from_uri(uri).map(|Query(found)| found);
    found.map_err(|error| {
        let text = error.body_text();
        Refusal(StatusCode::BAD_REQUEST, misfit(uri, &text).unwrap_or(text))
    })
}

/// Rewords a complaint of the form `…: field: why`. It names the value, since the page's address
/// may have that under another key.
fn misfit(uri: &Uri, complaint: &str) -> Option<String> {
    let (key, why) = complaint.split_once(": ")?.1.split_once(": ")?;
    let Query(fields) = Query::<Vec<(String, String)>>::try_from_uri(uri).ok()?;
    let (_, value) = fields.iter().find(|(name, _)| name == key)?;
    let wanted = match why.rsplit_once(", expected ") {
        Some((_, choices)) => choices,
        None if why.contains("float") => "a number",
        None => "a whole number from 0 up",
    };
    Some(format!("the address has `{value}` where it needs {wanted}"))
}

/// Files are read on threads that may wait.
fn blocking(
    answer: impl Fn(&Catalog, &Uri) -> Reply + Copy + Send + Sync + 'static,
) -> MethodRouter<Arc<Catalog>> {
    get(move |State(catalog): State<Arc<Catalog>>, uri: Uri| async move {
        let answered = tokio::task::spawn_blocking(move || answer(&catalog, &uri)).await;
        answered.unwrap_or_else(|error| Err(io::Error::other(error).into()))
    })
}

fn of_run(answer: fn(&Run, &Uri) -> Reply) -> MethodRouter<Arc<Catalog>> {
    #[derive(Deserialize)]
    struct Named {
        run: String,
    }

    blocking(move |catalog, uri| {
        let Named { run } = query(uri)?;
        let unknown = || Refusal::missing(format!("there is no run called `{run}`"));
        answer(&*catalog.run(&run).ok_or_else(unknown)?, uri)
    })
}
