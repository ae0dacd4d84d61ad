//! The `grammar` of an `[[env]]`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use roundpen_core::{Grammar, text};
use roundpen_sandbox::Plugin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Where the grammar of an environment's replies comes from.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GrammarConfig {
    /// No grammar, which an override may want.
    None,
    /// The parser's own.
    Parser,
    /// A regular expression.
    Regex(String),
    /// A JSON Schema, as a table or as JSON text.
    JsonSchema(Value),
    /// A grammar in llguidance's dialect of Lark.
    Lark(String),
    /// A `.json` or `.lark` file.
    File(PathBuf),
}

impl GrammarConfig {
    /// A file is replaced by its content, so that the resolved run file stands alone.
    pub(crate) fn resolve(&mut self, parser: Option<&Plugin>) -> Result<Option<Grammar>> {
        Ok(Some(match self {
            Self::None => return Ok(None),
            Self::Parser => {
                let parser = parser.context(
                    "the environment has no parser; name one, or write the grammar here",
                )?;
                parser.manifest().grammar.clone().with_context(|| {
                    format!("the parser {} states no grammar; write one here, as in {{ regex = \"…\" }}", parser.source().origin())
                })?
            }
            Self::Regex(pattern) => Grammar::Regex(pattern.as_str().into()),
            Self::Lark(rules) => Grammar::Lark(rules.as_str().into()),
            Self::JsonSchema(Value::String(json)) => {
                let schema: Value =
                    serde_json::from_str(json).context("the schema is not valid JSON")?;
                Grammar::JsonSchema(schema.into())
            }
            Self::JsonSchema(schema) => Grammar::JsonSchema(schema.clone().into()),
            Self::File(path) => {
                let shown = path.display().to_string();
                let kind = path.extension().unwrap_or_default().to_ascii_lowercase();
                let content = || anyhow::Ok(text::read(path)?.replace("\r\n", "\n"));
                *self = match kind.to_str() {
                    Some("json") => Self::JsonSchema(content()?.into()),
                    Some("lark") => Self::Lark(content()?),
                    _ => bail!("{shown} is neither a .json nor a .lark file; rename it"),
                };
                return self.resolve(parser).context(shown);
            }
        }))
    }
}
