//! The policy does not solve the problem. It builds a workflow, a frozen model runs that, and the
//! result is graded. The rules follow FlowSteer, and `docs/workflow.md` gives them.

mod action;
mod advice;
mod correctness;
mod edit;
mod episode;
mod feedback;
mod finish;
mod grammar;
mod graph;
mod host;
mod markup;
mod operator;
mod parse;
mod reward;
mod run;
mod settings;
mod task;
#[cfg(test)]
mod tests;
mod text;
mod usage;
mod view;
mod wording;

use roundpen_sdk::{
    Context, Environment, Fault, Grade, Grammar, Grant, Measure, Parser, Reply, Result, Reward,
    Rollout, Transition, Turn, Value, code, json, log,
};

use action::{Action, Parsed};
use episode::Episode;
use host::{EXECUTOR, JUDGE, Sandbox};
use settings::{MAX_ROUNDS, Settings, code_options};
use task::{RawRow, Task};

struct Workflow(Episode<Sandbox>);

/// Rejects an invalid time limit at load. Otherwise every coding task would be reported as
/// ungradable.
fn check_settings(settings: &Settings, name: &str, time: &Value) -> Result<()> {
    settings.check()?;
    task::check_files(settings)?;
    code::run("", b"", &code_options(time, 0)).map(drop).map_err(|fault| match fault {
        Fault::Settings(why) => Fault::Settings(format!("`{name}`: {why}")),
        other => other,
    })
}

impl Environment for Workflow {
    type Settings = Settings;
    type Task = RawRow;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);
    /// Each round may need a repair.
    const MAX_TURNS: Option<u32> = Some(2 * MAX_ROUNDS);
    const GRANTS: &[Grant] = &[Grant::Model(EXECUTOR)];

    fn check_settings(settings: &Settings) -> Result<()> {
        check_settings(settings, "execution_timeout", &settings.execution_timeout)
    }

    fn check_task(settings: &Settings, row: &RawRow) -> Result<()> {
        Task::read(row, settings).map(drop)
    }

    fn reset(settings: Settings, context: Context<RawRow>) -> Result<(Self, Turn)> {
        Episode::start(Sandbox(settings.wording.clone()), settings, &context)
            .map(|(episode, turn)| (Self(episode), turn))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        self.0.step(reply)
    }

    fn close(self, _reason: &str) -> Result<Value> {
        if let Some(prompts) = self.0.prompt_log.as_ref().filter(|prompts| !prompts.is_empty()) {
            log::metric("prompts", Measure::Row(json!(prompts)));
        }
        Ok(json!(self.0.close()?))
    }
}

impl Parser for Workflow {
    type Settings = Settings;
    type Action = Action;

    const PARSE_ANSWER: bool = true;

    fn grammar() -> Option<Grammar> {
        Some(grammar::general())
    }

    fn parse(settings: &Settings, text: &str) -> Parsed<Action> {
        parse::parse(text, &settings.wording)
    }
}

impl Reward for Workflow {
    type Settings = Settings;
    type Task = RawRow;

    const GRANTS: &[Grant] = &[Grant::Model(JUDGE)];

    fn check_settings(settings: &Settings) -> Result<()> {
        check_settings(settings, "grade_timeout", &settings.grade_timeout)
    }

    fn check_task(settings: &Settings, row: &RawRow) -> Result<()> {
        let task = Task::read(row, settings)?;
        task.code().map_or(Ok(()), |code| code.prepare(&code_options(&settings.grade_timeout, 0)))
    }

    fn range(settings: &Settings) -> (f64, f64) {
        (settings.base_reward, settings.base_reward + 2.0)
    }

    fn score(settings: &Settings, rollout: &Rollout<RawRow>) -> Result<Grade> {
        reward::score(&Sandbox(settings.wording.clone()), settings, rollout)
    }
}

roundpen_sdk::export!(environment: Workflow, parser: Workflow, reward: Workflow);
