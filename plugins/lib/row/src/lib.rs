//! Reads the columns of a task, however its file spelled them. Names match in any letter case, null
//! counts as absent, and a number keeps the digits that it was written with.

mod chat;
mod literal;

use std::collections::BTreeMap;

pub use chat::message;
use chat::messages;
pub use literal::to_json as python_to_json;

use roundpen_sdk::{Fault, Message, Result, Value, json};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

/// The columns of a task, or the fields of an object in it.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Row(BTreeMap<String, Cell>);

/// One value, left unread until it is needed.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Cell(Box<RawValue>);

impl Row {
    /// A column by its exact name, else in any letter case.
    pub fn get(&self, name: &str) -> Option<&Cell> {
        self.find(name).filter(|cell| !cell.is_null())
    }

    /// Whether there is such a column, with a value or without.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn find(&self, name: &str) -> Option<&Cell> {
        let loosely = || self.0.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        self.0.get(name).or_else(|| Some(loosely()?.1))
    }

    /// The first of these columns that is not blank, with its name.
    pub fn first<'a>(&self, names: &[&'a str]) -> Option<(&'a str, &Cell)> {
        names.iter().find_map(|&name| Some((name, self.get(name).filter(|cell| !cell.is_blank())?)))
    }

    /// The first of these columns that is not blank, or the one that verl's layout keeps the answer in.
    pub fn gold<'a>(&self, names: &[&'a str]) -> Option<(&'a str, Cell)> {
        let nested = || {
            Some(("reward_model", self.get("reward_model")?.object()?.get("ground_truth")?.clone()))
        };
        self.first(names).map(|(name, cell)| (name, cell.clone())).or_else(nested)
    }

    /// The chat of a row in NeMo Gym's layout, which holds a request to OpenAI's Responses API.
    pub fn request(&self) -> Option<Cell> {
        let request = self.get("responses_create_params")?.object()?;
        let (_, input) = request.first(&["input"])?;
        let message = |role, text: &Cell| json!({"role": role, "content": text.text()});
        let system = request.first(&["instructions"]).map(|(_, text)| message("system", text));
        let chat = match input.chat() {
            Some(Value::Array(chat)) => chat,
            other => vec![other.unwrap_or_else(|| message("user", input))],
        };
        to_raw_value(&Vec::from_iter(system.into_iter().chain(chat))).ok().map(Cell)
    }

    /// The columns that have a value, sorted by name.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Cell)> {
        self.0.iter().filter(|(_, cell)| !cell.is_null()).map(|(name, cell)| (name.as_str(), cell))
    }

    /// The fault of a row without `wanted`.
    pub fn lacks(&self, wanted: &str, remedy: &str) -> Fault {
        let filled = self.columns().filter(|(_, cell)| !cell.is_blank());
        let names: Vec<_> = filled.map(|(name, _)| name).collect();
        Fault::Task(format!("the row lacks {wanted}; it has `{}`: {remedy}", names.join("`, `")))
    }

    /// Puts the row's `system` column, or else `default`, before a chat that has no system message.
    pub fn add_system(&self, messages: &mut Vec<Message>, default: Option<&str>) {
        let own = self.first(&["system"]).and_then(|(_, cell)| cell.string());
        if let Some(system) = own.as_deref().or(default)
            && messages.iter().all(|message| message.role != "system")
        {
            messages.insert(0, Message::system(system));
        }
    }
}

impl Cell {
    fn is_null(&self) -> bool {
        self.0.get() == "null"
    }

    /// Whether it is null or only white space, as an empty cell of a table is.
    pub fn is_blank(&self) -> bool {
        let starts_blank =
            || self.0.get()[1..].starts_with(|c: char| c.is_whitespace() || c == '"' || c == '\\');
        self.is_null() || (self.is_string() && starts_blank() && self.text().trim().is_empty())
    }

