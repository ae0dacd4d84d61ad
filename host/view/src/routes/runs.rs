//! The runs, their curves, settings and logs.

use axum::http::Uri;
use serde_json::json;

use super::{ApiResult, json, query};
use crate::catalog::Catalog;
use crate::run::Run;

pub(super) fn list(catalog: &Catalog, _: &Uri) -> ApiResult {
    json(catalog.runs().iter().filter_map(|run| run.status().ok()).collect::<Vec<_>>())
}

pub(super) fn overview(run: &Run, _: &Uri) -> ApiResult {
    let traced = run.index.steps(&run.folder()?)?;
    let settings = run.settings()?.parse::<toml::Table>().unwrap_or_default();
    json(run.with_curves(|curves| {
        json!({
            "name": run.name,
            "path": run.path.to_string_lossy(),
            "settings": settings,
            "last_step": curves.last_step,
            "traced_steps": traced,
            "metrics": curves.by_name.keys().collect::<Vec<_>>(),
            "warnings": curves.warnings,
            "unreadable": curves.unreadable,
        })
    })?)
}

/// One curve for each `name` of the query, or null where the run has none.
pub(super) fn curves(run: &Run, uri: &Uri) -> ApiResult {
    let fields: Vec<(String, String)> = query(uri)?;
    let names = fields.iter().filter(|(key, _)| key == "name");
    run.with_curves(|curves| json(names.map(|(_, it)| curves.by_name.get(it)).collect::<Vec<_>>()))?
}

pub(super) fn log(run: &Run, _: &Uri) -> ApiResult {
    json(run.end_of_log()?)
}
