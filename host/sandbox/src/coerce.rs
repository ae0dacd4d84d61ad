//! Coerces columns and settings to the names and types in a plugin's schemas. A file may spell a name
//! in another letter case, and CSV holds only text.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// The row, coerced to the task schema. Whatever cannot be coerced is left for validation.
pub(crate) fn task(schema: &Value, row: &RawValue) -> String {
    coerced(schema, row).unwrap_or_else(|| row.get().into())
}

/// `None` if nothing changes.
fn coerced(schema: &Value, row: &RawValue) -> Option<String> {
    let properties = schema["properties"].as_object()?;
    // Raw values, so that no long number is rounded.
    let mut columns: BTreeMap<String, Box<RawValue>> = serde_json::from_str(row.get()).ok()?;
    let mut is_changed = false;
    for (name, wanted) in properties {
        let is_alike =
            |key: &&String| key.trim().eq_ignore_ascii_case(name) && !properties.contains_key(*key);
        if !columns.contains_key(name)
            && let Some(key) = columns.keys().find(is_alike).cloned()
        {
            let value = columns.remove(&key)?;
            columns.insert(name.clone(), value);
            is_changed = true;
        }
        let text = columns.get(name).filter(|_| refuses_text(wanted));
        let Some(text) = text.and_then(|it| serde_json::from_str::<String>(it.get()).ok()) else {
            continue;
        };
        if text.trim().is_empty() {
            is_changed |= columns.remove(name).is_some();
        } else if let Some(value) = parse_as(wanted, &text) {
            is_changed |= columns.insert(name.clone(), value).is_some();
        }
    }
    is_changed.then(|| serde_json::to_string(&columns).ok())?
}

/// Parses a quoted number or boolean, where the schema allows no string.
pub(crate) fn setting(schema: &Value, given: &mut Value) {
    let parsed =
        given.as_str().filter(|_| refuses_text(schema)).and_then(|it| parse_as(schema, it));
    if let Some(value) = parsed.and_then(|raw| serde_json::from_str(raw.get()).ok()) {
        *given = value;
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    choices.chain([schema]).any(|choice| match &choice["type"] {
        Value::Array(kinds) => kinds.iter().any(|it| it == kind),
        only => only == kind,
    })
}

fn refuses_text(schema: &Value) -> bool {
    let mut others = ["integer", "number", "boolean", "array", "object"].into_iter();
    !allows(schema, "string") && others.any(|kind| allows(schema, kind))
}

/// Parses `text` as JSON, if the schema allows that type.
fn parse_as(schema: &Value, text: &str) -> Option<Box<RawValue>> {
    let text = text.trim();
    let word = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text));
    let kinds: &[&str] = match text.bytes().next()? {
        _ if word.is_some() => &["boolean"],
        b'[' => &["array"],
        b'{' => &["object"],
        b'-' | b'0'..=b'9' => &["integer", "number"],
        _ => &[],
    };
    let is_allowed = kinds.iter().any(|kind| allows(schema, kind));
    is_allowed.then(|| RawValue::from_string(word.unwrap_or(text).into()).ok())?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_of_a_table_gets_the_names_and_types_of_the_schema() {
        let schema = json!({"properties": {
            "x": {"type": "integer"}, "X": {}, "hint": {"type": "string"}, "done": {"type": "boolean"},
            "tries": {"type": ["integer", "null"]}, "zip": {"type": ["string", "integer"]},
        }});
        let coerce = |row: &str| task(&schema, &RawValue::from_string(row.into()).unwrap());
        assert_eq!(
            coerce(r#"{"X": "1", " Hint": "2", "DONE": "TRUE", "tries": "", "zip": "3"}"#),
            r#"{"X":"1","done":true,"hint":"2","zip":"3"}"#
        );
        assert_eq!(
            coerce(r#"{"x": "99999999999999999999999"}"#),
            r#"{"x":99999999999999999999999}"#
        );
        for kept in [r#"{"x": "1,5", "hint": "a", "Hint": "b"}"#, "7"] {
            assert_eq!(coerce(kept), kept);
        }
    }
}
