//! JSON as Python's `json.dumps` writes it. A model was trained on that spacing.

use serde_json::{Number, Value};

#[derive(Default)]
pub(crate) struct DumpOptions {
    pub indent: Option<usize>,
    pub ascii: bool,
    pub sorted: bool,
    /// Between items, and after a key.
    pub separators: Option<[String; 2]>,
}

pub(crate) fn dumps(value: &Value, style: &DumpOptions) -> String {
    nested(value, style, 0)
}

fn nested(value: &Value, style: &DumpOptions, depth: usize) -> String {
    let (between, after_key) = match (&style.separators, style.indent) {
        (Some([between, after_key]), _) => (between.as_str(), after_key.as_str()),
        (None, Some(_)) => (",", ": "),
        (None, None) => (", ", ": "),
    };
    let (open, items, close): (_, Vec<String>, _) = match value {
        Value::Array(items) => {
            ('[', items.iter().map(|item| nested(item, style, depth + 1)).collect(), ']')
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            if style.sorted {
                fields.sort_by_key(|(key, _)| *key);
            }
            let field = |(key, value): (&String, _)| {
                format!("{}{after_key}{}", string(key, style), nested(value, style, depth + 1))
            };
            ('{', fields.into_iter().map(field).collect(), '}')
        }
        Value::String(text) => return string(text, style),
        Value::Number(value) => return number(value),
        Value::Bool(_) | Value::Null => return value.to_string(),
    };
    let line = |depth| {
        style
            .indent
            .filter(|_| !items.is_empty())
            .map_or(String::new(), |width| format!("\n{}", " ".repeat(width * depth)))
    };
    let inner = line(depth + 1);
    format!("{open}{inner}{}{}{close}", items.join(&format!("{between}{inner}")), line(depth))
}

fn string(text: &str, style: &DumpOptions) -> String {
    let quoted = Value::from(text).to_string();
    if !style.ascii {
        return quoted;
    }
    let escape = |unit: u16| {
        if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
    };
    quoted.encode_utf16().map(escape).collect()
}

/// Rust's `{:?}` turns to an exponent where Python does, but writes it without sign or padding.
fn number(value: &Number) -> String {
    let Some(float) = value.as_f64().filter(|_| value.is_f64()) else {
        return value.to_string();
    };
    let written = format!("{float:?}");
    match written
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => written,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    // The expected texts are what `json.dumps` of Python 3.11 prints.
    #[test]
    fn spacing_and_numbers_are_pythons() {
        let value = json!({"b": [1, 2.0, 1e-5, 1e16], "a": {}, "c": "<é🙂>"});
        assert_eq!(
            dumps(&value, &DumpOptions::default()),
            r#"{"b": [1, 2.0, 1e-05, 1e+16], "a": {}, "c": "<é🙂>"}"#
        );
        let style = DumpOptions { indent: Some(1), ascii: true, sorted: true, separators: None };
        let value = json!({"b": [1], "a": [], "c": "é🙂"});
        assert_eq!(
            dumps(&value, &style),
            "{\n \"a\": [],\n \"b\": [\n  1\n ],\n \"c\": \"\\u00e9\\ud83d\\ude42\"\n}"
        );
    }
}
