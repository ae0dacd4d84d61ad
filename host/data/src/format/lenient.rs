//! Checks JSON, and mends what Python and people write in its place where only one thing can be meant.

use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Flaw;

/// Python writes NaN for a missing value. An infinity may be a real answer, so it stays, as text.
const WORDS: [(&str, &str); 8] = [
    ("NaN", "null"),
    ("nan", "null"),
    ("None", "null"),
    ("True", "true"),
    ("False", "false"),
    ("Infinity", "\"Infinity\""),
    ("-Infinity", "\"-Infinity\""),
    ("-NaN", "null"),
];

/// The text as valid JSON. `line` is where it starts in its file.
pub(super) fn check(text: String, line: u32) -> Result<String, Flaw> {
    let Err(error) = serde_json::from_str::<Valid>(&text) else { return Ok(text) };
    let mended = mend(&text);
    if serde_json::from_str::<Valid>(&mended).is_ok() {
        return Ok(mended);
    }
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let (place, remedy) = match error.line() {
        ..=1 => {
            (format!("at column {}", error.column()), "write each row as one whole JSON object")
        }
        within => (format!("in line {}", line as usize + within - 1), "mend it"),
    };
    let remedy = match cause {
        "invalid escape" => r"double each backslash of the text, as in `\\sqrt`",
        _ => remedy,
    };
    Err(Flaw::unreadable(format!("not valid JSON {place} ({cause}); {remedy}")))
}

/// The JSON that a text stands for, such as that of a cell.
pub fn decode(text: &str) -> Option<String> {
    check(text.trim().into(), 1).ok()
}

fn mend(text: &str) -> String {
    let (mut mended, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(c) = rest.chars().next() {
        let word = WORDS.iter().find(|(word, _)| rest.starts_with(word));
        rest = match (c, word) {
            (_, Some((word, json))) => {
                mended.push_str(json);
                &rest[word.len()..]
            }
            ('"' | '\'', _) => mend_string(&rest[1..], c, &mut mended),
            ('/', _) if rest.starts_with("//") => rest.split_once('\n').unwrap_or_default().1,
            _ => {
                if matches!(c, '}' | ']') && mended.trim_end().ends_with(',') {
                    mended.truncate(mended.trim_end().len() - 1);
                }
                mended.push(c);
                &rest[c.len_utf8()..]
            }
        };
    }
    mended.trim().into()
}

/// Copies a string up to its closing `quote`, and gives what follows. An escape that JSON lacks is
/// left to fail: beside `\sqrt` there will be a `\frac`, which would pass for a form feed.
fn mend_string<'a>(mut rest: &'a str, quote: char, mended: &mut String) -> &'a str {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    mended.push('"');
    while let Some(c) = rest.chars().next() {
        let (length, replacement) = match (c, unit(rest)) {
            _ if c == quote => {
                mended.push('"');
                return &rest[1..];
            }
            (_, Some(0xd800..0xdc00)) if matches!(unit(&rest[6..]), Some(0xdc00..0xe000)) => {
                (12, None)
            }
            // Half of an emoji, as cutting a text in JavaScript leaves.
            (_, Some(0xd800..0xe000)) => (6, Some("\u{fffd}")),
            ('\\', _) if rest.starts_with("\\'") && quote == '\'' => (2, Some("'")),
            ('\\', _) => (1 + rest[1..].chars().next().map_or(0, char::len_utf8), None),
            ('"', _) => (1, Some("\\\"")),
            ('\t', _) => (1, Some("\\t")),
            _ => (c.len_utf8(), None),
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    rest
}

/// Any value that a plugin could read. Unlike `IgnoredAny`, it checks depth, escapes and numbers.
struct Valid;

impl<'de> Deserialize<'de> for Valid {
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

impl<'de> Visitor<'de> for Valid {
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
    fn what_python_writes_is_mended_outside_texts_only() {
        for (written, json) in [
            (r#"{"NaN": NaN, "b": [-Infinity,], }"#, r#"{"NaN": null, "b": ["-Infinity"]}"#),
            (r#"{'a': 'it\'s "None"', "b": True}"#, r#"{"a": "it's \"None\"", "b": true}"#),
            (r#"["\ud83d\ude42 \ud83d \\ud83d"]"#, "[\"\\ud83d\\ude42 \u{fffd} \\\\ud83d\"]"),
        ] {
            assert_eq!(decode(written).as_deref(), Some(json));
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for written in [r#"{"a": "\frac{1}{\sqrt 2}"}"#, r#"{"a": "cut"#, "{\"a\": \"\\", "[1e999]"]
        {
            assert_eq!(decode(written), None);
        }
    }
}
