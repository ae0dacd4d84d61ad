//! The files of a data set on the Hugging Face hub.

use anyhow::{Context, Result, bail, ensure};
use roundpen_hub::{DataSet, access_advice, is_hub_name};

use super::splits::{self, Splits, is_data_file};
use super::{DataFile, Purpose, card};
use crate::DataConfig;
use crate::format::Format;

/// The hub's own Parquet copy of a data set, laid out as `subset/split/0000.parquet`.
const CONVERTED: &str = "refs/convert/parquet";

/// `address` is `owner/name`, optionally followed by a file, a folder or a glob.
pub(super) fn find(
    address: &str,
    config: &mut DataConfig,
    purpose: Purpose,
) -> Result<Vec<DataFile>> {
    // The hub's client blocks on a runtime of its own, which a thread of another runtime must not do.
    let found = std::thread::scope(|scope| scope.spawn(|| fetch(address, config, purpose)).join());
    found.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn fetch(address: &str, config: &mut DataConfig, purpose: Purpose) -> Result<Vec<DataFile>> {
    let end = address.match_indices('/').nth(1).map_or(address.len(), |(at, _)| at);
    let (name, inside) = (&address[..end], address[end..].trim_matches('/'));
    let (name, revision) = match name.split_once('@') {
        Some((name, revision)) => (name, revision.replace("%2F", "/")),
        None => (name, "main".into()),
    };
    let revision = config.revision.clone().unwrap_or(revision);
    ensure!(is_hub_name(name), "`{name}` is not the name of a data set; write it as `owner/name`");
    let mut set = DataSet::open(name, &revision)?.with_context(|| {
        format!(
            "`{name}` is neither a file or folder, nor a data set on the hub at revision `{revision}`; \
             check the name, and if it is private, {}",
 access_advice()
        )
    })?;
    // A data set that is a script or an archive can only be read from its Parquet copy.
    let has_script =
        set.files().contains(&format!("{}.py", name.rsplit('/').next().unwrap_or(name)));
    if inside.is_empty() && revision == "main" && (has_script || data_files(&set).is_empty()) {
        set = DataSet::open(name, CONVERTED)?.unwrap_or(set);
    }
    let (dataset, files) = (format!("the data set `{name}`"), data_files(&set));
    ensure!(
        !files.is_empty(),
        "{dataset} has no JSON, CSV or Parquet files; convert it with `datasets`"
    );

    let chosen = if inside.is_empty() {
        let found = subset(&set, &files, &mut config.subset, &dataset)?;
        let (split, chosen) = splits::choose(found, config.split.as_deref(), purpose, &dataset)?;
        ensure!(
            !chosen.is_empty(),
            "the split `{split}` of {dataset} has no JSON, CSV or Parquet files"
        );
        config.split = Some(split);
        in_one_format(chosen)
    } else if config.subset.is_some() || config.split.is_some() {
        bail!("`{address}` names its files itself; remove `subset` and `split`")
    } else {
        let chosen = [inside, &format!("{inside}/**")].map(|glob| card::matches(glob, &files));
        let mut chosen = chosen.into_iter().collect::<Result<Vec<_>>>()?.concat();
        // After `data/**`, both globs match the same files.
        chosen.sort();
        chosen.dedup();
        ensure!(!chosen.is_empty(), "no data file of {dataset} matches `{inside}`");
        chosen
    };
    config.revision = Some(set.commit().into());
    let fetch =
        |file: &String| Ok(DataFile { path: set.fetch(file)?, name: format!("{name}/{file}") });
    chosen.iter().map(fetch).collect()
}

fn data_files(set: &DataSet) -> Vec<String> {
    let mut files: Vec<_> = set.files().iter().filter(|file| is_data_file(file)).cloned().collect();
    files.sort();
    files
}

/// The splits of the subset that is named or is the default. Its name is written to `named`.
fn subset(
    set: &DataSet,
    files: &[String],
    named: &mut Option<String>,
    dataset: &str,
) -> Result<Splits> {
    if let Some(subset) = card::subset(set.card(), named.as_deref(), dataset)? {
        *named = Some(card::name(subset));
        return card::splits(subset, files);
    }
    let Some(shards) = files.iter().map(|file| converted(file)).collect::<Option<Vec<_>>>() else {
        card::choose(&["default".into()], named.as_deref(), None, dataset)?;
        return Ok(splits::by_name(files));
    };
    let mut names: Vec<_> = shards.iter().map(|(subset, _)| subset.to_string()).collect();
    names.dedup();
    let subset = names.swap_remove(card::choose(&names, named.as_deref(), None, dataset)?);
    let mut found = Splits::new();
    for ((_, split), file) in shards.into_iter().zip(files).filter(|((it, _), _)| *it == subset) {
        if split.starts_with("partial-") {
            bail!("the hub has converted only a part of {dataset}; convert it with `datasets`");
        }
        match found.last_mut().filter(|(name, _)| name == split) {
            Some((_, files)) => files.push(file.clone()),
            None => found.push((split.into(), vec![file.clone()])),
        }
    }
    *named = Some(subset);
    Ok(found)
}

/// The subset and split of a file of the hub's own copy.
fn converted(file: &str) -> Option<(&str, &str)> {
    let [subset, split, name] = file.split('/').collect::<Vec<_>>()[..] else { return None };
    let number = name.strip_suffix(".parquet")?;
    (number.len() == 4 && number.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((subset, split))
}

/// A repository may hold the same rows in several formats. Like `datasets`, read the most common.
fn in_one_format(mut files: Vec<String>) -> Vec<String> {
    let count = |format| files.iter().filter(|file| Format::by_name(file) == Some(format)).count();
    let formats = [Format::Tsv, Format::Csv, Format::Json, Format::JsonLines, Format::Parquet];
    let most_common = formats.into_iter().max_by_key(|&format| count(format));
    files.retain(|file| Format::by_name(file) == most_common);
    files
}
