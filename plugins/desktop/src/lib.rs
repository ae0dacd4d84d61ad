//! The policy sees a screenshot and answers with one action, on a live machine or a simulated
//! desktop. The rules follow openadapt-evals, and `docs/desktop.md` gives them.

mod action;
mod desktop;
mod episode;
mod live;
mod parse;
mod prompt;
mod settings;
mod simulated;
mod task;
mod wording;

use roundpen_row::Row;
use roundpen_sdk::{
    Context, Environment, Fault, Grade, Grammar, Parser, Reply, Result, Reward, Rollout, Split,
    Tasks, Transition, Turn, Value, json,
};
use serde::Deserialize;

use action::Action;
use episode::{Episode, Outcome};
use settings::{MAX_STEPS, Settings};
use task::Task;

impl Tasks for Episode {
    type Settings = Settings;
    type Task = Value;

    fn count(settings: &Settings, split: Split) -> Result<Option<u64>> {
        simulated::count(settings, split).map(Some)
    }

    fn get(settings: &Settings, split: Split, index: u64) -> Result<Value> {
        simulated::task(settings, split, index)
    }
}

impl Environment for Episode {
    type Settings = Settings;
    type Task = Row;

    const MIN_STEP_REWARD: Option<f64> = Some(0.0);
    const MAX_TURNS: Option<u32> = Some(MAX_STEPS);
    const TASK_PER_FILE: bool = true;

    fn check_settings(settings: &Settings) -> Result<()> {
        settings.check()
    }

    fn check_task(settings: &Settings, row: &Row) -> Result<()> {
        let task = Task::read(row)?;
        task.check_filter(settings).and_then(|()| task.check_evaluator(settings))
    }

    fn reset(settings: Settings, context: Context<Row>) -> Result<(Self, Turn)> {
        Self::start(settings, &context)
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        self.answer(&reply)
    }

    fn close(self, _reason: &str) -> Result<Value> {
        self.finish().map(|outcome| json!(outcome))
    }
}

impl Parser for Episode {
    type Settings = Settings;
    type Action = Action;

    const PARSE_ANSWER: bool = true;

    fn grammar() -> Option<Grammar> {
        Some(prompt::grammar(&Settings::default()))
    }

    fn parse(_: &Settings, text: &str) -> std::result::Result<Action, String> {
        parse::parse(text)
    }
}

impl Reward for Episode {
    type Settings = Settings;
    type Task = Value;

    fn score(_: &Settings, rollout: &Rollout<Value>) -> Result<Grade> {
        let outcome = Outcome::deserialize(&rollout.state).map_err(|_| {
            Fault::Task("it only grades episodes that the `desktop` environment has played".into())
        })?;
        Ok(outcome.grade())
    }
}

roundpen_sdk::export!(environment: Episode, tasks: Episode, parser: Episode, reward: Episode);
