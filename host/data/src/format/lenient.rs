//! Validates JSON, and repairs what Python and people write instead, where that is unambiguous.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use regex::{Captures, Regex};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::RowError;
use crate::columns::quote;

/// Returns the text as valid JSON, repaired if need be. `line` is where it starts in its file.
pub(super) fn validate(text: String, line: u32) -> Result<String, RowError> {
    let Err(error) = serde_json::from_str::<ValidJson>(&text) else { return Ok(text) };
    if let Some(json) =
        rewrite_tokens(&text).filter(|json| serde_json::from_str::<ValidJson>(json).is_ok())
    {
        return Ok(json);
    }
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let (location, remedy) = match error.line() {
        ..=1 => {
            (format!("at column {}", error.column()), "write each row as one whole JSON object")
        }
        within => (format!("in line {}", line as usize + within - 1), "fix it"),
    };
    let remedy = match cause {
        "invalid escape" => r"double each backslash of the text, as in `\\sqrt`",
        _ if cause.starts_with("control character") => {
            r"write a tab as `\t`, and a line break as `\n`"
        }
        _ => remedy,
    };
    Err(RowError::unreadable(format!("not valid JSON {location} ({cause}); {remedy}")))
}

/// Returns the text as valid JSON, if it is JSON or can be repaired.
pub fn repair_json(text: &str) -> Option<String> {
    validate(text.trim().into(), 1).ok()
}

/// Rewrites only the tokens that JSON lacks, so numbers keep their digits.
fn rewrite_tokens(text: &str) -> Option<String> {
    let text = replace_lone_surrogates(text);
    // `\sqrt` must fail: beside it there will be a `\frac`, which would be read as a form feed.
    let options = ScannerOptions { allow_extended_string_escapes: false, ..Default::default() };
    let mut scanner = Scanner::new(&text, &options);
    let (mut json, mut copied) = (String::with_capacity(text.len()), 0);
    while let Some(token) = scanner.scan().ok()? {
        let span = scanner.token_start()..scanner.token_end();
        json += &text[copied..span.start];
        copied = span.end;
        match (token, &text[span]) {
            (Token::CommentLine(_), _) => {}
            (Token::String(value), raw) if raw.starts_with('\'') => json += &quote(&value),
            // Python writes NaN for a missing value, but an infinity may be a real answer.
            (_, "None" | "NaN" | "-NaN" | "nan") => json += "null",
            (_, raw @ ("Infinity" | "-Infinity")) => json += &quote(raw),
            (_, raw @ ("True" | "False")) => json += &raw.to_lowercase(),
            (_, raw @ ("}" | "]")) if json.trim_end().ends_with(',') => {
                json.replace_range(json.trim_end().len() - 1.., raw);
            }
            (_, raw) => json += raw,
        }
    }
    Some(json.trim().into())
}

/// JavaScript leaves half of a surrogate pair where it cuts a string inside an emoji.
fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    // An escaped backslash, a whole pair, or else a lone half.
    const PATTERN: &str =
        r"\\\\|\\u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))";
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("it is valid"));
    ESCAPES.replace_all(text, |escape: &Captures<'_>| match escape.get(1) {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => escape[0].into(),
    })
}

/// Any value that a plugin could read. Unlike `IgnoredAny`, it checks depth, escapes and numbers.
struct ValidJson;

impl<'de> Deserialize<'de> for ValidJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for ValidJson {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        while entries.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_literals_are_repaired_outside_strings_only() {
        for (written, json) in [
            (r#"{"NaN": NaN, "b": [-Infinity,], }"#, r#"{"NaN": null, "b": ["-Infinity"]}"#),
            (r#"{'a': 'it\'s "None"', "b": True}"#, r#"{"a": "it's \"None\"", "b": true}"#),
            (r#"["\ud83d\ude42 \ud83d \\ud83d"]"#, "[\"\\ud83d\\ude42 \u{fffd} \\\\ud83d\"]"),
            ("[1.10, // None\n12345678901234567890123,]", "[1.10, \n12345678901234567890123]"),
        ] {
            assert_eq!(repair_json(written).as_deref(), Some(json));
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for written in [
            r#"{"a": "\frac{1}{\sqrt 2}"}"#,
            r#"{"a": "cut"#,
            "{\"a\": \"\\",
            "[1e999]",
            "{a: 1}",
            "[0x10]",
            "[1 2]",
        ] {
            assert_eq!(repair_json(written), None);
        }
    }
}
