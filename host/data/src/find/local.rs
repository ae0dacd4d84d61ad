//! Files, folders and globs on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roundpen_core::config::suggest;
use walkdir::WalkDir;

use super::splits::{self, is_data_file, is_hidden, is_task_file};
use super::{DataFile, GLOB, Purpose};
use crate::DataConfig;
use crate::format::Format;

pub(super) fn find(written: &str, config: &DataConfig, purpose: Purpose) -> Result<Vec<DataFile>> {
    let path = Path::new(written);
    if written == "-" {
        return Ok(vec![DataFile { path: path.into(), name: "standard input".into() }]);
    }
    ensure!(
        !written.contains("http:/") && !written.contains("https:/"),
        "data is not read from a URL; download the file, or name a data set on the hub as `owner/name`"
    );
    let paths = if path.is_dir() {
        in_folder(path, config, purpose)?
    } else {
        // A JSON document may hold its splits under their names.
        let may_have_splits = Format::by_name(written) == Some(Format::Json);
        ensure!(
            config.subset.is_none() && (config.split.is_none() || may_have_splits),
            "{written} is not a folder or a data set on the hub; remove `subset` and `split`"
        );
        let is_glob = !path.exists() && written.contains(['*', '?', '[']);
        if is_glob { matching_tasks(path, config)? } else { vec![path.into()] }
    };
    Ok(paths.into_iter().map(|path| DataFile { name: path.display().to_string(), path }).collect())
}

/// Keeps only data files, so that `data/*` does not match the README.
fn matching_tasks(pattern: &Path, config: &DataConfig) -> Result<Vec<PathBuf>> {
    let mut paths = matching(pattern)?;
    let rank = |path: &PathBuf| {
        let format = Format::by_name(&path.display().to_string());
        format.map(|format| config.task_per_file || format != Format::Yaml)
    };
    let best = paths.iter().filter_map(rank).max();
    paths.retain(|path| rank(path) == best);
    Ok(paths)
}

pub(crate) fn matching(pattern: &Path) -> Result<Vec<PathBuf>> {
    // Existing folders are matched literally, even with brackets in their names.
    let base = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let escaped = PathBuf::from(glob::Pattern::escape(&base.display().to_string()));
    let whole = escaped.join(pattern.strip_prefix(base)?).display().to_string();
    let shown = pattern.display();
    let found =
        glob::glob_with(&whole, GLOB).with_context(|| format!("{shown} is not a valid glob"))?;
    let mut paths = found.collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| path.is_file());
    ensure!(!paths.is_empty(), "no file matches {shown}");
    Ok(paths)
}

fn in_folder(folder: &Path, config: &DataConfig, purpose: Purpose) -> Result<Vec<PathBuf>> {
    let folder = &match &config.subset {
        Some(subset) if !folder.join(subset).is_dir() => {
            let entries = folder.read_dir()?.flatten().filter(|entry| entry.path().is_dir());
            let names: Vec<_> =
                entries.map(|entry| entry.file_name().display().to_string()).collect();
            let remedy = suggest(subset, names.iter().map(String::as_str));
            anyhow::bail!("{} has no folder for the subset `{subset}`; {remedy}", folder.display())
        }
        Some(subset) => folder.join(subset),
        None => folder.into(),
    };
    let shown = folder.display().to_string();
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().min_depth(1);
    for entry in walk.into_iter().filter_entry(|it| !is_hidden(&it.file_name().to_string_lossy())) {
        let entry = entry.with_context(|| format!("cannot read {shown}"))?;
        let name = entry.path().strip_prefix(folder)?.display().to_string();
        files.extend((entry.file_type().is_file() && is_task_file(&name)).then_some(name));
    }
    if !config.task_per_file && files.iter().any(|name| is_data_file(name)) {
        files.retain(|name| is_data_file(name));
    }
    ensure!(
        !files.is_empty(),
        "{shown} holds no .jsonl, .json, .csv, .tsv, .parquet or .yaml file; save the rows as one of those"
    );
    let found =
        if config.task_per_file { splits::by_folder(&files) } else { splits::by_name(&files) };
    if config.split.is_some() || (found.len() > 1 && purpose != Purpose::Any) {
        let all = files.len();
        let (split, chosen) = splits::choose(found, config.split.as_deref(), purpose, &shown)?;
        files = chosen;
        tracing::info!("{shown}: the split `{split}` is {} of its {all} files", files.len());
    }
    Ok(files.iter().map(|file| folder.join(file)).collect())
}
