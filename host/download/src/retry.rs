//! When to try again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

use crate::DownloadError;

const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// The Hugging Face hub counts requests in windows of five minutes.
const MAX_WAIT: Duration = Duration::from_secs(310);

/// Calls `attempt` again after each transient failure, a few times. `name` is for the log.
pub fn with_retries<T>(
    name: &str,
    mut attempt: impl FnMut() -> Result<T, DownloadError>,
) -> Result<T, DownloadError> {
    let mut backoff = Backoff::default();
    loop {
        match attempt() {
            Err(error) => backoff.wait(name, error)?,
            done => return done,
        }
    }
}

#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Sleeps until the next try, or returns `error` if there is to be none.
    pub fn wait(&mut self, name: &str, error: DownloadError) -> Result<(), DownloadError> {
        let DownloadError::Transient { why, retry_after } = &error else { return Err(error) };
        let wait = retry_after.unwrap_or(FIRST_WAIT * 3u32.pow(self.failures));
        if wait > MAX_WAIT {
            let why = format!("{why}, and asks for a wait of {} s", wait.as_secs());
            return Err(DownloadError::transient(why));
        }
        if self.failures == RETRIES {
            return Err(error);
        }
        self.failures += 1;
        tracing::warn!("downloading {name}: {why}; trying again in {:.1} s", wait.as_secs_f64());
        std::thread::sleep(wait);
        Ok(())
    }
}

/// The header `Retry-After`. A date is compared with the response's `Date`, since our clock may
/// differ.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name: &str| DateTimeParser::new().parse_timestamp(text(name)?).ok();
    let now = date("date").unwrap_or_else(Timestamp::now);
    let seconds = match text("retry-after")?.parse::<f64>() {
        Ok(seconds) => seconds,
        Err(_) => date("retry-after")?.duration_since(now).as_secs_f64(),
    };
    Duration::try_from_secs_f64(seconds.clamp(0.0, u32::MAX.into())).ok()
}

/// When a spent quota is renewed, from a header such as `RateLimit: "api";r=0;t=55`.
pub(crate) fn rate_limit_reset(headers: &HeaderMap) -> Option<Duration> {
    let header = headers.get("ratelimit")?.to_str().ok()?;
    let number =
        |key| header.split(';').find_map(|it| it.trim().strip_prefix(key)?.parse::<u32>().ok());
    // The seconds are rounded down.
    (number("r=")? == 0).then_some(Duration::from_secs(u64::from(number("t=")?) + 1))
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    for (written, seconds) in [
        ("2", Some(2.0)),
        ("0.5", Some(0.5)),
        ("Wed, 21 Oct 2015 07:28:30 GMT", Some(30.0)),
        ("Tue, 20 Oct 2015 07:28:30 GMT", Some(0.0)),
        ("1e99", Some(u32::MAX.into())),
        ("NaN", None),
        ("soon", None),
    ] {
        let mut headers = HeaderMap::new();
        headers.insert("date", "Wed, 21 Oct 2015 07:28:00 GMT".parse().unwrap());
        headers.insert("retry-after", written.parse().unwrap());
        assert_eq!(retry_after(&headers).map(|it| it.as_secs_f64()), seconds, "{written}");
    }
}
