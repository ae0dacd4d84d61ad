//! Reads a row as a task: one of ours, one in OpenAdapt's YAML, or a native one of Windows Agent Arena.

mod check;
mod fields;
mod matching;
mod native;
mod setup;
#[cfg(test)]
mod tests;

use roundpen_row::Row;
use roundpen_sdk::{Fault, Map, Result, Value};

use crate::settings::{MAX_STEPS, Settings};
pub use check::Check;
use fields::{Read, each, object, text, to_json};
pub use native::Native;
pub use setup::Step;

pub struct Task {
    pub id: String,
    pub instruction: String,
    pub max_steps: Option<u32>,
    pub screen: Screen,
}

pub enum Screen {
    Mock,
    Window(u32),
    Live(Box<LiveTask>),
    /// Only its id is known.
    OnServer,
}

/// A task for a live machine.
pub struct LiveTask {
    pub setup: Vec<Step>,
    /// What `/evaluate` is told, apart from the `evaluator`.
    pub request: Map<String, Value>,
    /// Only the server can grade it.
    pub native: Option<Native>,
    pub checks: Vec<Check>,
    pub needs_all: bool,
    pub milestones: Vec<(String, Check)>,
}

impl Task {
    pub fn read(row: &Row) -> Result<Self> {
        Self::of_row(row).map_err(Fault::Task)
    }

    fn of_row(row: &Row) -> Read<Self> {
        check_spelling(row)?;
        let stem = text(row, "file")?.map(|file| stem(&file).to_owned());
        let id = text(row, "task_id")?.or(text(row, "id")?);
        let named = text(row, "instruction")?.or(text(row, "name")?);
        let has_rules =
            ["evaluate", "evaluator", "milestones", "setup", "config"].iter().any(|it| row.has(it));
        let is_reference = id.is_some() && named.is_none() && !has_rules;
        let instruction = named.or(stem.clone()).map(|it| it.trim().to_owned());
        let id = id.or(stem).or(instruction.clone()).unwrap_or_default().trim().to_owned();
        let screen = match text(row, "simulated")?.map(|it| it.to_ascii_lowercase()).as_deref() {
            Some("mock") => Screen::Mock,
            Some("window") => Screen::Window(number(row, "variant", 0, u32::MAX)?.unwrap_or(0)),
            Some(other) => return Err(format!("`simulated` is `{other}`; write mock or window")),
            None if is_reference => Screen::OnServer,
            None => Screen::Live(
                LiveTask::read(row, &id, instruction.as_deref().unwrap_or_default())?.into(),
            ),
        };
        if instruction.is_none() && !matches!(screen, Screen::OnServer) {
            return Err("the task does not say what to do; add a `name` or an `instruction`".into());
        }
        let max_steps = number(row, "max_steps", 1, MAX_STEPS)?;
        Ok(Self { id, instruction: instruction.unwrap_or_default(), max_steps, screen })
    }

    pub fn check_evaluator(&self, settings: &Settings) -> Result<()> {
        match &self.screen {
            Screen::Live(live) if !settings.complete_evaluator => (live.native.as_ref())
                .map_or(Ok(()), |native| native.check_support().map_err(Fault::Task)),
            _ => Ok(()),
        }
    }

    /// The setting selects among the mock tasks before the host sees them. Rows can only be refused.
    pub fn check_filter(&self, settings: &Settings) -> Result<()> {
        let is_own = |name: &String| {
            [&self.id, &self.instruction].iter().any(|own| own.eq_ignore_ascii_case(name.trim()))
        };
        if settings.task_ids.as_ref().is_none_or(|names| names.iter().any(is_own)) {
            return Ok(());
        }
        Err(Fault::Task(
            "it is not among `settings.task_ids`; `data.task_ids` would not even load it".into(),
        ))
    }
}

impl LiveTask {
    fn read(row: &Row, id: &str, instruction: &str) -> Read<Self> {
        let mut setup = each(row, "config", Step::read)?;
        setup.extend(each(row, "setup", Step::read)?);
        let checks = each(row, "evaluate", |cell| Check::read(&object(cell)?))?;
        let milestones = each(row, "milestones", |cell| {
            let fields = object(cell)?;
            Ok((text(&fields, "name")?.unwrap_or_default(), Check::read(&fields)?))
        })?;
        let needs_all = match text(row, "combine")?.map(|it| it.trim().to_lowercase()).as_deref() {
            None | Some("and") => true,
            Some("or") => false,
            Some(other) => return Err(format!("`combine` is `{other}`; write `and` or `or`")),
        };
        let mut request = Map::new();
        let native = row.get("evaluator").map(Native::read).transpose()?;
        match native {
            Some(_) if !checks.is_empty() => {
                return Err("it has both `evaluate` and an `evaluator`; remove one".into());
            }
            Some(_) => request = to_json(row),
            None if checks.is_empty() && milestones.is_empty() => {
                return Err(
                    "nothing can grade the task; add `evaluate`, `milestones` or an `evaluator`"
                        .into(),
                );
            }
            None => {}
        }
        request.insert("task_id".into(), id.into());
        request.insert("instruction".into(), instruction.into());
        request.entry("config").or_insert_with(|| setup.iter().map(Step::native).collect());
        Ok(Self { setup, request, native, checks, needs_all, milestones })
    }

    pub fn needs_judge(&self) -> bool {
        let mut all = self.checks.iter().chain(self.milestones.iter().map(|(_, check)| check));
        all.any(|check| matches!(check, Check::Screenshot(_)))
    }
}

/// Extra columns are allowed, but one that is a typo away from a field, such as `set_up`, is
/// refused.
fn check_spelling(row: &Row) -> Read<()> {
    const FIELDS: [&str; 8] = [
        "name",
        "instruction",
        "setup",
        "evaluate",
        "evaluator",
        "milestones",
        "max_steps",
        "combine",
    ];
    for (name, _) in row.columns().filter(|(name, _)| !name.starts_with('_')) {
        let lower = name.trim().to_lowercase();
        let is_meant = |field: &&&str| {
            // "game" is a word, and "nmae" is not.
            let has_letters = field.len() > 4 || field.chars().all(|letter| lower.contains(letter));
            !row.has(field) && has_letters && strsim::osa_distance(field, &lower) == 1
        };
        if let Some(field) = FIELDS.iter().find(is_meant) {
            return Err(format!("`{name}` is no field of a task; did you mean `{field}`?"));
        }
    }
    Ok(())
}

fn number(row: &Row, name: &str, least: u32, most: u32) -> Read<Option<u32>> {
    let read = |text: String| {
        let number = text.trim().parse().ok().filter(|it| (least..=most).contains(it));
        number.ok_or(format!("`{name}` is `{text}`; write a whole number from {least} to {most}"))
    };
    text(row, name)?.map(read).transpose()
}

fn stem(file: &str) -> &str {
    let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
