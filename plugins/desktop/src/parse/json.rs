//! Actions that are written as JSON.

use roundpen_sdk::Value;

use crate::action::{Action, Direction, Point};

const TYPE: [&str; 2] = ["type", "action_type"];
const TYPES: &str = "click, double_click, right_click, type, key, scroll, wait, noop and done";

/// The action that a value is or holds. The error is feedback for the policy.
pub fn action(value: &Value) -> Result<Action, String> {
    let object = typed(value).ok_or(format!("the JSON has no `type`; the types are {TYPES}"))?;
    let text = |names: &[&str]| match field(object, names) {
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(_) => Err(format!("`{}` must be a string", names[0])),
        None => Ok(None),
    };
    let needed = |name| text(&[name])?.ok_or(format!("the action needs a `{name}`"));
    let needed_point = || point(object)?.ok_or("the action needs `x` and `y`".to_owned());
    Ok(match text(&TYPE)?.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "click" => Action::Click(needed_point()?),
        "double_click" => Action::DoubleClick(needed_point()?),
        "right_click" => Action::RightClick(needed_point()?),
        "type" => Action::Type { text: needed("text")?, at: point(object)? },
        "key" => match needed("key")? {
            key if key.is_empty() => return Err("`key` is empty; name a key".into()),
            key => Action::Key { key },
        },
        "scroll" => {
            let named = text(&["direction", "scroll_direction"])?;
            let direction = Direction::named(named.as_deref().unwrap_or("down"));
            let direction = direction.ok_or("`direction` must be \"up\" or \"down\"")?;
            Action::Scroll { direction, at: point(object)? }
        }
        "wait" => Action::Wait,
        "noop" => Action::Noop,
        "done" => Action::Done,
        _ => return Err(format!("the `type` is unknown; the types are {TYPES}")),
    })
}

/// The outermost object with a type.
fn typed(value: &Value) -> Option<&Value> {
    match value {
        _ if field(value, &TYPE).is_some() => Some(value),
        Value::Object(fields) => fields.values().find_map(typed),
        Value::Array(items) => items.iter().find_map(typed),
        _ => None,
    }
}

/// Null counts as absent.
fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let filled = || object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let named = |name: &&str| filled().find(|(key, _)| key.eq_ignore_ascii_case(name));
    names.iter().find_map(named).map(|(_, value)| value)
}

fn point(object: &Value) -> Result<Option<Point>, String> {
    let pair = match field(object, &["coordinate", "coords"]) {
        Some(Value::Array(pair)) if pair.len() == 2 => [pair.first(), pair.last()],
        Some(_) => return Err("`coordinate` must be a list of two numbers".into()),
        None => [field(object, &["x"]), field(object, &["y"])],
    };
    match pair.map(|value| value.map(Value::as_f64)) {
        [Some(Some(x)), Some(Some(y))] => Ok(Some(Point { x, y })),
        [None, None] => Ok(None),
        _ => Err("`x` and `y` must both be numbers".into()),
    }
}
