//! JSON that is decoded only where it is used. Tests can be hundreds of megabytes, most solutions
//! fail an early one, and long integers must keep their digits.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use roundpen_row::{Cell, python_to_json};
use roundpen_sdk::serde_json::{self, value::RawValue};

/// Python's JSON allows these. Each is masked by a number of the same length.
const CONSTANTS: [(&str, &str); 2] = [("Infinity", "10000000"), ("NaN", "100")];

struct Document {
    text: String,
    /// Valid JSON with the same offsets, if `text` may not be.
    masked: Option<String>,
}

/// A value within a shared document.
#[derive(Clone)]
pub struct Json {
    document: Rc<Document>,
    span: Range<usize>,
}

/// The fields of an object.
pub struct Fields(BTreeMap<String, Json>);

impl Json {
    /// Also reads a list or a dict as Python prints it.
    pub fn new(mut text: String) -> Self {
        if ["{'", "['", "[{'"].iter().any(|start| text.starts_with(start)) {
            text = python_to_json(&text);
        }
        let mask = |text: String, (word, number)| text.replace(word, number);
        let has_constant = CONSTANTS.iter().any(|(word, _)| text.contains(word));
        let masked = has_constant.then(|| CONSTANTS.into_iter().fold(text.clone(), mask));
        Self { span: 0..text.len(), document: Rc::new(Document { text, masked }) }
    }

    /// A column that holds JSON, or a text of it.
    pub fn of(cell: &Cell) -> Self {
        Self::new(cell.text())
    }

    /// As it was written.
    pub fn raw(&self) -> &str {
        &self.document.text[self.span.clone()]
    }

    /// The content of a string, and anything else as it was written.
    pub fn text(&self) -> String {
        serde_json::from_str(self.raw()).unwrap_or_else(|_| self.raw().into())
    }

    pub fn is_string(&self) -> bool {
        self.raw().starts_with('"')
    }

    /// The JSON that a string holds, and anything else itself.
    pub fn nested(&self) -> Self {
        if self.is_string() { Self::new(self.text()) } else { self.clone() }
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_str(&self.valid()[self.span.clone()]).ok()?;
        Some(items.into_iter().map(|item| self.part(item)).collect())
    }

    pub fn fields(&self) -> Option<Fields> {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(&self.valid()[self.span.clone()]).ok()?;
        Some(Fields(fields.into_iter().map(|(name, value)| (name, self.part(value))).collect()))
    }

    fn valid(&self) -> &str {
        self.document.masked.as_ref().unwrap_or(&self.document.text)
    }

    fn part(&self, value: &RawValue) -> Self {
        let start = value.get().as_ptr().addr() - self.valid().as_ptr().addr();
        Self { document: self.document.clone(), span: start..start + value.get().len() }
    }
}

impl Fields {
    /// A field, even if it is null.
    pub fn any(&self, name: &str) -> Option<&Json> {
        self.0.get(name)
    }

    /// The first of these fields that is neither null nor an empty string.
    pub fn get(&self, names: &[&str]) -> Option<&Json> {
        names
            .iter()
            .find_map(|name| self.any(name).filter(|it| !matches!(it.raw(), "null" | "\"\"")))
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.get(names).map(Json::text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_as_they_were_written() {
        let json =
            Json::new(r#" [-Infinity, "NaN", [NaN], 123456789012345678901234567890]"#.into());
        let items: Vec<_> = json.items().unwrap().iter().map(Json::text).collect();
        assert_eq!(items, ["-Infinity", "NaN", "[NaN]", "123456789012345678901234567890"]);
    }
}
