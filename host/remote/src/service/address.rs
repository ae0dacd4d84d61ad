//! One endpoint of a service. A plugin's request cannot reach any other address.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Url};
use roundpen_core::config::{Size, Time};
use roundpen_core::text::excerpt;
use roundpen_core::{Body, ServiceAnswer, ServiceRequest};

use super::ServiceConfig;
use crate::key::ApiKey;
use crate::transport;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);
const METHODS: [Method; 7] = [
    Method::GET,
    Method::HEAD,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
    Method::OPTIONS,
];
/// Plugins may not set these, since they control routing or framing.
const RESERVED_HEADERS: [&str; 12] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "te",
    "trailer",
    "expect",
    "forwarded",
    "x-forwarded-host",
    "x-original-url",
    "x-rewrite-url",
];

pub(super) struct Address {
    pub base: Url,
    client: Client,
    key: Option<ApiKey>,
    health: Option<String>,
    timeout: Duration,
    max_reply: Size,
}

impl Address {
    pub fn new(url: &str, config: &ServiceConfig) -> Result<Self> {
        let base = transport::parse_http_url(url).context(
            "each of `urls` must be an HTTP or HTTPS address such as http://localhost:5000",
        )?;
        ensure!(
            base.username().is_empty()
                && base.password().is_none()
                && base.query().is_none()
                && base.fragment().is_none(),
            "an address has credentials or a query, which would be saved with the run; \
             put a key in an environment variable, and give that variable's name as `key_env`"
        );
        if let Some(path) = &config.health {
            resolve_path(&base, path).map_err(anyhow::Error::msg).context("`health`")?;
        }
        Ok(Self {
            client: transport::client(&base)?,
            base,
            key: config.key_env.as_deref().map(ApiKey::from_env).transpose()?,
            health: config.health.clone(),
            timeout: config.timeout.0,
            max_reply: config.max_reply,
        })
    }

    pub fn has_health_path(&self) -> bool {
        self.health.is_some()
    }

    /// The health check. Without a `health` path, it passes.
    pub async fn check(&self) -> Result<(), String> {
        let Some(path) = self.health.clone() else { return Ok(()) };
        match self.get(&path).await {
            ServiceAnswer::Response { status: 200..300, .. } => Ok(()),
            ServiceAnswer::Response { status, .. } => Err(format!("answers {status} on {path}")),
            ServiceAnswer::Outage(why) | ServiceAnswer::Refusal(why) => Err(why),
        }
    }

    /// Without a `health` path, any response counts as up.
    pub async fn is_down(&self) -> bool {
        match self.health {
            Some(_) => self.check().await.is_err(),
            None => matches!(self.get("/").await, ServiceAnswer::Outage(_)),
        }
    }

    async fn get(&self, path: &str) -> ServiceAnswer {
        let (method, path, body) = ("GET".into(), path.into(), Body::Bytes([].into()));
        let request = ServiceRequest { method, path, headers: Vec::new(), body };
        self.send(&request, Some(HEALTH_TIMEOUT.min(self.timeout))).await
    }

