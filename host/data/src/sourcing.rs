//! Which source each row belongs to.

use anyhow::{Result, bail};

use crate::Flaw;
use crate::columns::{Columns, quote, same_name, text};

/// The column that tells plugins a row's source.
const SOURCE: &str = "source";
/// Where none is named, the first of these that a row has names its source.
const USUAL_COLUMNS: [&str; 3] = [SOURCE, "dataset", "data_source"];
/// Each has its own metrics, so more would be a mistake.
const MAX_SOURCES: usize = u8::MAX as usize;
const MAX_NAME_BYTES: usize = 100;

/// How rows get their source.
#[derive(Clone, Default)]
pub enum Sourcing {
    /// They have none.
    #[default]
    None,
    /// All have this one, and get it as their column `source` unless they have that.
    Named(String),
    /// Each names its own.
    Column {
        /// By default one of the usual ones.
        column: Option<String>,
        /// A value that is one of these in another letter case is spelled so.
        known: Vec<String>,
        /// A row that names none is skipped.
        required: bool,
    },
}

impl Sourcing {
    /// The source of a row, and whether the row was changed.
    pub(crate) fn apply(&self, row: &mut Columns<'_>) -> Result<(Option<String>, bool), Flaw> {
        match self {
            Self::None => Ok((None, false)),
            Self::Named(name) => {
                let lacks = row.get(SOURCE).is_none_or(is_blank);
                if lacks {
                    row.0.retain(|(column, _)| !same_name(column, SOURCE));
                    row.0.push((SOURCE.into(), quote(name).into()));
                }
                Ok((Some(name.clone()), lacks))
            }
            Self::Column { column, required, .. } => {
                let found = match column {
                    Some(column) => row.at(column).and_then(|value| name(&value)),
                    None => USUAL_COLUMNS.iter().find_map(|column| name(row.get(column)?)),
                };
                if found.is_none() && *required {
                    return Err(Flaw::incomplete(format!(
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
    let is_fit = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    is_fit.then(|| name.into())
}

/// The source of each row of a file.
#[derive(Default)]
pub(crate) struct Labels {
    pub names: Vec<String>,
    /// A place in `names`, or one beyond any. Empty if no row can have a source.
    pub of_rows: Vec<u8>,
}

impl Labels {
    pub fn add(&mut self, sourcing: &Sourcing, source: Option<String>) -> Result<()> {
        let (known, required) = match sourcing {
            Sourcing::None => return Ok(()),
            Sourcing::Named(_) => (&[][..], true),
            Sourcing::Column { known, required, .. } => (&known[..], *required),
        };
        let mut label = MAX_SOURCES;
        if let Some(source) = source {
            let is_it = |name: &String| name.eq_ignore_ascii_case(&source);
            label = self.names.iter().position(is_it).unwrap_or(self.names.len());
            if label == MAX_SOURCES && required {
                bail!(
                    "the rows name over {MAX_SOURCES} sources; set `source_column` to a column with fewer values"
                );
            } else if label == self.names.len() && label < MAX_SOURCES {
                self.names.push(known.iter().find(|name| is_it(name)).unwrap_or(&source).clone());
            }
        }
        self.of_rows.push(label as u8);
        Ok(())
    }

    pub fn of(&self, row: usize) -> Option<&str> {
        self.names.get(usize::from(*self.of_rows.get(row)?)).map(String::as_str)
    }
}
