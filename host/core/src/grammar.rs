//! What a reply may be held to.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_BYTES: usize = 1 << 20;
/// The time to compile a chain of them grows with its cube.
const MAX_TERMINALS: usize = 1000;
/// The memory to compile a run of them grows with its square.
const MAX_OPTIONALS: usize = 5000;
/// A compiler recurses along references, and a few bytes make one. Only what it touches takes memory.
const STACK_PER_BYTE: usize = 2 << 10;
const MIN_STACK: usize = 8 << 20;

/// The texts that a reply may be. Clones share it.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grammar {
    /// A regular expression that the whole reply matches.
    Regex(Arc<str>),
    /// The reply is JSON that fits this schema.
    JsonSchema(Arc<Value>),
    /// A grammar in llguidance's dialect of Lark.
    Lark(Arc<str>),
}

impl Grammar {
    /// Runs its compiler on a stack that no chain of rules in it can overflow.
    pub fn compile_with<T: Send>(&self, compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let text = match self {
            Self::Regex(text) | Self::Lark(text) => text.to_string(),
            Self::JsonSchema(schema) => schema.to_string(),
        };
        let bytes = text.len();
        ensure!(
            bytes <= MAX_BYTES,
            "it has {bytes} bytes, and a grammar may have 1 MiB; shorten it"
        );
        let marks = ["?", "*", "{0", "{,", "|)", "(|"];
        let optionals: usize = marks.iter().map(|mark| text.matches(mark).count()).sum();
        ensure!(
            optionals <= MAX_OPTIONALS,
            "it has {optionals} optional parts, such as `?` and `*`, and a grammar may have {MAX_OPTIONALS}; use a count, as in `{{0,99}}`"
        );
        if let Self::Lark(_) = self {
            let is_terminal = |line: &&str| {
                line.trim_start()
                    .trim_start_matches('_')
                    .starts_with(|c: char| c.is_ascii_uppercase())
            };
            let terminals = text.lines().filter(is_terminal).count();
            ensure!(
                terminals <= MAX_TERMINALS,
                "it has {terminals} terminals, and a grammar may have {MAX_TERMINALS}; write the others into its rules"
            );
        }
        let thread = std::thread::Builder::new().stack_size(MIN_STACK + STACK_PER_BYTE * bytes);
        std::thread::scope(|scope| {
            thread
                .spawn_scoped(scope, compile)?
                .join()
                .map_err(|_| anyhow!("its compiler has crashed"))?
        })
    }
}

/// Makes a JSON Schema's white space fixed, unless it says otherwise. With flexible white space no
/// key is forced, and a small model may spend its whole budget on it.
pub fn fix_spacing(schema: &Value) -> Value {
    let mut schema = if *schema == true { json!({}) } else { schema.clone() };
    if let Some(keywords) = schema.as_object_mut() {
        keywords.entry("x-guidance").or_insert_with(
            || json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "}),
        );
    }
    schema
}

/// What a turn says about the grammar of its reply.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(
    untagged,
    expecting = "`grammar` is false, or an object with one of `regex`, `json_schema` and `lark`"
)]
pub enum TurnGrammar {
    /// Whether the run's grammar holds.
    OfRun(bool),
    /// This one holds instead.
    Own(Grammar),
}
