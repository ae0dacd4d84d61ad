//! Reads a row in the layouts of the public datasets.

use std::collections::BTreeMap;

use roundpen_sdk::code::{self, Options, Tests};
use roundpen_sdk::serde_json::value::RawValue;
use roundpen_sdk::{Fault, Message, Result, Value, serde_json};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::stdio::Case;

/// What solutions in LeetCode's style use without importing it.
const USUAL_IMPORTS: &str = "from typing import *\nfrom collections import *\nfrom functools import *\n\
    from heapq import *\nfrom bisect import *\nfrom itertools import *\n\
    import bisect, collections, functools, heapq, itertools, math, re, string, sys\nfrom math import inf\n";

/// Columns stay text until they are needed, so that long integers keep their digits.
#[derive(Deserialize)]
pub struct Row(BTreeMap<String, Box<RawValue>>);

impl Row {
    /// The first of these columns that is not null, in any letter case.
    fn raw(&self, names: &[&str]) -> Option<(&str, &str)> {
        let filled = |name: &&str| {
            self.0.iter().find(|(key, value)| {
                key.eq_ignore_ascii_case(name) && !matches!(value.get(), "null" | "\"\"")
            })
        };
        names.iter().find_map(filled).map(|(key, value)| (key.as_str(), value.get()))
    }

    fn get<T: DeserializeOwned>(&self, names: &[&str], what: &str) -> Result<Option<T>> {
        let read = |(name, json)| {
            serde_json::from_str(json).map_err(|_| Fault::Task(format!("`{name}` must be {what}")))
        };
        self.raw(names).map(read).transpose()
    }

    fn text(&self, names: &[&str]) -> Result<String> {
        Ok(self.get::<String>(names, "a text")?.unwrap_or_default().replace("\r\n", "\n"))
    }

    /// A column of JSON, which APPS stores as a string.
    fn nested(&self, names: &[&str]) -> Option<String> {
        self.raw(names)
            .map(|(_, json)| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    fn list(&self, names: &[&str]) -> Result<Vec<String>> {
        let wrong = |_| Fault::Task(format!("`{}` must be a list of texts", names[0]));
        self.nested(names).map_or(Ok(Vec::new()), |json| serde_json::from_str(&json).map_err(wrong))
    }
}

/// The tests of a row.
pub enum Task {
    /// Code that tests call.
    Functions(Tests),
    /// A program that reads standard input.
    Program {
        /// There is at least one.
        cases: Vec<Case>,
        /// Printed floats this near are right.
        tolerance: f64,
    },
}

#[derive(Deserialize)]
struct InputOutput<'a> {
    #[serde(borrow)]
    inputs: Vec<&'a RawValue>,
    #[serde(borrow)]
    outputs: Vec<&'a RawValue>,
    fn_name: Option<String>,
}

impl Task {
    /// `tolerance` and `copy_back` are as in [`Tests`]. The row may override the latter.
    pub fn read(row: &Row, tolerance: f64, copy_back: bool) -> Result<Self> {
        let mut tests = Tests::default();
        tests.tolerance = tolerance;
        tests.copy_back = row.get(&["copy_back"], "true or false")?.unwrap_or(copy_back);
        if let Some(written) = row.nested(&["input_output"]) {
            return Self::from_input_output(&written, tests);
        }
        tests.entry_point =
            Some(row.text(&["entry_point"])?.trim().to_owned()).filter(|name| !name.is_empty());
        tests.cases = row.list(&["test_list"])?;
        let mut script = row.list(&["test_imports"])?;
        script.push(row.text(&["test_setup_code"])?);
        match row.raw(&["test", "tests", "test_code"]) {
            Some((name, json)) if json.starts_with('[') => tests.cases.extend(row.list(&[name])?),
            Some((name, _)) => script.push(row.text(&[name])?),
            None if tests.cases.is_empty() => {
                return Err(Fault::Task(
                    "the row has no tests; give it `test`, `test_list` or `input_output`".into(),
                ));
            }
            None => {}
        }
        tests.script = script.join("\n").trim_start_matches('\n').into();
        // A prompt may also be a list of messages, which is not code.
        tests.prelude = row.text(&["complete_prompt", "prompt"]).unwrap_or_default();
        if tests.entry_point.is_none() {
            tests.reference = row
                .text(&["code", "canonical_solution", "solution_code", "solution"])
                .unwrap_or_default();
            if tests.reference.starts_with([' ', '\t']) {
                tests.reference.insert_str(0, &tests.prelude);
            }
        }
        Ok(Self::Functions(tests))
    }