    pub async fn send(&self, request: &ServiceRequest, timeout: Option<Duration>) -> ServiceAnswer {
        let built = match self.build(request) {
            Ok(built) => built,
            Err(why) => return ServiceAnswer::Refusal(why),
        };
        let exchange = async {
            let mut response = built.send().await?;
            let body = transport::read_body(&mut response, self.max_reply.0).await?;
            Ok::<_, reqwest::Error>((response, body))
        };
        let timeout = timeout.unwrap_or(self.timeout);
        ServiceAnswer::Outage(match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok((response, Some(body)))) => {
                let status = response.status().as_u16();
                let headers = self.response_headers(response.headers());
                return ServiceAnswer::Response {
                    status,
                    headers,
                    body: Body::Bytes(self.redact(body).into()),
                };
            }
            Ok(Ok((_, None))) => {
                format!("answers with more than the {} of its `max_reply`", self.max_reply)
            }
            Ok(Err(error)) => {
                let (what, cause) = transport::describe_error(error);
                format!("{what} ({cause})")
            }
            Err(_) => format!("gave no answer within {}", Time(timeout)),
        })
    }

    fn build(&self, request: &ServiceRequest) -> Result<reqwest::RequestBuilder, String> {
        let method =
            METHODS.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(&request.method));
        let method = method.ok_or_else(|| {
            format!("the method {:?} is not offered", excerpt(&request.method, 40))
        })?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let refused = || format!("the header {:?} cannot be sent as it is", excerpt(name, 40));
            let name = HeaderName::try_from(name).map_err(|_| refused())?;
            if RESERVED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("proxy-") {
                return Err(refused());
            }
            let value = HeaderValue::try_from(value).map_err(|_| refused())?;
            headers.try_append(name, value).map_err(|_| refused())?;
        }
        if let Some(key) = &self.key {
            headers
                .try_insert(AUTHORIZATION, key.header.clone())
                .map_err(|_| "it has too many headers")?;
        }
        let url = resolve_path(&self.base, &request.path)?;
        Ok(self.client.request(method, url).headers(headers).body(request.body.bytes().to_vec()))
    }

    /// A redirect within the service becomes a path, which the plugin can follow.
    fn response_headers(&self, headers: &HeaderMap) -> Vec<(String, String)> {
        let own = self.base.as_str().trim_end_matches('/');
        let convert = |(name, value): (&HeaderName, &HeaderValue)| {
            let text = String::from_utf8_lossy(&self.redact(value.as_bytes().into())).into_owned();
            let path = text.strip_prefix(own).filter(|rest| rest.starts_with('/'));
            (name.to_string(), path.map_or_else(|| text.clone(), String::from))
        };
        headers.iter().map(convert).collect()
    }

    fn redact(&self, bytes: Vec<u8>) -> Vec<u8> {
        match &self.key {
            Some(key) => key.redact_bytes(bytes),
            None => bytes,
        }
    }
}

/// The URL of a path below `base`. Servers differ in what they decode, so `..` is refused in any spelling.
fn resolve_path(base: &Url, path: &str) -> Result<Url, String> {
    let mut plain = path.split('?').next().unwrap_or_default().to_ascii_lowercase();
    for (code, sign) in
        [("%25", "%"), ("%2e", "."), ("%2f", "/"), ("%5c", "/"), ("\\", "/"), (";", "/")]
    {
        plain = plain.replace(code, sign);
    }
    let is_plain = path.starts_with('/')
        && !plain.starts_with("//")
        && !path.contains(|c: char| c.is_control() || c == '#')
        && !plain.split('/').any(|segment| segment.trim() == "..");
    let own = base.as_str().trim_end_matches('/');
    let url = Url::parse(&format!("{own}{path}")).ok();
    url.filter(|url| {
        is_plain && url.as_str().strip_prefix(own).is_some_and(|rest| rest.starts_with('/'))
    })
    .ok_or_else(|| {
        format!(
            "{:?} is not a path within the service; begin it with one `/`, and leave out `..`",
            excerpt(path, 80)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_a_service() {
        let base = Url::parse("http://service.invalid/api").unwrap();
        for path in [
            "",
            "x",
            "@other.invalid/",
            ".other.invalid/",
            "http://other.invalid/",
            "//other.invalid/",
            "/\\other.invalid",
            "/../admin",
            "/a/../../admin",
            "/%2e%2E/admin",
            "/..%2fadmin",
            "/%252e%252e/admin",
            "/..;/admin",
            "/.\t./admin",
            "/a\r\nHost: other.invalid",
            "/a#b",
        ] {
            assert!(resolve_path(&base, path).is_err(), "{path:?}");
        }
        let found = resolve_path(&base, "/a b/c..d?up=../e").unwrap();
        assert_eq!(found.as_str(), "http://service.invalid/api/a%20b/c..d?up=../e");
    }
}
