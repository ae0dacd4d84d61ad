//! A server's API key. It is sent in one header, and redacted from all that comes back.

use anyhow::{Result, bail, ensure};
use reqwest::header::HeaderValue;
use serde_json::Value;

/// A shorter key is a placeholder such as `EMPTY` or `x`, and hiding it would mangle honest replies.
const SHORTEST_SECRET: usize = 7;

pub(crate) struct ApiKey {
    /// How messages refer to the variable.
    pub variable: String,
    pub header: HeaderValue,
    text: String,
}

impl ApiKey {
    pub fn from_env(name: &str) -> Result<Self> {
        // Anything else may be the key itself, written in the wrong place.
        let is_name = name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        let variable = match is_name {
            true => format!("the environment variable `{name}`"),
            false => "the environment variable that `key_env` names".into(),
        };
        let Some(text) = std::env::var_os(name) else {
            bail!("{variable} is not set; export the server's key under that name");
        };
        Self::new(variable, &text.to_string_lossy())
    }

    fn new(variable: String, text: &str) -> Result<Self> {
        let text = text.trim_matches(' ');
        ensure!(!text.is_empty(), "{variable} is empty; set it to the key, or remove `key_env`");
        ensure!(
            text.chars().all(|c| c.is_ascii_graphic() || c == ' '),
            "{variable} holds a line break or another character that no key has; set it to the key alone"
        );
        let mut header = HeaderValue::from_str(&format!("Bearer {text}"))?;
        header.set_sensitive(true);
        Ok(Self { variable, header, text: text.into() })
    }

    /// Redacts the key, also where it is JSON-escaped.
    pub fn redact(&self, text: &str) -> String {
        let quoted = Value::from(self.text.as_str()).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let forms = [&escaped.replace('/', "\\/"), escaped, &self.text];
        forms.iter().fold(text.to_owned(), |text, form| text.replace(form, "[***]"))
    }

    /// The same for a body, which is left alone unless it is text.
    pub fn redact_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        match str::from_utf8(&bytes) {
            Ok(text) if self.text.len() >= SHORTEST_SECRET => self.redact(text).into(),
            _ => bytes,
        }
    }

    /// Redacts the key in every string of a response.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            _ if self.text.len() < SHORTEST_SECRET => {}
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                fields.retain(|name, _| !name.contains(&self.text));
                fields.values_mut().for_each(|item| self.redact_json(item));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_hidden_however_it_is_escaped() {
        let key = ApiKey::new(String::new(), r#"sk/"1234"#).unwrap();
        assert_eq!(key.redact(r#"sk/"1234 sk/\"1234 sk\/\"1234"#), "[***] [***] [***]");
    }

    #[test]
    fn a_placeholder_changes_no_reply() {
        let mut reply = json!({"content": "x = 1"});
        ApiKey::new(String::new(), "x").unwrap().redact_json(&mut reply);
        assert_eq!(reply["content"], "x = 1");
    }
}
