//! Authentication, and the checks against cross-origin requests.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use subtle::ConstantTimeEq;

use crate::HttpError;

/// These need no token: load balancers poll them, and they reveal nothing.
const OPEN_PATHS: [&str; 2] = ["/health", "/v1/ping"];

/// Who may call. A browser on another origin never may.
pub enum Access {
    /// Programs on this machine.
    Local,
    /// Whoever has this token.
    Token(String),
    /// Whoever can reach the address.
    Anyone,
}

pub(crate) async fn guard(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let forbid = |why: &str| HttpError(StatusCode::FORBIDDEN, why.into()).into_response();
    if is_from_another_origin(headers) {
        return forbid("pages of other origins may not call this server");
    }
    match &*access {
        // Checking `Host` stops DNS rebinding.
        Access::Local if !text(headers, HOST).is_none_or(names_this_machine) => forbid(
            "this server answers only to localhost; to reach it by another name, start it with a token",
        ),
        Access::Token(token)
            if !has_token(headers, token) && !OPEN_PATHS.contains(&request.uri().path()) =>
        {
            let why = "give the token as `Authorization: Bearer TOKEN`, or in the URL as http://user:TOKEN@host";
            let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="roundpen""#)];
            (challenge, HttpError(StatusCode::UNAUTHORIZED, why.into())).into_response()
        }
        _ => next.run(request).await,
    }
}

fn text(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn is_from_another_origin(headers: &HeaderMap) -> bool {
    let is_own = |origin: &str| {
        let hosts = origin.split_once("://").map(|(_, host)| host).zip(text(headers, HOST));
        hosts.is_some_and(|(from, to)| from.eq_ignore_ascii_case(to))
    };
    // An image or a script is fetched without an origin. A link may be followed from anywhere.
    let is_embedded = matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"))
        && text(headers, "sec-fetch-dest") != Some("document");
    is_embedded || !text(headers, ORIGIN).is_none_or(is_own)
}

fn names_this_machine(host: &str) -> bool {
    let name = match host.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or_default().to_ascii_lowercase();
    match name.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => name == "localhost" || name.ends_with(".localhost"),
    }
}

/// verl and OpenEnv can send no header of their own, but both take a password in the URL.
fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let given = || {
        let (scheme, value) = text(headers, AUTHORIZATION)?.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => Some(value.trim().to_owned()),
            "basic" => {
                let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
                Some(pair.split_once(':')?.1.to_owned())
            }
            _ => None,
        }
    };
    given().is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into())
}
