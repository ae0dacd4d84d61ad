//! A server's key, which goes into one header and nowhere else.

use anyhow::{Result, bail, ensure};
use reqwest::header::HeaderValue;
use serde_json::Value;

/// A shorter key is a placeholder such as `EMPTY` or `x`, and hiding it would mangle honest replies.
const SHORTEST_SECRET: usize = 7;

pub(crate) struct Key {
    /// How messages refer to the variable.
    pub variable: String,
    pub header: HeaderValue,
    text: String,
}

impl Key {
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

    /// `text` without the key, be it bare or inside JSON.
    pub fn hide(&self, text: &str) -> String {
        let quoted = Value::from(self.text.as_str()).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let forms = [&escaped.replace('/', "\\/"), escaped, &self.text];
        forms.iter().fold(text.to_owned(), |text, form| text.replace(form, "[***]"))
    }

    /// The same for a body, which is left alone unless it is text.
    pub fn hide_in_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        match str::from_utf8(&bytes) {
            Ok(text) if self.text.len() >= SHORTEST_SECRET => self.hide(text).into(),
            _ => bytes,
        }
    }

    /// Takes the key out of every string of an answer.
    pub fn hide_in(&self, value: &mut Value) {
        match value {
            _ if self.text.len() < SHORTEST_SECRET => {}
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => {
                fields.retain(|name, _| !name.contains(&self.text));
                fields.values_mut().for_each(|item| self.hide_in(item));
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
        let key = Key::new(String::new(), r#"sk/"1234"#).unwrap();
        assert_eq!(key.hide(r#"sk/"1234 sk/\"1234 sk\/\"1234"#), "[***] [***] [***]");
    }

    #[test]
    fn a_placeholder_changes_no_reply() {
        let mut reply = json!({"content": "x = 1"});
        Key::new(String::new(), "x").unwrap().hide_in(&mut reply);
        assert_eq!(reply["content"], "x = 1");
    }
}
