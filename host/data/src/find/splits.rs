//! Infers a data set's splits from its file names, by the rules of the `datasets` library.

use anyhow::{Result, bail};
use roundpen_core::config::suggest;

use super::Purpose;
use crate::format::Format;

/// Each split's name and files.
pub(super) type Splits = Vec<(String, Vec<String>)>;

const KEYWORDS: [(&str, &[&str]); 3] = [
    ("train", &["train", "training"]),
    ("validation", &["validation", "valid", "dev", "val"]),
    ("test", &["test", "testing", "eval", "evaluation"]),
];
const NOT_DATA: [&str; 5] =
    ["config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"];

/// Includes what tools leave next to data: `__MACOSX`, `_SUCCESS`, Office's `~$` files.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) || name.starts_with("~$")
}

/// Next to data files, YAML is usually a data set card or configuration.
pub(super) fn is_data_file(path: &str) -> bool {
    is_task_file(path) && Format::by_name(path) != Some(Format::Yaml)
}

pub(super) fn is_task_file(path: &str) -> bool {
    Format::by_name(path).is_some()
        && !path.split('/').any(is_hidden)
        && !NOT_DATA.contains(&folder_and_name(path).1)
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// For files that are one task each, where `test-printer.yaml` names no split.
pub(super) fn by_folder(files: &[String]) -> Splits {
    let is_in = |file: &str, words: &[&str]| {
        let mut folders = folder_and_name(file).0.split('/');
        folders.any(|folder| words.iter().any(|word| folder.eq_ignore_ascii_case(word)))
    };
    let inside = |words| files.iter().filter(|file| is_in(file, words)).cloned().collect();
    let mut splits: Splits = KEYWORDS.map(|(split, words)| (split.into(), inside(words))).into();
    splits.retain(|(_, files)| !files.is_empty());
    if splits.is_empty() { vec![("train".into(), files.into())] } else { splits }
}

/// The first rule that finds anything decides: shards, then folders, then file names, else all is `train`.
pub(super) fn by_name(files: &[String]) -> Splits {
    let mut sharded = Splits::new();
    for file in files {
        let Some(split) = split_of_shard(file) else { continue };
        match sharded.iter_mut().find(|(name, _)| name == split) {
            Some((_, shards)) => shards.push(file.clone()),
            None => sharded.push((split.into(), vec![file.clone()])),
        }
    }
    let by_keyword = |part: fn(&str) -> &str| -> Splits {
        let splits = KEYWORDS.iter().map(|(split, keywords)| {
            let has_keyword = |file: &&String| {
                let mut words =
                    part(file).split(|c: char| "/-._ ".contains(c) || c.is_ascii_digit());
                words.any(|word| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword)))
            };
            (split.to_string(), files.iter().filter(has_keyword).cloned().collect::<Vec<_>>())
        });
        splits.filter(|(_, files)| !files.is_empty()).collect()
    };
    [
        sharded,
        by_keyword(|file| folder_and_name(file).0),
        by_keyword(|file| folder_and_name(file).1),
    ]
    .into_iter()
    .find(|splits| !splits.is_empty())
    .unwrap_or_else(|| vec![("train".into(), files.into())])
}

/// `test` for `data/test-00000-of-00002.parquet`, also outside `data`.
fn split_of_shard(file: &str) -> Option<&str> {
    let (folder, name) = folder_and_name(file);
    let (split, number) = name.split_once("-of-")?.0.rsplit_once('-')?;
    let is_shard = number.len() == 5 && number.bytes().all(|byte| byte.is_ascii_digit());
    (is_shard && ["", "data"].contains(&folder)).then_some(split)
}

/// The split that is named, else the one that suits the purpose, else the only one.
pub(super) fn choose(
    mut splits: Splits,
    named: Option<&str>,
    purpose: Purpose,
    dataset: &str,
) -> Result<(String, Vec<String>)> {
    let names: Vec<_> = splits.iter().map(|(name, _)| name.as_str()).collect();
    let position = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    let usual = |named: &str| KEYWORDS.iter().find(|(_, words)| words.contains(&named));
    let found = match named {
        Some(named) => position(named).or_else(|| position(usual(named)?.0)),
        None if names.len() == 1 => Some(0),
        None => purpose.splits().iter().copied().find_map(position),
    };
    match (found, named) {
        (Some(index), _) => Ok(splits.swap_remove(index)),
        (None, Some(named)) => bail!("{dataset} has no split `{named}`; {}", suggest(named, names)),
        (None, None) => {
            bail!("{dataset} has the splits `{}`; name one as `split`", names.join("`, `"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn splits(files: &str) -> String {
        let found = by_name(&files.split(' ').map(String::from).collect::<Vec<_>>());
        let shown = found.iter().map(|(name, files)| format!("{name}: {}", files.join(" ")));
        shown.collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_keyword_counts_only_as_a_whole_word() {
        assert_eq!(splits("contest.csv retrain.csv"), "train: contest.csv retrain.csv");
        assert_eq!(splits("my_dev2.csv x.csv"), "validation: my_dev2.csv");
    }

    #[test]
    fn shards_come_before_folders_and_folders_before_names() {
        assert_eq!(
            splits("data/hard-00000-of-00001.csv test/a.csv"),
            "hard: data/hard-00000-of-00001.csv"
        );
        assert_eq!(splits("test/train.csv train.csv"), "test: test/train.csv");
    }
}
