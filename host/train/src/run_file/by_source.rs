//! The settings that have no effect with `train.samples_per_source`, where each source is a group.

use anyhow::Result;
use toml::{Table, Value};

use super::RunFile;

/// The key of `[train]` that asks for such groups.
pub(super) const KEY: &str = "samples_per_source";
const OF_TRAIN: [&str; 2] = ["prompts_per_step", "group_size"];

/// Resets them in `file`, and returns the keys of those that the user has `written`.
pub(super) fn take_unused(file: &mut RunFile, written: &Table) -> Vec<Vec<String>> {
    if file.train.samples_per_source.is_none() {
        return Vec::new();
    }
    let is_written = |key: &&str| written.get("train").is_some_and(|it| it.get(key).is_some());
    let mut unused: Vec<_> =
        OF_TRAIN.into_iter().filter(is_written).map(|key| format!("train.{key}")).collect();
    for (at, env) in file.env.iter_mut().enumerate() {
        if std::mem::replace(&mut env.weight, 1.0) != 1.0 {
            unused.push(format!("env.{at}.weight"));
        }
        unused.extend(env.min_share.take().map(|_| format!("env.{at}.min_share")));
        for (place, source) in env.source.iter_mut().enumerate() {
            let table = format!("env.{at}.source.{place}");
            // A weight of 0 still leaves a source out.
            let weight = source.weight.take_if(|weight| ![0.0, 1.0].contains(weight));
            unused.extend(weight.map(|_| format!("{table}.weight")));
            unused.extend(source.min_share.take().map(|_| format!("{table}.min_share")));
        }
    }
    unused.iter().map(|path| path.split('.').map(String::from).collect()).collect()
}

/// The resolved file without them, so that it can be run again.
pub(super) fn to_toml(file: &RunFile) -> Result<String> {
    let mut table: Table = toml::to_string(file)?.parse()?;
    if let Some(train) = table.get_mut("train").and_then(Value::as_table_mut) {
        train.retain(|key, _| !OF_TRAIN.contains(&key));
    }
    Ok(toml::to_string(&table)?)
}
