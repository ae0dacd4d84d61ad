//! Serves the contract's exports from the role traits. Only the export macros use this.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::bindings::{environment_role, parser_role, reward_role, tasks_role, types as wit};
use crate::{Environment, Fault, Parser, Result, Reward, Rollout, Split, Tasks, convert, log};

pub type Answer<T> = std::result::Result<T, wit::Fault>;

/// What the manifest needs from a role.
pub trait Role {
    type Settings: JsonSchema;
    const NAME: &str;
    /// A key of the manifest, and whether it is set.
    const FLAG: Option<(&str, bool)> = None;

    fn validate(settings: &str, task: Option<&str>) -> Result<()>;
}

/// Compiles only if both roles have one type of settings, since a plugin has one schema.
pub const fn share_settings<A: Role, B: Role<Settings = A::Settings>>() {}

pub fn describe<R: Role>(
    name: &str,
    version: &str,
    description: &str,
    flags: &[Option<(&str, bool)>],
) -> String {
    let settings = schemars::schema_for!(R::Settings);
    let mut manifest =
        json!({"name": name, "version": version, "description": description, "settings": settings});
    for &(key, set) in flags.iter().flatten() {
        manifest[key] = set.into();
    }
    manifest.to_string()
}

/// A plugin has no standard error of its own, so a panic's message and line would be lost.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| log::error(panic)));
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Fault::Rejected(format!("the result is not JSON: {error}")))
}

thread_local! {
    static EPISODE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

pub struct AsEnvironment<T>(PhantomData<T>);

impl<T: Environment> AsEnvironment<T> {
    fn take() -> Box<T> {
        EPISODE
            .take()
            .and_then(|episode| episode.downcast().ok())
            .expect("the host calls `reset` first")
    }
}

impl<T: Environment> Role for AsEnvironment<T> {
    type Settings = T::Settings;
    const NAME: &str = "environment";
    const FLAG: Option<(&str, bool)> = Some(("step_rewards", T::STEP_REWARDS));

    fn validate(settings: &str, task: Option<&str>) -> Result<()> {
        let settings = convert::settings(settings)?;
        match task {
            None => T::check_settings(&settings),
            Some(task) => T::check_task(&settings, &convert::task(task)?),
        }
    }
}

impl<T: Environment> environment_role::Guest for AsEnvironment<T> {
    fn reset(context: wit::Context) -> Answer<wit::Turn> {
        report_panics();
        let (episode, turn) =
            T::reset(convert::settings(&context.settings)?, convert::context(&context)?)?;
        EPISODE.set(Some(Box::new(episode)));
        Ok(turn.into())
    }

    fn step(reply: wit::Reply) -> Answer<environment_role::Transition> {
        let mut episode = Self::take();
        let transition = episode.step(reply.into())?;
        EPISODE.set(Some(episode));
        Ok(environment_role::Transition {
            next: transition.next.into(),
            done: transition.done,
            reward: transition.reward,
        })
    }

    fn close(reason: String) -> Answer<String> {
        Ok(Self::take().close(&reason)?.to_string())
    }
}

pub struct AsTasks<T>(PhantomData<T>);

impl<T: Tasks> Role for AsTasks<T> {
    type Settings = T::Settings;
    const NAME: &str = "tasks";

    fn validate(settings: &str, _task: Option<&str>) -> Result<()> {
        T::check_settings(&convert::settings(settings)?)
    }
}

impl<T: Tasks> tasks_role::Guest for AsTasks<T> {
    fn count(settings: String, split: String) -> Answer<Option<u64>> {
        report_panics();
        Ok(T::count(&convert::settings(&settings)?, split_named(&split))?)
    }

    fn get(settings: String, split: String, index: u64) -> Answer<String> {
        report_panics();
        Ok(to_json(&T::get(&convert::settings(&settings)?, split_named(&split), index)?)?)
    }
}

fn split_named(name: &str) -> Split {
    if name == "train" { Split::Train } else { Split::Eval }
}

pub struct AsParser<T>(PhantomData<T>);

impl<T: Parser> Role for AsParser<T> {
    type Settings = T::Settings;
    const NAME: &str = "parser";

    fn validate(settings: &str, _task: Option<&str>) -> Result<()> {
        T::check_settings(&convert::settings(settings)?)
    }
}

impl<T: Parser> parser_role::Guest for AsParser<T> {
    fn parse(settings: String, text: String) -> Answer<std::result::Result<String, String>> {
        report_panics();
        Ok(match T::parse(&convert::settings(&settings)?, &text) {
            Ok(action) => Ok(to_json(&action)?),
            Err(feedback) => Err(feedback),
        })
    }
}

pub struct AsReward<T>(PhantomData<T>);

impl<T: Reward> Role for AsReward<T> {
    type Settings = T::Settings;
    const NAME: &str = "reward";
    const FLAG: Option<(&str, bool)> = Some(("score_checks_task", T::SCORE_CHECKS_TASK));

    fn validate(settings: &str, task: Option<&str>) -> Result<()> {
        let settings = convert::settings(settings)?;
        match task {
            None => T::check_settings(&settings),
            Some(task) => T::check_task(&settings, &convert::task(task)?),
        }
    }
}

impl<T: Reward> reward_role::Guest for AsReward<T> {
    fn range(settings: String) -> Answer<(f64, f64)> {
        report_panics();
        Ok(T::range(&convert::settings(&settings)?))
    }

    fn score(rollout: reward_role::Rollout) -> Answer<reward_role::Grade> {
        report_panics();
        let settings = convert::settings(&rollout.context.settings)?;
        let rollout = Rollout {
            context: convert::context(&rollout.context)?,
            turns: rollout
                .turns
                .into_iter()
                .map(|(turn, reply)| (turn.into(), reply.into()))
                .collect(),
            state: convert::from_host(&rollout.state),
        };
        let grade = T::score(&settings, &rollout)?;
        let metrics =
            grade.metrics.into_iter().map(|(name, measure)| (name, measure.into())).collect();
        Ok(reward_role::Grade { value: grade.value, metrics, detail: grade.detail.to_string() })
    }
}
