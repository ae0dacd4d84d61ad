//! Reads a run file, and says where a mistake in it is.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use roundpen_core::config::explain;
use roundpen_core::text;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::overrides::{self, Override};
use super::{FORMAT, RunFile, by_source, tidy};

const MAX_BYTES: u64 = 4 << 20;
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

impl RunFile {
    /// Reads a run file, and applies overrides of the form `train.steps=5`.
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self> {
        let shown = path.display();
        ensure!(!path.is_dir(), "{shown} is a folder; name a run file, such as a run's run.toml");
        ensure!(
            !path.metadata().is_ok_and(|file| file.len() > MAX_BYTES),
            "{shown} is over 4 MiB; name a run file in TOML"
        );
        let source = text::read(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let source = tidy::text(&source);
        let table: Table = source.parse().map_err(|error: toml::de::Error| {
            let line =
                text::line_at(&source.as_bytes()[..error.span().map_or(0, |span| span.start)]);
            let written =
                text::excerpt(source.lines().nth(line - 1).unwrap_or_default().trim(), 80);
            anyhow!(
                "{shown}, line {line}: `{written}` is not valid TOML: {}",
                error.message().trim()
            )
        })?;
        let mut table = normalise(table).with_context(|| shown.to_string())?;
        if let Some(format) = table
            .get("format")
            .and_then(|format| format.as_integer().or_else(|| format.as_str()?.trim().parse().ok()))
            .filter(|&format| format != i64::from(FORMAT))
        {
            bail!(
                "{shown} has format {format}, and this release reads format {FORMAT}; upgrade roundpen"
            );
        }
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let mut applied = Vec::new();
        for written in overrides {
            applied.push(overrides::apply(&mut table, written, &folder)?);
            table = normalise(table)?;
        }
        let origins = Origins { path, source: &source, overrides: &applied };

        let mut file = origins.deserialize(table.clone())?;
        origins.refuse_idle(&mut file, &table)?;
        if let Some((key, remedy)) = file.first_out_of_range() {
            bail!(
                "{}: `{key}` must be {remedy}",
                origins.of(&key.split('.').map(String::from).collect::<Vec<_>>())
            );
        }
        ensure!(
            !file.env.is_empty(),
            "{shown} names no environment; add an [[env]] table with a `plugin`"
        );
        file.path = path.into();
        file.resolve_paths(&folder);
        Ok(file)
    }
}

/// Lowers the case of our own keys, and spells out the short forms: `[env]` for `[[env]]`,
/// `parser = "name"` for a table with only a `plugin`, `true` for a penalty's defaults, and
/// `lora = false`.
fn normalise(table: Table) -> Result<Table> {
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

/// Where values came from.
struct Origins<'a> {
    path: &'a Path,
    source: &'a str,
    overrides: &'a [Override<'a>],
}

impl Origins<'_> {
    /// Reads the settings. A number or boolean in quotes is one where no text belongs.
    fn deserialize(&self, mut table: Table) -> Result<RunFile> {
        loop {
            table = normalise(table)?;
            let error = match serde_path_to_error::deserialize(table.clone()) {
                Ok(file) => return Ok(file),
                Err(error) => error,
            };
            let keys = error.path().iter();
            let keys: Vec<_> =
                keys.map(|key| key.to_string().trim_matches(['[', ']']).to_owned()).collect();
            if !tidy::unquote(&mut table, &keys) {
                let message = explain(error.inner().message());
                let is_unknown = message.starts_with("unknown key");
                let key = if is_unknown { String::new() } else { format!("`{}`: ", error.path()) };
                bail!("{}: {key}{message}", self.of(&keys));
            }
        }
    }

    /// An argument that asks for groups by source overrules the file's settings for groups by prompt.
    fn refuse_idle(&self, file: &mut RunFile, table: &Table) -> Result<()> {
        let is_argument =
            |keys: &[String]| self.overrides.iter().any(|it| keys.starts_with(&it.keys));
        let overrules = is_argument(&["train".into(), by_source::KEY.into()]);
        for keys in by_source::take_idle(file, table) {
            let finding = format!(
                "{}: `{}` does nothing with `train.{}`, which takes as many tasks from every source",
                self.of(&keys),
                keys.join("."),
                by_source::KEY
            );
            ensure!(overrules && !is_argument(&keys), "{finding}; remove one of the two");
            tracing::warn!("{finding}");
        }
        Ok(())
    }

    fn of(&self, keys: &[String]) -> String {
        let (line, found) = self.line(keys);
        let sets = |given: &&Override<'_>| {
            keys.starts_with(&given.keys) || (!found && given.keys.starts_with(keys))
        };
        match (self.overrides.iter().rfind(sets), line) {
            (Some(given), _) => format!("the argument `{}`", given.written),
            (None, Some(line)) => format!("{}, line {line}", self.path.display()),
            (None, None) => self.path.display().to_string(),
        }
    }

    /// The line of the deepest of `keys` that the file has, and whether it has them all.
    fn line(&self, keys: &[String]) -> (Option<usize>, bool) {
        let Ok(root) = DeTable::parse(self.source) else {
            return (None, false);
        };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut line) = (&root, None);
        for key in keys {
            let next = match (value, key.parse::<usize>()) {
                (DeValue::Array(items), Ok(index)) => {
                    items.get(index).map(|item| (item.span(), item))
                }
                // One table that stands for a list of one.
                (_, Ok(0)) => continue,
                (DeValue::Table(table), _) => table
                    .iter()
                    .find(|(name, _)| name.get_ref().eq_ignore_ascii_case(key))
                    .map(|(name, item)| (name.span(), item)),
                _ => None,
            };
            let Some((span, item)) = next else {
                return (line, false);
            };
            (value, line) =
                (item.get_ref(), Some(text::line_at(&self.source.as_bytes()[..span.start])));
        }
        (line, true)
    }
}