    fn from_input_output(written: &str, mut tests: Tests) -> Result<Self> {
        let fault = |why: &str| Fault::Task(format!("`input_output` {why}"));
        // Python's JSON allows these constants. They are masked only for parsing here; the tests
        // get the original.
        let without_infinity = || {
            ["[", " ", ","]
                .iter()
                .flat_map(|before| ["Infinity", "-Infinity", "NaN"].map(|word| (before, word)))
                .fold(written.to_owned(), |text, (before, word)| {
                    text.replace(&format!("{before}{word}"), &format!("{before}0"))
                })
        };
        let strict = serde_json::from_str::<&RawValue>(written).is_err().then(without_infinity);
        let table: InputOutput<'_> = serde_json::from_str(strict.as_deref().unwrap_or(written))
            .map_err(|_| fault("must be JSON with the lists `inputs` and `outputs`"))?;
        if table.inputs.is_empty() || table.inputs.len() != table.outputs.len() {
            return Err(fault("must have as many `outputs` as `inputs`, and at least one"));
        }
        if let Some(name) = table.fn_name.filter(|name| !name.is_empty()) {
            (tests.entry_point, tests.calls, tests.prelude) =
                (Some(name), written.into(), USUAL_IMPORTS.into());
            return Ok(Self::Functions(tests));
        }
        let case = |(input, output): (&&RawValue, &&RawValue)| Case {
            input: lines_of(input),
            output: lines_of(output),
        };
        let cases = table.inputs.iter().zip(&table.outputs).map(case).collect();
        Ok(Self::Program { cases, tolerance: tests.tolerance })
    }

    /// Returns a fault if no code could pass.
    pub fn prepare(&self, options: &Options) -> Result<()> {
        match self {
            Self::Functions(tests) => code::prepare(tests, options),
            Self::Program { .. } => Ok(()),
        }
    }

    /// Without an entry point, only a test tells the policy what to call its function.
    pub fn shows_tests(&self) -> bool {
        matches!(self, Self::Functions(tests) if tests.entry_point.is_none() && !tests.cases.is_empty())
    }

    /// The task as a chat that asks for code.
    pub fn messages(&self, row: &Row, public_tests: u32) -> Result<Vec<Message>> {
        #[derive(Deserialize)]
        struct Written {
            role: String,
            content: String,
        }

        if let Ok(Some(chat)) = row.get::<Vec<Written>>(&["messages", "prompt"], "") {
            return Ok(chat
                .into_iter()
                .map(|message| Message::new(message.role, message.content))
                .collect());
        }
        let problem = self.problem(row, public_tests)?;
        let ask = "Reply with the whole code in one Python code block.";
        Ok(vec![Message::user(format!("{problem}\n\n{ask}"))])
    }

    /// The problem statement, including the name that the function must have.
    pub fn problem(&self, row: &Row, public_tests: u32) -> Result<String> {
        let prose = row.text(&[
            "text",
            "question",
            "instruct_prompt",
            "problem",
            "instruction",
            "description",
        ])?;
        let start = row.text(&["complete_prompt", "prompt"])?;
        let is_code =
            start.lines().any(|line| line.starts_with("def ") || line.starts_with("class "));
        let mut parts = vec![match (prose.trim(), start.trim()) {
            ("", "") => {
                return Err(Fault::Task(
                    "the row has no task; give it `prompt`, `text` or `question`".into(),
                ));
            }
            ("", code) if is_code => {
                format!("Complete this Python code:\n\n```python\n{code}\n```")
            }
            ("", text) | (text, _) => text.into(),
        }];
        let starter = row.text(&["starter_code"])?;
        match self {
            _ if !starter.trim().is_empty() => {
                parts.push(format!("Start from this code:\n\n```python\n{}\n```", starter.trim()))
            }
            Self::Program { .. } => parts.push(
                "Write a Python program that reads standard input and prints the answer.".into(),
            ),
            Self::Functions(tests) if self.shows_tests() => {
                let count = (public_tests as usize).min(tests.cases.len() - 1);
                parts.extend((count > 0).then(|| {
                    format!("It must pass tests such as:\n{}", tests.cases[..count].join("\n"))
                }));
            }
            Self::Functions(tests) => {
                let unnamed =
                    tests.entry_point.as_ref().filter(|name| !parts[0].contains(name.as_str()));
                parts.extend(unnamed.map(|name| format!("Call it `{name}`.")));
            }
        }
        Ok(parts.join("\n\n"))
    }
}

/// A text, or a list of lines. The final line break is one that `readline()[:-1]` counts on.
fn lines_of(written: &RawValue) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let text = match serde_json::from_str(written.get()) {
        Ok(Value::String(text)) => text,
        Ok(Value::Array(lines)) => lines.iter().map(plain).collect::<Vec<_>>().join("\n"),
        _ => written.get().into(),
    };
    let text = text.replace("\r\n", "\n");
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}
