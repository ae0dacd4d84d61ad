//! The columns of a row as raw JSON, so that no number is rounded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Names with their values as JSON text, in order.
#[derive(Default)]
pub(crate) struct Columns<'a>(pub Vec<(Cow<'a, str>, Cow<'a, str>)>);

#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Columns<'a> {
    /// `None` unless `json` is an object.
    pub fn parse(json: &'a str) -> Option<Self> {
        json.starts_with('{').then(|| serde_json::from_str(json).ok())?
    }

    /// A column by its exact name, else in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let find =
            |same: fn(&str, &str) -> bool| self.0.iter().position(|(key, _)| same(key, name));
        find(|key, name| key == name).or_else(|| find(names_match))
    }

    /// The value of a column. Null counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.position(name).map(|at| &*self.0[at].1).filter(|value| *value != "null")
    }

    /// The value at a path such as `answers.text.0` or `final_answer[-1]`.
    pub fn at(&self, path: &str) -> Option<String> {
        if let Some(value) = self.get(path) {
            return Some(value.into());
        }
        let mut segments = path_segments(path);
        let start = self.get(segments.next()?)?.to_owned();
        segments.try_fold(start, |value, segment| {
            // CSV cells hold arrays and objects as strings.
            let value =
                text(&value).map_or(Some(value.clone()), |it| crate::format::repair_json(&it))?;
            match (items(&value), segment.parse::<isize>()) {
                (Some(items), Ok(index)) => {
                    let from = if index < 0 { items.len() } else { 0 };
                    Some(items.get(from.checked_add_signed(index)?)?.to_string())
                }
                _ => Columns::parse(&value)?.get(segment).map(String::from),
            }
            .filter(|value| value != "null")
        })
    }

    /// Replaces a column in any letter case, or adds it.
    pub fn set(&mut self, name: &str, json: String) {
        self.0.retain(|(column, _)| !names_match(column, name));
        self.0.push((name.to_owned().into(), json.into()));
    }

    pub fn names(&self) -> String {
        let filled = self.0.iter().filter(|(_, value)| value != "null");
        format!("`{}`", filled.map(|(name, _)| &**name).collect::<Vec<_>>().join("`, `"))
    }

    pub fn to_json(&self) -> String {
        let size: usize = self.0.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
        let mut json = String::with_capacity(size + 2);
        for (name, value) in &self.0 {
            json.push(if json.is_empty() { '{' } else { ',' });
            json.push_str(&quote(name));
            json.push(':');
            json.push_str(value);
        }
        if json.is_empty() { "{}".into() } else { json + "}" }
    }
}

pub(crate) fn names_match(a: &str, b: &str) -> bool {
    a.trim().eq_ignore_ascii_case(b.trim())
}

/// The names and indices along a path.
pub(crate) fn path_segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']']).filter(|segment| !segment.is_empty())
}

/// Decodes a JSON string.
pub(crate) fn text(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"')
        .then(|| serde_json::from_str::<JsonString<'_>>(json).ok())?
        .map(|text| text.0)
}

/// The items of a JSON list.
pub(crate) fn items(json: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> =
        json.starts_with('[').then(|| serde_json::from_str(json).ok())??;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// Encodes a JSON string.
pub(crate) fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

impl<'de> Deserialize<'de> for Columns<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Columns<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((JsonString(name), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((name, value.get().into()));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_through_objects_lists_and_their_text() {
        let row =
            r#"{"A": {"b": [1, 123456789012345678901234567890]}, "c.d": 2, "e": "['x', None]"}"#;
        let row = Columns::parse(row).unwrap();
        let found =
            ["a.b.0", "A.b[-1]", "c.d", "e[0]", "e.1", "a.b.2", "a.b.-3"].map(|path| row.at(path));
        let wanted = ["1", "123456789012345678901234567890", "2", "\"x\"", "", "", ""];
        assert_eq!(found.map(Option::unwrap_or_default), wanted);
    }
}
