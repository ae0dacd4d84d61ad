//! Converts YAML to JSON. Plain scalars such as `1.10`, `007` and `no` keep their spelling.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::value::RawValue;

use super::document::{self, ObjectMode};
use super::line_reader::LineReader;
use super::{DynReader, MAX_DOCUMENT_BYTES, Position, check_size};
use crate::columns::{Columns, items, quote, text};

const MAX_DEPTH: usize = 128;
const MAX_ALIAS_BYTES: usize = 32 << 20;

/// Each document is a row, or holds rows as a JSON file would.
pub(super) fn open(mut input: LineReader, mode: &ObjectMode) -> Result<DynReader> {
    let mut source = String::new();
    while let Some((number, line)) = input.read_line()? {
        source += line.with_context(|| format!("line {number}"))?.trim_end_matches('\x1a');
        source.push('\n');
        ensure!(source.len() <= MAX_DOCUMENT_BYTES, "it has over 256 MiB; save it as JSON Lines");
    }
    let mut converter = YamlToJson {
        parser: Parser::new_from_str(&source),
        anchors: HashMap::new(),
        alias_bytes_left: MAX_ALIAS_BYTES + 4 * source.len(),
        line: 1,
    };
    let mut records = Vec::new();
    loop {
        match converter.next()? {
            Event::StreamEnd { .. } => return Ok(Box::new(records.into_iter())),
            Event::SequenceStart { .. } => {
                while let Some(first) = converter.next_inside()? {
                    let position = Position::Line(converter.line);
                    records.push((position, check_size(converter.node(first, 1)?)));
                }
            }
            event if event.is_node() => match (converter.line, converter.node(event, 1)?) {
                (_, json) if json == "null" => {}
                (line, json) if json.starts_with('{') => {
                    records.extend(document::rows(&json, line, mode)?);
                }
                (line, _) => {
                    bail!("line {line}: this is not a task; write lines such as `name: value`")
                }
            },
            _ => {}
        }
    }
}

struct YamlToJson<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    anchors: HashMap<usize, String>,
    /// Limits alias expansion, since aliases of aliases grow exponentially.
    alias_bytes_left: usize,
    /// Where the last event starts.
    line: u32,
}

impl<'a> YamlToJson<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        let (event, span) = self.parser.next().context("it ends early")?.map_err(|error| {
            let (at, why) = (error.marker(), error.info());
            anyhow!(
                "line {}, column {}: {why}; indent with spaces, and put a text with `: ` or `\\` in single quotes",
                at.line(),
                at.col() + 1
            )
        })?;
        self.line = span.start.line() as u32;
        Ok(event)
    }

    /// `None` at the end of a list or a mapping.
    fn next_inside(&mut self) -> Result<Option<Event<'a>>> {
        let is_end =
            |it: &Event<'_>| matches!(it, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
        Ok(Some(self.next()?).filter(|event| !is_end(event)))
    }

    fn node(&mut self, first: Event<'a>, depth: usize) -> Result<String> {
        let (line, anchor) = (self.line, first.anchor_id());
        ensure!(depth <= MAX_DEPTH, "line {line}: it has over {MAX_DEPTH} levels; flatten it");
        let json = match first {
            Event::Scalar { value, style, tag, .. } => {
                let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                if matches!(style, ScalarStyle::Plain { .. }) && !is_text {
                    plain(&value)
                } else {
                    quote(&value)
                }
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some(first) = self.next_inside()? {
                    items.push(self.node(first, depth + 1)?);
                }
                format!("[{}]", items.join(","))
            }
            Event::MappingStart { .. } => self.mapping(depth)?,
            Event::Alias { anchor_id, .. } => {
                let known = self.anchors.get(&anchor_id).cloned();
                let json = known.with_context(|| {
                    format!("line {line}: an alias refers to itself; remove it")
                })?;
                self.count_copy(&json)?;
                return Ok(json);
            }
            _ => bail!("line {line}: a value is missing; add it"),
        };
        if let Some(anchor) = anchor {
            self.count_copy(&json)?;
            self.anchors.insert(anchor, json.clone());
        }
        Ok(json)
    }

    fn mapping(&mut self, depth: usize) -> Result<String> {
        let (mut columns, mut names, mut merged) = (Columns::default(), HashSet::new(), Vec::new());
        while let Some(first) = self.next_inside()? {
            let (line, key) = (self.line, self.node(first, depth + 1)?);
            let name = text(&key).map_or_else(|| key.clone(), Into::into);
            let first = self.next()?;
            let value = self.node(first, depth + 1)?;
            if name == "<<" {
                merged.push(value);
                continue;
            }
            ensure!(names.insert(name.clone()), "line {line}: `{name}` is there twice; remove one");
            columns.0.push((name.into(), value.into()));
        }
        for base in merged.iter().flat_map(|it| items(it).unwrap_or_else(|| vec![it])) {
            let base = Columns::parse(base);
            let base =
                base.with_context(|| format!("line {}: `<<` must name mappings", self.line))?;
            columns.0.extend(base.0.into_iter().filter(|(name, _)| names.insert(name.to_string())));
        }
        Ok(columns.to_json())
    }

    fn count_copy(&mut self, json: &str) -> Result<()> {
        let left = self.alias_bytes_left.checked_sub(json.len());
        let too_many = || format!("line {}: its aliases add over 32 MiB; use fewer", self.line);
        self.alias_bytes_left = left.with_context(too_many)?;
        Ok(())
    }
}

fn plain(text: &str) -> String {
    let is_number = || {
        text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && !text.contains(['e', 'E'])
            && serde_json::from_str::<&RawValue>(text).is_ok()
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => "null".into(),
        // `True` stays a string: in `expect: True` it is what Python or PowerShell prints.
        "true" | "false" => text.into(),
        _ if is_number() => text.into(),
        _ => quote(text),
    }
}
