//! Says in words where two JSON values first differ.

use serde_json::Value;

use crate::text::excerpt;

/// How many characters of a text are shown before its first difference, and how many in all.
const LEAD: usize = 30;
const SHOWN: usize = 120;

/// The first difference within what is called `name`, if there is one.
pub fn difference(name: &str, then: &Value, now: &Value) -> Option<String> {
    let (path, then, now) = first(String::new(), then, now)?;
    let place = if path.is_empty() {
        name.into()
    } else {
        format!("`{}` of {name}", path.trim_start_matches('.'))
    };
    let common = match (then, now) {
        (Value::String(a), Value::String(b)) => {
            a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count()
        }
        _ => 0,
    };
    let shown = |value: &Value| match value {
        Value::Null => "nothing".into(),
        Value::String(text) if common > LEAD => {
            let rest: String = text.chars().skip(common - LEAD).take(2 * SHOWN).collect();
            format!("…{}", excerpt(&Value::from(rest).to_string(), SHOWN))
        }
        other => excerpt(&other.to_string(), SHOWN),
    };
    Some(format!("{place} was {}, and is now {}", shown(then), shown(now)))
}

fn first<'a>(
    path: String,
    then: &'a Value,
    now: &'a Value,
) -> Option<(String, &'a Value, &'a Value)> {
    if then == now {
        return None;
    }
    let within = match (then, now) {
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .find_map(|at| first(format!("{path}[{at}]"), &then[at], &now[at])),
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .find_map(|key| first(format!("{path}.{key}"), &then[key], &now[key])),
        _ => None,
    };
    within.or(Some((path, then, now)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_late_difference_in_a_long_text_is_shown() {
        let [then, now] = ["cat", "dog"].map(|end| json!([{"content": "é".repeat(500) + end}]));
        let said = difference("the prompt", &then, &now).unwrap();
        assert!(said.starts_with("`[0].content` of the prompt was …"), "{said}");
        assert!(said.contains("cat") && said.contains("dog"), "{said}");
        assert_eq!(difference("it", &then, &then), None);
    }
}
