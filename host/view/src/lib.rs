//! The viewer of runs: a page in `web/`, and the routes through which it reads their folders.
//!
//! Nothing is read until it is asked for, and then only what has been added since the last time.

mod assets;
mod catalog;
mod curves;
mod episodes;
mod folder;
mod routes;
mod run;
mod tail;
mod vocabulary;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;

use catalog::Catalog;

/// The newest `format` of metrics and traces that can be read.
const FORMAT: u64 = 1;

/// Serves these folders. Each is a run, contains runs, or is still empty.
pub fn router(folders: &[PathBuf]) -> anyhow::Result<Router> {
    let api = routes::router().with_state(Arc::new(Catalog::new(folders)?));
    Ok(assets::router().nest("/api", api).layer(map_response(assets::add_security_headers)))
}
