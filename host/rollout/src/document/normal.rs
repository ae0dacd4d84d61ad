//! Gives the short forms and other spellings of a run file one form.

use anyhow::{Result, ensure};
use toml::{Table, Value};

/// The keys of these tables are the user's or a plugin's own.
pub(super) const FREE_TABLES: [&str; 8] = [
    "services",
    "settings",
    "fields",
    "folders",
    "template_variables",
    "models",
    "body",
    "json_schema",
];

/// Lowers the case of our own keys, and spells out the short forms: `[env]` for `[[env]]`,
/// `parser = "name"` for a table with only a `plugin`, `true` for a penalty's defaults, and
/// `lora = false`.
pub(super) fn normalise(table: Table) -> Result<Table> {
    let mut normal = lower_keys(table)?;
    if let Some(lora) = normal.get_mut("lora").filter(|lora| lora.is_bool()) {
        *lora = Table::from_iter([("enabled".to_owned(), lora.clone())]).into();
    }
    for env in tables_under(&mut normal, "env", "plugin") {
        tables_under(env, "reward", "plugin");
        tables_under(env, "eval", "data").into_iter().for_each(widen_data);
        tables_under(env, "source", "data").into_iter().for_each(widen_data);
        widen_data(env);
        for penalty in ["length_penalty", "thinking_penalty"] {
            match env.get(penalty).and_then(Value::as_bool) {
                Some(true) => _ = env.insert(penalty.into(), Table::new().into()),
                Some(false) => _ = env.remove(penalty),
                None => {}
            }
        }
        env.get_mut("parser").into_iter().for_each(|parser| widen(parser, "plugin"));
    }
    tables_under(&mut normal, "observer", "plugin");
    Ok(normal)
}

fn lower_keys(table: Table) -> Result<Table> {
    fn within(value: Value) -> Result<Value> {
        Ok(match value {
            Value::Table(table) => lower_keys(table)?.into(),
            Value::Array(items) => {
                Value::Array(items.into_iter().map(within).collect::<Result<_>>()?)
            }
            other => other,
        })
    }

    let mut lowered = Table::new();
    for (key, value) in table {
        let key = key.to_lowercase();
        let value = if FREE_TABLES.contains(&key.as_str()) { value } else { within(value)? };
        ensure!(
            lowered.insert(key.clone(), value).is_none(),
            "`{key}` is given twice, in different letter case; remove one"
        );
    }
    Ok(lowered)
}

fn tables_under<'a>(table: &'a mut Table, key: &str, main_key: &str) -> Vec<&'a mut Table> {
    let Some(value) = table.get_mut(key) else {
        return Vec::new();
    };
    if value.is_table() || value.is_str() {
        *value = vec![value.clone()].into();
    }
    let items = value.as_array_mut().into_iter().flatten();
    items
        .filter_map(|item| {
            widen(item, main_key);
            item.as_table_mut()
        })
        .collect()
}

fn widen(value: &mut Value, main_key: &str) {
    if value.is_str() {
        *value = Table::from_iter([(main_key.to_owned(), value.clone())]).into();
    }
}

fn widen_data(owner: &mut Table) {
    if let Some(data) = owner.get_mut("data").filter(|data| data.is_str() || data.is_array()) {
        *data = Table::from_iter([("path".to_owned(), data.clone())]).into();
    }
}
