use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Grade, Reply, Result, Rollout, Transition, Turn};

/// The settings of a plugin that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Plays one episode. A value lives from `reset` to `close`, in an instance of its own.
pub trait Environment: Sized + 'static {
    /// The `settings` table of the run file. The host refuses keys that the schema lacks.
    type Settings: DeserializeOwned + JsonSchema;
    /// A task. One that does not deserialise is ungradable. [`Value`] takes any.
    type Task: DeserializeOwned;

    /// Set this if transitions carry rewards, so that a run needs no reward plugin.
    const STEP_REWARDS: bool = false;

    /// Checks what the type of the settings cannot, before the run starts.
    fn check_settings(_settings: &Self::Settings) -> Result<()> {
        Ok(())
    }

    /// Checks a task before anything is sampled for it.
    fn check_task(_settings: &Self::Settings, _task: &Self::Task) -> Result<()> {
        Ok(())
    }

    /// Starts the episode, and gives its first turn.
    fn reset(settings: Self::Settings, context: Context<Self::Task>) -> Result<(Self, Turn)>;

    /// Acts on a reply. By default the first one ends the episode.
    fn step(&mut self, _reply: Reply) -> Result<Transition> {
        Ok(Transition::done())
    }

    /// Gives the final state for the rewards. `reason` is `done`, or why the host cut the episode
    /// short: `max-turns`, `context-full` or `stopped`.
    fn close(self, _reason: &str) -> Result<Value> {
        Ok(Value::Null)
    }
}

/// Which tasks are asked for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Split {
    /// Those to train on.
    Train,
    /// Those that training must never see.
    Eval,
}

/// Makes up an environment's tasks. The same arguments must give the same task.
pub trait Tasks {
    /// The `settings` table of the run file.
    type Settings: DeserializeOwned + JsonSchema;
    /// A task, as the environment and the rewards will read it.
    type Task: Serialize;

    /// Checks what the type of the settings cannot, before the run starts.
    fn check_settings(_settings: &Self::Settings) -> Result<()> {
        Ok(())
    }

    /// How many tasks a split has. `None` means without end.
    fn count(settings: &Self::Settings, split: Split) -> Result<Option<u64>>;

    /// One task. The host asks for them in an order of its own.
    fn get(settings: &Self::Settings, split: Split, index: u64) -> Result<Self::Task>;
}

/// Turns the text of a reply into an action for the environment.
pub trait Parser {
    /// The `settings` table of the run file.
    type Settings: DeserializeOwned + JsonSchema;
    /// What the environment finds in [`Reply::action`].
    type Action: Serialize;

    /// Checks what the type of the settings cannot, before the run starts.
    fn check_settings(_settings: &Self::Settings) -> Result<()> {
        Ok(())
    }

    /// The error is feedback for the policy.
    fn parse(settings: &Self::Settings, text: &str) -> std::result::Result<Self::Action, String>;
}

/// Grades a finished episode.
pub trait Reward {
    /// The `settings` table of the run file.
    type Settings: DeserializeOwned + JsonSchema;
    /// The columns that grading needs. A task that lacks them is ungradable. [`Value`] takes any.
    type Task: DeserializeOwned;

    /// Set this if, whatever the reply, `score` gives a fault for each task that `check_task`
    /// refuses. `roundpen score` then saves that check for the rows that do not get a grade.
    const SCORE_CHECKS_TASK: bool = false;

    /// Checks what the type of the settings cannot, before the run starts.
    fn check_settings(_settings: &Self::Settings) -> Result<()> {
        Ok(())
    }

    /// Checks a task before anything is sampled for it. A fault that is only found in `score` is
    /// charged to the policy.
    fn check_task(_settings: &Self::Settings, _task: &Self::Task) -> Result<()> {
        Ok(())
    }

    /// The least and the most that `score` gives. The floor of an episode comes from these.
    fn range(_settings: &Self::Settings) -> (f64, f64) {
        (0.0, 1.0)
    }

    /// Grades the episode.
    fn score(settings: &Self::Settings, rollout: &Rollout<Self::Task>) -> Result<Grade>;
}
