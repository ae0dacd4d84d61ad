//! Checks a value against the part of JSON Schema that describes types.
//!
//! What it says about a tool's arguments is shown to the policy, and so is trained on and replayed.
//! That is why the wording is ours, and not that of a library which may change it.

use serde_json::{Map, Value};

use crate::config::suggest;
use crate::text::excerpt;

/// A schema comes from a plugin, and references can make a small one endless.
const MAX_DEPTH: usize = 160;
const STEPS_PER_VALUE: usize = 256;

type Verdict = Result<(), String>;

/// Says what is wrong with `value`, which is called `what`. Keywords that it does not know hold.
pub fn check(schema: &Value, value: &Value, what: &str) -> Verdict {
    Checker { root: schema, what, steps: STEPS_PER_VALUE * size(value) }.check(schema, value, "", 0)
}

/// Refuses a key that an object's schema does not list, unless it allows others explicitly.
/// A plugin that ignored such a key would hide a typing mistake.
pub fn check_keys(schema: &Value, given: &Map<String, Value>) -> Verdict {
    let open = ["additionalProperties", "patternProperties", "oneOf", "anyOf", "allOf"]
        .iter()
        .any(|key| schema.get(key).is_some_and(|value| value != false));
    let Some(known) = schema["properties"].as_object().filter(|_| !open) else {
        return Ok(());
    };
    given.keys().find(|key| !known.contains_key(*key)).map_or(Ok(()), |key| {
        let key = excerpt(key, 80);
        Err(format!("unknown key `{key}`; {}", suggest(&key, known.keys().map(String::as_str))))
    })
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}

struct Checker<'a> {
    root: &'a Value,
    what: &'a str,
    steps: usize,
}

impl Checker<'_> {
    fn check(&mut self, schema: &Value, value: &Value, path: &str, depth: usize) -> Verdict {
        if self.steps == 0 || depth > MAX_DEPTH {
            return Ok(());
        }
        self.steps -= 1;
        let subject = || if path.is_empty() { self.what.into() } else { format!("`{path}`") };
        if let Some(wanted) = unmet(schema, value) {
            return Err(format!("{} must be {wanted}, not {}", subject(), shown(value)));
        }
        if let Value::Object(fields) = value {
            let inside = |why| if path.is_empty() { why } else { format!("`{path}`: {why}") };
            if schema["additionalProperties"] == false {
                check_keys(schema, fields).map_err(inside)?;
            }
            let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
            if let Some(key) = required.find(|key| !fields.contains_key(*key)) {
                let near = fields.keys().find(|name| name.trim().eq_ignore_ascii_case(key));
                let advice =
                    near.map(|name| format!("; rename `{name}` to that")).unwrap_or_default();
                return Err(inside(format!("`{key}` is missing{advice}")));
            }
        }
        if value.is_null() && schema["nullable"] == true {
            return Ok(());
        }
        let target =
            schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        for part in target.into_iter().chain(list(&schema["allOf"])) {
            self.check(part, value, path, depth + 1)?;
        }
        for choices in [list(&schema["anyOf"]), list(&schema["oneOf"])] {
            let verdicts = choices.iter().map(|choice| self.check(choice, value, path, depth + 1));
            let mut verdicts: Vec<_> = verdicts.collect();
            if !verdicts.contains(&Ok(())) && !verdicts.is_empty() {
                // A choice of the right type has the most to say.
                return verdicts
                    .swap_remove(choices.iter().position(|it| has_type(it, value)).unwrap_or(0));
            }
        }
        self.check_members(schema, value, path, depth + 1)
    }

    fn check_members(
        &mut self,
        schema: &Value,
        value: &Value,
        path: &str,
        depth: usize,
    ) -> Verdict {
        for (index, item) in list(value).iter().enumerate() {
            let schema = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            if !schema.is_null() {
                self.check(schema, item, &format!("{path}[{index}]"), depth)?;
            }
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            if schema.is_object() {
                let key = excerpt(key, 80);
                let path = if path.is_empty() { key } else { format!("{path}.{key}") };
                self.check(schema, field, &path, depth)?;
            }
        }
        Ok(())
    }
}

/// What the value itself should have been, if it is not.
fn unmet(schema: &Value, value: &Value) -> Option<String> {
    if value.is_null() && schema["nullable"] == true {
        return None;
    }
    if !has_type(schema, value) {
        let names = types(schema).map(|name| match name {
            "array" | "integer" | "object" => format!("an {name}"),
            "null" => name.into(),
            _ => format!("a {name}"),
        });
        return Some(names.collect::<Vec<_>>().join(" or "));
    }
    let allowed = schema.get("const").map_or(list(&schema["enum"]), std::slice::from_ref);
    let same = |it: &Value| it == value || (it.is_number() && it.as_f64() == value.as_f64());
    if !allowed.is_empty() && !allowed.iter().any(same) {
        return Some(allowed.iter().map(shown).collect::<Vec<_>>().join(" or "));
    }
    let (measure, [least, most], unit) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], ""),
        Value::String(text) => {
            (text.chars().count() as f64, ["minLength", "maxLength"], " characters long")
        }
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items long"),
        _ => return None,
    };
    let bound = |key: &str, words: &str, holds: fn(&f64, &f64) -> bool| {
        let bound = schema[key].as_f64().filter(|bound| !holds(&measure, bound))?;
        Some(format!("{words} {bound}{unit}"))
    };
    let open = || {
        bound("exclusiveMinimum", "above", f64::gt).or(bound("exclusiveMaximum", "below", f64::lt))
    };
    bound(least, "at least", f64::ge)
        .or(bound(most, "at most", f64::le))
        .or(open().filter(|_| value.is_number()))
}

fn types(schema: &Value) -> impl Iterator<Item = &str> {
    list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str)
}

fn has_type(schema: &Value, value: &Value) -> bool {
    types(schema).next().is_none()
        || types(schema).any(|name| match name {
            "null" => value.is_null(),
            "boolean" => value.is_boolean(),
            "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            "number" => value.is_number(),
            "string" => value.is_string(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => true,
        })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::check;

    #[test]
    fn names_the_place_and_what_belongs_there() {
        let schema = json!({
            "type": "object",
            "required": ["points"],
            "properties": {
                "points": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/point"}},
                "unit": {"enum": ["cm", "m"], "nullable": true},
            },
            "$defs": {"point": {"anyOf": [{"type": "null"}, {
                "type": "object",
                "additionalProperties": false,
                "properties": {"x": {"type": "integer", "minimum": 0}},
            }]}},
        });
        let said = |value| check(&schema, &value, "it").err().unwrap_or_default();
        assert_eq!(said(json!({"points": [{"x": 3.0}, null], "unit": null})), "");
        assert_eq!(said(json!([])), "it must be an object, not []");
        assert_eq!(said(json!({})), "`points` is missing");
        assert_eq!(
            said(json!({"points": [{"x": "1"}]})),
            "`points[0].x` must be an integer, not \"1\""
        );
        assert_eq!(
            said(json!({"points": [{"x": -1}]})),
            "`points[0].x` must be at least 0, not -1"
        );
        assert!(said(json!({"points": [{"y": 1}]})).starts_with("`points[0]`: unknown key `y`"));
        assert!(said(json!({"points": [null, null, null]})).contains("at most 2 items"));
        assert!(said(json!({"points": [], "unit": "km"})).contains("\"cm\" or \"m\""));
    }

    #[test]
    fn an_endless_schema_ends() {
        let schema = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]});
        assert_eq!(check(&schema, &json!([1, 2]), "it"), Ok(()));
    }
}
