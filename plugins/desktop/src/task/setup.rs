//! The steps that prepare a machine for a task.

use std::time::Duration;

use roundpen_row::{Cell, Row};
use roundpen_sdk::{Value, json};

use super::fields::{Read, each, needed, object, scalar, to_json};
use crate::settings::Time;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// A line for the shell, or a list of arguments.
    Execute(Value),
    Launch(Value),
    Open(String),
    /// Each address with its path.
    Download(Vec<(String, String)>),
    CreateFolder(String),
    CreateFile {
        path: String,
        content: String,
    },
    Sleep(Duration),
    /// One that the machine's server runs at `/setup/<route>`.
    Route {
        kind: &'static str,
        route: &'static str,
        parameters: Value,
    },
}

impl Step {
    /// A command, `kind: value`, or `type` with `parameters`.
    pub fn read(cell: &Cell) -> Read<Self> {
        let Some(entry) = cell.object() else { return command(cell).map(Self::Execute) };
        if entry.get("type").is_some() {
            let parameters = entry.get("parameters").unwrap_or(cell);
            return Self::of_kind(&needed(&entry, "type")?, parameters);
        }
        match entry.columns().filter(|(name, _)| !name.starts_with('_')).collect::<Vec<_>>()[..] {
            [(kind, value)] => Self::of_kind(kind, value),
            _ => Err("a set-up step has one name and its value, such as `sleep: 2`".into()),
        }
    }

    fn of_kind(kind: &str, value: &Cell) -> Read<Self> {
        let fields = value.object();
        // A step with one parameter may be written as that alone.
        let main = |name: &str| match &fields {
            Some(fields) => fields.get(name).ok_or(format!("`{name}` is missing; add it")),
            None => Ok(value),
        };
        let path = || scalar(main("path")?, "path");
        let on_window = |kind| {
            let mut parameters = Value::from(fields.as_ref().map(to_json).unwrap_or_default());
            parameters["window_name"] = scalar(main("window_name")?, "window_name")?.into();
            Read::Ok(Self::Route { kind, route: kind, parameters })
        };
        let plain = |kind| Self::Route { kind, route: kind, parameters: json!({}) };
        Ok(match kind.trim().to_ascii_lowercase().as_str() {
            "execute" | "command" => Self::Execute(command(main("command")?)?),
            "launch" => Self::Launch(command(main("command")?)?),
            "open" => Self::Open(path()?),
            "download" => Self::Download(downloads(&object(value)?)?),
            "create_folder" => Self::CreateFolder(path()?),
            "create_file" => {
                let content = fields.as_ref().and_then(|fields| fields.get("content"));
                let content = content.map(|it| scalar(it, "content")).transpose()?;
                Self::CreateFile { path: path()?, content: content.unwrap_or_default() }
            }
            "sleep" => Self::Sleep(
                Time::Text(main("seconds")?.text())
                    .read()
                    .ok_or("`sleep` must be from 0 to 600 seconds")?,
            ),
            "activate_window" => on_window("activate_window")?,
            "close_window" => on_window("close_window")?,
            "close_all" => plain("close_all"),
            "clear_task_files" => plain("clear_task_files"),
            "recycle_file" => {
                let parameters = json!({"path": path()?});
                Self::Route { kind: "recycle_file", route: "recycle", parameters }
            }
            other => {
                return Err(format!(
                    "it needs the set-up step `{other}`, which the live adapter does not have; \
                     write it as an `execute` step, or leave the task out"
                ));
            }
        })
    }

    /// As Windows Agent Arena writes it.
    pub fn native(&self) -> Value {
        let (kind, parameters) = match self {
            Self::Execute(command) => ("execute", json!({"command": command})),
            Self::Launch(command) => ("launch", json!({"command": command})),
            Self::Open(path) => ("open", json!({"path": path})),
            Self::Download(files) => {
                let files = files.iter().map(|(url, path)| json!({"url": url, "path": path}));
                ("download", json!({"files": files.collect::<Value>()}))
            }
            Self::CreateFolder(path) => ("create_folder", json!({"path": path})),
            Self::CreateFile { path, content } => {
                ("create_file", json!({"path": path, "content": content}))
            }
            Self::Sleep(time) => ("sleep", json!({"seconds": time.as_secs_f64()})),
            Self::Route { kind, parameters, .. } => (*kind, parameters.clone()),
        };
        json!({"type": kind, "parameters": parameters})
    }
}

fn command(cell: &Cell) -> Read<Value> {
    match cell.items() {
        Some(words) if !words.is_empty() => words.iter().map(|it| scalar(it, "command")).collect(),
        None if !cell.is_blank() => Ok(scalar(cell, "command")?.trim().into()),
        _ => Err("the command is empty; fill it in".into()),
    }
}

fn downloads(fields: &Row) -> Read<Vec<(String, String)>> {
    let file = |fields: &Row| {
        let path = if fields.has("dest") { "dest" } else { "path" };
        Ok((needed(fields, "url")?, needed(fields, path)?))
    };
    match each(fields, "files", |cell| file(&object(cell)?))? {
        files if files.is_empty() => Ok(vec![file(fields)?]),
        files => Ok(files),
    }
}