    /// Whether it is what a spreadsheet or pandas writes for a value that is missing.
    pub fn is_missing(&self) -> bool {
        const MARKS: [&str; 10] =
            ["#N/A", "#NA", "#NV", "#N/D", "#N/B", "#N/V", "<NA>", "NaN", "nan", "NULL"];
        // Such as `#DIV/0!`, `#NAME?` and LibreOffice's `Err:502`, in any language.
        let is_error = |text: &str| match text.strip_prefix("Err:") {
            Some(code) => code.len() == 3 && code.parse::<u16>().is_ok(),
            None => {
                let name = text.strip_prefix('#').and_then(|it| it.strip_suffix(['!', '?']));
                name.is_some_and(|it| it.len() > 2 && !it.contains(char::is_lowercase))
            }
        };
        let is_mark = |text: &str| MARKS.contains(&text) || is_error(text);
        self.0.get().len() < 20 && is_mark(self.text().trim())
    }

    /// Whether it is a JSON string, as every cell of a table is.
    pub fn is_string(&self) -> bool {
        self.0.get().starts_with('"')
    }

    /// Whether it is a string, a number or a boolean.
    pub fn is_scalar(&self) -> bool {
        !self.0.get().starts_with(['[', '{']) && !self.is_null()
    }

    /// The content of a string.
    pub fn string(&self) -> Option<String> {
        self.is_string().then(|| serde_json::from_str(self.0.get()).ok())?
    }

    /// The content of a string, and anything else as it was written.
    pub fn text(&self) -> String {
        self.string().unwrap_or_else(|| self.0.get().into())
    }

    /// The whole value. Long numbers are rounded.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }

    /// The items of a list, also of one that a table holds as the text of JSON or Python.
    pub fn items(&self) -> Option<Vec<Self>> {
        self.decoded('[')
    }

    /// The fields of an object, also of one that a table holds as text.
    pub fn object(&self) -> Option<Row> {
        self.decoded('{')
    }

    fn decoded<T: for<'a> Deserialize<'a>>(&self, open: char) -> Option<T> {
        // Most cells are plain text, which need not be unescaped to tell.
        if self.0.get().trim_start_matches('"').starts_with(char::is_alphanumeric) {
            return None;
        }
        let text = self.text();
        let text = Some(text.trim()).filter(|text| text.starts_with(open))?;
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&literal::to_json(text))).ok()
    }

    /// The messages of a chat, or a text as one user message. Assistant messages at the end are dropped.
    pub fn prompt(&self) -> Result<Vec<Message>> {
        match self.chat() {
            Some(chat) => messages(&chat),
            None => messages(&self.text().into()),
        }
    }

    /// Its value, if that is meant as one message or several.
    pub fn chat(&self) -> Option<Value> {
        if !self.is_string() {
            return (!self.is_scalar()).then(|| self.value());
        }
        let list = self.decoded::<Vec<Value>>('[')?;
        message(list.first()?).is_ok().then(|| list.into())
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self(to_raw_value(text).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(json: &str) -> Row {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn blank_columns_are_skipped_and_numbers_keep_their_digits() {
        let row = row(r#"{"a": null, "b": " \n", " C ": 123456789012345678901234567890.10}"#);
        let (name, cell) = row.first(&["a", "b", "c"]).unwrap();
        assert_eq!((name, cell.text().as_str()), ("c", "123456789012345678901234567890.10"));
    }

    #[test]
    fn lists_and_objects_are_read_from_their_text() {
        let row = row(
            r#"{"a": "['\\\\frac12', \"it's\", 'b\\'\"' 'c', 3]", "reward_model": "{'ground_truth': '7', 'x': None}"}"#,
        );
        let items: Vec<_> = row.get("a").unwrap().items().unwrap().iter().map(Cell::text).collect();
        assert_eq!(items, [r"\frac12", "it's", "b'\"", "c", "3"]);
        assert_eq!(row.gold(&["answer"]).unwrap().1.text(), "7");
        assert!(Cell::from("[1, 2)").items().is_none());
    }
}
