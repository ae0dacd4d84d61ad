//! How two run files differ.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

/// One entry for each key that differs, such as "train.steps from 20 to 40".
pub(crate) fn changes(before: &str, after: &str) -> Vec<String> {
    let [before, after] = [before, after].map(|text| {
        let mut values = BTreeMap::new();
        flatten(String::new(), text.parse::<Table>().unwrap_or_default().into(), &mut values);
        values
    });
    let keys: BTreeSet<_> = before
        .keys()
        .chain(after.keys())
        .filter(|&key| before.get(key) != after.get(key))
        // A setting that an earlier release did not have.
        .filter(|&key| before.contains_key(key) || after[key].as_str() != Some("auto"))
        .collect();
    let shown = |value: Option<&Value>| value.map_or("nothing".into(), Value::to_string);
    let describe = |key: &String| {
        format!("{} from {} to {}", &key[1..], shown(before.get(key)), shown(after.get(key)))
    };
    keys.into_iter().map(describe).collect()
}

fn flatten(path: String, value: Value, values: &mut BTreeMap<String, Value>) {
    match value {
        Value::Table(table) => {
            table.into_iter().for_each(|(key, item)| flatten(format!("{path}.{key}"), item, values))
        }
        Value::Array(items) if items.iter().any(Value::is_table) => {
            items
                .into_iter()
                .enumerate()
                .for_each(|(index, item)| flatten(format!("{path}.{index}"), item, values));
        }
        other => _ = values.insert(path, other),
    }
}
