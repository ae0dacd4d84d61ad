//! Finds the training rows that pose the same problem as an eval row.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::Tasks;

/// A column whose name has one of these words says nothing about which problem a row poses.
const METADATA_WORDS: &str = "id idx index uuid source split dataset url meta metadata extra \
    answer answers solution solutions gold label target truth reward response output completion";

/// The rows that are evaluated on, by the fingerprint of their prompt.
#[derive(Default)]
pub struct EvalRows(HashMap<u64, Vec<(Tasks, usize)>>);

impl EvalRows {
    /// Adds the first `count` of `rows`.
    pub fn add(&mut self, rows: &Tasks, count: usize) {
        for index in 0..count.min(rows.count()) {
            self.0.entry(rows.fingerprint(index)).or_default().push((rows.clone(), index));
        }
    }

    /// The indices of the `rows` that are evaluated on. Where different problems share a prompt, such
    /// as "Which is true?", their other columns tell them apart.
    pub fn find_in(&self, rows: &Tasks) -> HashSet<usize> {
        let mut matches = HashMap::<u64, Vec<usize>>::new();
        for index in 0..rows.count() {
            let problem = rows.fingerprint(index);
            if self.0.contains_key(&problem) {
                matches.entry(problem).or_default().push(index);
            }
        }
        let mut found = HashSet::new();
        for (problem, indices) in matches {
            let in_eval =
                HashSet::<_>::from_iter(self.0[&problem].iter().map(|(it, at)| texts(it, *at)));
            let in_training = Vec::from_iter(indices.iter().map(|&at| texts(rows, at)));
            // A column `A` holds an option of a multiple-choice question.
            let has_options =
                in_eval.iter().chain(&in_training[..1]).all(|it| it.contains_key("a"));
            let is_shared = in_eval.len() > 1
                || has_options
                || in_training.iter().any(|it| *it != in_training[0]);
            let each = indices.into_iter().zip(&in_training);
            found.extend(
                each.filter(|(_, it)| !is_shared || in_eval.contains(it)).map(|(at, _)| at),
            );
        }
        found
    }
}

/// The columns that may describe a row's problem, without spacing and letter case.
fn texts(rows: &Tasks, index: usize) -> BTreeMap<String, String> {
    let row = rows.get(index).ok().and_then(|task| serde_json::from_str(task.row.get()).ok());
    let columns: BTreeMap<String, Value> = row.unwrap_or_default();
    let is_other = |word: &str| METADATA_WORDS.split_whitespace().any(|it| it == word);
    let plain = |(name, value): (String, Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        (name.to_lowercase(), text.to_lowercase().split_whitespace().collect())
    };
    columns.into_iter().map(plain).filter(|(name, _)| !name.split('_').any(is_other)).collect()
}
