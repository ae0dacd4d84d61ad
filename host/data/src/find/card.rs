//! The subsets and splits that the header of a data set's README declares under `configs`.

use anyhow::{Context, Result, bail};
use roundpen_core::config::suggest;
use serde_json::Value;

use super::GLOB;
use super::splits::{self, Splits};

/// The subset that is named, else the default one. `None` if the card declares no subsets.
pub(super) fn subset<'a>(
    card: &'a Value,
    named: Option<&str>,
    dataset: &str,
) -> Result<Option<&'a Value>> {
    // Old cards have a bare list of names here.
    let subsets: Vec<_> = list(&card["configs"]).iter().filter(|it| it.is_object()).collect();
    if subsets.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = subsets.iter().map(|subset| name(subset)).collect();
    let marked = subsets.iter().position(|subset| subset["default"] == true);
    Ok(Some(subsets[choose(&names, named, marked, dataset)?]))
}

pub(super) fn name(subset: &Value) -> String {
    text(&subset["config_name"]).unwrap_or_else(|| "default".into())
}

/// The index of the subset that is named, else of the marked one, the only one, or `default`.
pub(super) fn choose(
    names: &[String],
    named: Option<&str>,
    marked: Option<usize>,
    dataset: &str,
) -> Result<usize> {
    let position = |wanted: &str| names.iter().position(|name| name == wanted);
    if let Some(named) = named {
        let remedy = || suggest(named, names.iter().map(String::as_str));
        return position(named)
            .with_context(|| format!("{dataset} has no subset `{named}`; {}", remedy()));
    }
    match marked.or_else(|| position("default")).or((names.len() == 1).then_some(0)) {
        Some(index) => Ok(index),
        None => bail!("{dataset} has the subsets `{}`; name one as `subset`", names.join("`, `")),
    }
}

/// The splits of a subset, among `files`.
pub(super) fn splits(subset: &Value, files: &[String]) -> Result<Splits> {
    let folder = subset["data_dir"].as_str().unwrap_or_default().trim_start_matches("./");
    let folder = folder.trim_matches('/');
    let prefix = if ["", "."].contains(&folder) { String::new() } else { format!("{folder}/") };
    let inside = files.iter().filter_map(|file| file.strip_prefix(&prefix));
    let inside: Vec<_> = inside.map(String::from).collect();
    let matching = |patterns: &Value| -> Result<Vec<String>> {
        let found = list(patterns).iter().filter_map(Value::as_str).map(|it| matches(it, &inside));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    };
    let declared = &subset["data_files"];
    let mut found = match list(declared) {
        [] => splits::by_name(&inside),
        [Value::String(_), ..] => vec![("train".into(), matching(declared)?)],
        entries => entries
            .iter()
            .map(|it| Ok((text(&it["split"]).unwrap_or_default(), matching(&it["path"])?)))
            .collect::<Result<_>>()?,
    };
    found.iter_mut().flat_map(|(_, files)| files).for_each(|file| file.insert_str(0, &prefix));
    Ok(found)
}

/// The files that a glob matches.
pub(super) fn matches(written: &str, files: &[String]) -> Result<Vec<String>> {
    // Cards also write `**` as part of a name, which globs do not allow.
    let parts = written.trim_start_matches("./").split('/').map(|part| match part {
        "**" => part.to_owned(),
        _ if part.starts_with("**") => format!("**/{}", part.replace("**", "*")),
        _ => part.replace("**", "*"),
    });
    let pattern = glob::Pattern::new(&parts.collect::<Vec<_>>().join("/"))
        .with_context(|| format!("`{written}` is not a valid glob"))?;
    Ok(files.iter().filter(|file| pattern.matches_with(file, GLOB)).cloned().collect())
}

/// Treats a single value as a list of one.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// YAML reads a name such as 2024 as a number.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}
