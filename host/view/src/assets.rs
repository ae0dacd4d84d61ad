//! The static files, which are embedded in the binary, and the security headers.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{Html, Response};
use axum::routing::get;

/// If a run's text is ever parsed as markup, it can neither run scripts nor contact another host.
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! embed {
    ($($name:literal,)*) => { [$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "api.js",
    "dom.js",
    "format.js",
    "header.js",
    "icon.svg",
    "main.js",
    "pages/curve-plan.js",
    "pages/curves.js",
    "pages/episodes.js",
    "pages/filters.js",
    "pages/group.js",
    "pages/settings.js",
    "pages/step.js",
    "pages/task.js",
    "pages/warnings.js",
    "parts/chart.js",
    "parts/controls.js",
    "parts/episode.js",
    "parts/plot.js",
    "parts/rewards.js",
    "parts/screenshot.js",
    "parts/tables.js",
    "parts/tokens.js",
    "parts/transcript.js",
    "parts/value.js",
    "parts/workflow.js",
    "place.js",
    "styles/base.css",
    "styles/episode.css",
    "styles/pages.css",
    "vendor/uplot-LICENSE",
    "vendor/uplot.css",
    "vendor/uplot.js",
];

pub(crate) fn router() -> Router {
    let page = Html(index());
    FILES.iter().fold(Router::new().route("/", get(page)), |router, &(name, text)| {
        let media_type = match name.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        };
        let path = format!("/{name}");
        router.route(&path, get(move || async move { ([(CONTENT_TYPE, media_type)], text) }))
    })
}

/// Preloads every module, or the browser would fetch one level of imports at a time.
fn index() -> String {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".js"));
    let links: String =
        modules.map(|(name, _)| format!(r#"<link rel="modulepreload" href="{name}" />"#)).collect();
    include_str!("../web/index.html").replace("<!-- modules -->", &links)
}

/// Middleware for every response.
pub(crate) async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, CSP),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
