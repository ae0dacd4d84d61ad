//! The four kinds of check.

use roundpen_row::Row;

use super::fields::{Read, needed, only, scalar, text};
use super::matching::Expectation;

pub enum Check {
    Command { run: String, expectation: Expectation },
    File { path: String, contains: Option<String>, exists: bool },
    Python(String),
    Screenshot(String),
}

impl Check {
    pub fn read(row: &Row) -> Read<Self> {
        let allow = |own: &[&str]| only(row, &[own, &["check", "name", "description"]].concat());
        Ok(match needed(row, "check")?.trim().to_ascii_lowercase().as_str() {
            "command" => {
                allow(&["run", "expect", "match"])?;
                let expected = row.get("expect").ok_or("`expect` is missing; add it")?;
                let expectation =
                    Expectation::new(text(row, "match")?.as_deref(), &scalar(expected, "expect")?)?;
                Self::Command { run: needed(row, "run")?.trim().into(), expectation }
            }
            "file" => {
                allow(&["path", "contains", "exists"])?;
                let (contains, exists) = (text(row, "contains")?, exists(row)?);
                if contains.is_some() && !exists {
                    return Err("a file that does not exist contains nothing; remove `contains` \
                                or `exists`"
                        .into());
                }
                Self::File { path: needed(row, "path")?, contains, exists }
            }
            "python" => {
                allow(&["code"])?;
                Self::Python(needed(row, "code")?)
            }
            "screenshot" => {
                allow(&[])?;
                Self::Screenshot(needed(row, "description")?)
            }
            other => {
                return Err(format!(
                    "the check `{other}` is unknown; write command, file, python or screenshot"
                ));
            }
        })
    }
}

fn exists(row: &Row) -> Read<bool> {
    match text(row, "exists")?.map(|it| it.trim().to_ascii_lowercase()).as_deref() {
        None | Some("true" | "yes" | "on" | "1") => Ok(true),
        Some("false" | "no" | "off" | "0") => Ok(false),
        Some(other) => Err(format!("`exists` is `{other}`; write true or false")),
    }
}
