//! Which source each row belongs to.

use anyhow::{Result, bail};

use crate::RowError;
use crate::columns::{Columns, names_match, quote, text};

/// The column that tells plugins a row's source.
const SOURCE: &str = "source";
/// Without `source_column`, the first of these that a row has names its source.
const DEFAULT_COLUMNS: [&str; 3] = [SOURCE, "dataset", "data_source"];
/// Each source has its own metrics, so more than this is probably a mistake.
const MAX_SOURCES: usize = u8::MAX as usize;
const MAX_NAME_BYTES: usize = 100;

/// How rows get their source.
#[derive(Clone, Default)]
pub enum SourceRule {
    /// Rows have no source.
    #[default]
    None,
    /// All rows have this source. It is added as the column `source` where that is missing.
    Named(String),
    /// A column names each row's source.
    Column {
        /// By default `source`, `dataset` or `data_source`.
        column: Option<String>,
        /// The configured names. A value in another letter case is replaced by its match.
        known: Vec<String>,
        /// A row that names none is skipped.
        required: bool,
    },
}

impl SourceRule {
    /// The source of a row, and whether the row was changed.
    pub(crate) fn apply(&self, row: &mut Columns<'_>) -> Result<(Option<String>, bool), RowError> {
        match self {
            Self::None => Ok((None, false)),
            Self::Named(name) => {
                let lacks = row.get(SOURCE).is_none_or(is_blank);
                if lacks {
                    row.0.retain(|(column, _)| !names_match(column, SOURCE));
                    row.0.push((SOURCE.into(), quote(name).into()));
                }
                Ok((Some(name.clone()), lacks))
            }
            Self::Column { column, required, .. } => {
                let found = match column {
                    Some(column) => row.at(column).and_then(|value| name(&value)),
                    None => DEFAULT_COLUMNS.iter().find_map(|column| name(row.get(column)?)),
                };
                if found.is_none() && *required {
                    return Err(RowError::incomplete(format!(
                        "the row has no short name of its source in `{}`; fill that in, or set `source_column` to one of {}",
                        column.as_deref().unwrap_or(SOURCE),
                        row.names()
                    )));
                }
                Ok((found, false))
            }
        }
    }
}

fn is_blank(value: &str) -> bool {
    text(value).is_some_and(|text| text.trim().is_empty())
}

/// A text, number or boolean that can be part of a metric's name.
fn name(value: &str) -> Option<String> {
    let name = text(value).or((!value.starts_with(['[', '{'])).then_some(value.into()))?;
    let name = name.trim();
    let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    is_valid.then(|| name.into())
}

/// The source of each row of a file.
#[derive(Default)]
pub(crate) struct SourceLabels {
    pub names: Vec<String>,
    /// Indices into `names`, out of range for a row without a source. Empty without sources.
    pub per_row: Vec<u8>,
}

impl SourceLabels {
    pub fn add(&mut self, sourcing: &SourceRule, source: Option<String>) -> Result<()> {
        let (known, required) = match sourcing {
            SourceRule::None => return Ok(()),
            SourceRule::Named(_) => (&[][..], true),
            SourceRule::Column { known, required, .. } => (&known[..], *required),
        };
        let mut label = MAX_SOURCES;
        if let Some(source) = source {
            let matches = |name: &String| name.eq_ignore_ascii_case(&source);
            label = self.names.iter().position(matches).unwrap_or(self.names.len());
            if label == MAX_SOURCES && required {
                bail!(
                    "the rows name over {MAX_SOURCES} sources; set `source_column` to a column with fewer values"
                );
            } else if label == self.names.len() && label < MAX_SOURCES {
                self.names.push(known.iter().find(|name| matches(name)).unwrap_or(&source).clone());
            }
        }
        self.per_row.push(label as u8);
        Ok(())
    }

    pub fn of(&self, row: usize) -> Option<&str> {
        self.names.get(usize::from(*self.per_row.get(row)?)).map(String::as_str)
    }
}
