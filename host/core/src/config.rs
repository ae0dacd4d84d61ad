//! Value types for settings, and the wording of errors in them.

use std::fmt;
use std::time::Duration;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number of bytes, written as `"256MiB"` or as a number.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Size(pub usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let exact =
            units.into_iter().find(|(shift, _)| self.0 > 0 && self.0.is_multiple_of(1 << shift));
        let (shift, unit) = exact.unwrap_or((0, "B"));
        write!(f, "{}{unit}", self.0 >> shift)
    }
}

impl Size {
    /// For a figure that was measured or estimated, such as `1.5 GiB`.
    pub fn rounded(self) -> String {
        bytesize::ByteSize(self.0 as u64).display().iec().to_string()
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse =
            |text: &str| usize::try_from(text.parse::<bytesize::ByteSize>().ok()?.0).ok().map(Self);
        deserializer.deserialize_any(FromText("a size such as \"256MiB\"", parse))
    }
}

/// A length of time, written as `"10s"` or as a number of seconds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Time(pub Duration);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok().map(Self),
            Err(_) => humantime::parse_duration(text).ok().or_else(|| rounded(text)).map(Self),
        };
        deserializer.deserialize_any(FromText("a time such as \"10s\"", parse))
    }
}

/// humantime rejects digits below a nanosecond, which a computed time often has.
fn rounded(time: &str) -> Option<Duration> {
    let (number, unit) = time.split_at(time.trim_end_matches(char::is_alphabetic).len());
    let unit = humantime::parse_duration(&format!("1{unit}")).ok()?;
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit.as_secs_f64()).ok()
}

/// A value, or `"auto"` to leave it to roundpen.
#[derive(Clone, Copy, Debug)]
pub struct OrAuto<T>(pub Option<T>);

impl<T> Default for OrAuto<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Serialize> Serialize for OrAuto<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.serialize(serializer),
            None => serializer.serialize_str("auto"),
        }
    }
}

impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for OrAuto<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = serde_json::Value::deserialize(deserializer)?;
        if written.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("auto")) {
            return Ok(Self(None));
        }
        let value = T::deserialize(written);
        Ok(Self(Some(value.map_err(|error| D::Error::custom(format!("{error}, or \"auto\"")))?)))
    }
}

/// Reads a command-line argument as the run file would read that text.
pub fn argument<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    T::deserialize(serde_json::Value::from(text)).map_err(|error| error.to_string())
}

/// Reads a whole number that may be written as `3e10`.
pub fn big_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..i64::MAX as f64).contains(number);
    let parse = |text: &str| {
        text.parse().ok().or_else(|| text.parse().ok().filter(whole).map(|number| number as u64))
    };
    deserializer.deserialize_any(FromText("a whole number such as 3e10", parse))
}

/// Reads a value from its written form, in any letter case. `expected` lists the forms.
pub fn word<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(FromText(expected, |text: &str| parse(&text.to_lowercase())))
}

/// Declares an enum that settings write as one of some words, in any letter case.
#[macro_export]
macro_rules! choice {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$own:meta])* $variant:ident = $word:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
        $visibility enum $name {
            $($(#[$own])* #[serde(rename = $word)] $variant,)+
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let expected = concat!("one of" $(, " \"", $word, "\",")+).trim_end_matches(',');
                $crate::config::word(from, expected, |text| match text {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                })
            }
        }
    };
}

/// Declares a table that also has the keys of a server's client: `[model]`, `[llm]` and `[vllm]`.
///
/// With `#[serde(flatten)]`, the error for a mistyped key would lose its line and its suggestion.
#[macro_export]
macro_rules! with_server_settings {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($own_fields:tt)* }) => {
        $(#[$meta])*
        $visibility struct $name {
            $($own_fields)*
            /// The environment variable that holds the API key. Without it, no key is sent.
            pub key_env: Option<String>,
            /// The most requests at a time.
            pub concurrency: Option<std::num::NonZeroUsize>,
            /// For one request. Time in the queue does not count.
            pub timeout: Option<$crate::config::Time>,
            /// How often a failed request is sent again.
            pub retries: Option<u32>,
            /// Extra fields of each request.
            pub body: Option<serde_json::Map<String, serde_json::Value>>,
        }

        impl $name {
            /// The keys that configure a server's client.
            pub fn server_settings(&self) -> $crate::config::ServerSettings {
                let Self { concurrency, timeout, retries, .. } = *self;
                let (key_env, body) = (self.key_env.clone(), self.body.clone());
                $crate::config::ServerSettings { key_env, concurrency, timeout, retries, body }
            }
        }
    };
}

with_server_settings! {
    /// The settings of a server's client, as a table gives them.
    #[derive(Clone, Debug, Default, Serialize)]
    pub struct ServerSettings {}
}

/// Reads a list of texts, or one text that stands for a list of one.
pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write a text, or a list of texts")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }

    Ok(match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    })
}

/// Reads stop strings. They are looked for after every token, so their number and length are bounded.
pub fn stop_strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let stops = one_or_many(deserializer)?;
    if stops.len() > 64 || stops.iter().any(|stop| !(1..=256).contains(&stop.len())) {
        return Err(D::Error::custom("give at most 64 stop strings, each of 1 to 256 bytes"));
    }
    Ok(stops)
}

/// Parses a string or a number by its text.
struct FromText<F>(&'static str, F);

impl<T, F: Fn(&str) -> Option<T>> Visitor<'_> for FromText<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.1(text.trim()).ok_or_else(|| E::custom(format!("`{text}` is not {}", self.0)))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// The hint for an unknown name: the nearest known one, or else all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let similarity =
        |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
    match known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))) {
        Some(nearest) if similarity(nearest) > 0.78 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of `{}`", known.join("`, `")),
        None => "remove it".into(),
    }
}

/// Rewords serde's message for an unknown field or variant so that it suggests the nearest one.
/// Any other message comes back as it is.
pub fn explain(message: &str) -> String {
    for (marker, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((before, rest)) = message.split_once(marker) {
            let mut quoted = rest.split('`').step_by(2);
            let name = quoted.next().unwrap_or_default();
            return format!("{before}unknown {noun} `{name}`; {}", suggest(name, quoted));
        }
    }
    message
        .replace("a nonzero usize", "a whole number above 0")
        .replace("usize", "a whole number")
        .replace("u64", "a whole number")
        .replace("f64", "a number")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn sizes_and_times_read_back_as_written() {
        for written in ["256MiB", "1GiB", "1000B"] {
            assert_eq!(from_value::<Size>(json!(written)).unwrap().to_string(), written);
        }
        assert_eq!(from_value::<Size>(json!("2 mb")).unwrap(), Size(2_000_000));
        assert_eq!(from_value::<Time>(json!(0.5)).unwrap().to_string(), "500ms");
        assert!(from_value::<Time>(json!(-1)).is_err());
    }

    #[test]
    fn an_unknown_key_gets_the_nearest_one() {
        let message = "unknown field `stpes`, expected one of `seed`, `steps`, `group_size`";
        assert_eq!(explain(message), "unknown key `stpes`; did you mean `steps`?");
        assert_eq!(
            explain("unknown field `zzz`, expected `a` or `b`"),
            "unknown key `zzz`; use one of `a`, `b`"
        );
    }
}
