//! Settings from the command line: `train.steps=5`, `env.words.settings.length=4`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::config::suggest;
use roundpen_data::DataConfig;
use roundpen_sandbox::Source;
use toml::{Table, Value};

/// The keys inside these tables are chosen by the user or by a plugin.
const FREE_TABLES: [&str; 8] = [
    "services",
    "settings",
    "fields",
    "folders",
    "template_variables",
    "models",
    "body",
    "json_schema",
];
/// The keys that hold lists of tables, below the top.
const LISTS: [&str; 3] = ["reward", "eval", "source"];
/// The keys that always hold text, even where it looks like a number.
const TEXTS: [&str; 14] = [
    "regex",
    "lark",
    "key_env",
    "name",
    "revision",
    "sha256",
    "adapter",
    "chat_template",
    "data",
    "path",
    "subset",
    "split",
    "source_column",
    "plugin",
];

pub(super) struct Override {
    pub written: String,
    /// With the index of each list's table spelled out.
    pub keys: Vec<String>,
}

/// `folder` is the run file's.
pub(super) fn apply(table: &mut Table, written: &str, folder: &Path) -> Result<Override> {
    let keys = set(table, written, folder).with_context(|| format!("the argument `{written}`"))?;
    Ok(Override { written: written.into(), keys })
}

fn set(mut table: &mut Table, written: &str, folder: &Path) -> Result<Vec<String>> {
    let (path, text) = written
        .split_once('=')
        .context("an override has the form key=value, such as train.steps=5")?;
    let path = path.trim().replace('[', ".").replace(']', "");
    ensure!(
        path.split('.').all(|key| !key.is_empty()) && path.len() < 256,
        "a key has the form `train.steps`"
    );
    let mut rest = path.split('.').peekable();
    let mut keys: Vec<String> = Vec::new();
    while let Some(key) = rest.next() {
        let free = keys.iter().any(|key| FREE_TABLES.contains(&key.as_str()));
        let key = key.to_owned();
        keys.push(key.clone());
        if rest.peek().is_none() {
            table.insert(key, value(&keys, text.trim(), free, folder));
            break;
        }
        let is_list = if keys.len() == 1 {
            key == "env" || key == "observer"
        } else {
            keys.len() == 3 && keys[0] == "env" && LISTS.contains(&key.as_str())
        };
        let mut inner = table.entry(&key).or_insert_with(|| {
            if is_list { Value::Array(Vec::new()) } else { Table::new().into() }
        });
        if let (Value::Array(_), true) = (&inner, is_list) {
            let items = inner.as_array_mut().context("a list is expected")?;
            let (index, named) = choose(items, &key, rest.peek().copied().unwrap_or_default())?;
            if named {
                rest.next();
                ensure!(rest.peek().is_some(), "name a key of that table, such as {path}.plugin");
            }
            keys.push(index.to_string());
            inner = &mut items[index];
        }
        table =
            inner.as_table_mut().with_context(|| format!("`{key}` is a value, and has no keys"))?;
    }
    Ok(keys)
}

/// The table of a list that `selector` means, and whether it named that table. A list of one needs
/// no name, and the index after the last adds a table.
fn choose(items: &mut Vec<Value>, list: &str, selector: &str) -> Result<(usize, bool)> {
    let name = |item: &Value| {
        let given = item.get("name").and_then(Value::as_str).map(String::from);
        let data = item.get("data").map(|data| data.get("path").unwrap_or(data));
        let of_data = data.and_then(Value::as_str).map(|it| DataConfig::of(Path::new(it)).name());
        let file = item.get("plugin").and_then(Value::as_str);
        given
            .or_else(|| Some(Path::new(file?).file_stem()?.display().to_string()))
            .or(of_data)
            .unwrap_or_default()
    };
    let names: Vec<_> = items.iter().map(name).collect();
    let (index, named) =
        match selector.parse().ok().or_else(|| names.iter().position(|name| name == selector)) {
            Some(index) => (index, true),
            None if items.len() <= 1 => (0, false),
            None => bail!(
                "no `{list}` is called `{selector}`; {}",
                suggest(selector, names.iter().map(String::as_str))
            ),
        };
    ensure!(index <= items.len(), "there are {} tables `{list}`, counted from 0", items.len());
    if index == items.len() {
        items.push(Table::new().into());
    }
    Ok((index, named))
}

/// TOML if it is that, else plain text. A path that only exists from the current folder means that one.
fn value(keys: &[String], text: &str, free: bool, folder: &Path) -> Value {
    let key = keys.last().map_or("", String::as_str);
    let holds_text = !free && TEXTS.contains(&key);
    let names_data = matches!(key, "data" | "path");
    let value = text.parse().ok().filter(|value: &Value| {
        !value.is_datetime()
            && value.as_float().is_none_or(f64::is_finite)
            && (value.is_str()
                || !holds_text
                || (names_data && (value.is_array() || value.is_table())))
    });
    let value = value.unwrap_or_else(|| text.into());
    let Some(text) = value.as_str() else {
        return value;
    };
    let holds_path = match key {
        _ if free => keys.iter().rev().nth(1).is_some_and(|table| table == "folders"),
        "name" => keys[0] == "model",
        "plugin" | "parser" | "reward" | "observer" => Source::is_path(text, Path::new("")),
        _ => matches!(
            key,
            "adapter" | "chat_template" | "data" | "path" | "eval" | "packages" | "file"
        ),
    };
    let exists = |path: &Path| path.exists() || (names_data && DataConfig::matches_a_file(path));
    let from_here = holds_path && !exists(&folder.join(text)) && exists(Path::new(text));
    std::path::absolute(text)
        .ok()
        .filter(|_| from_here)
        .map_or_else(|| value.clone(), |path| path.display().to_string().into())
}
