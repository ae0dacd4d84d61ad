//! A plugin in every role that does as it is told.
//!
//! A reply of the form `<role> <trick>` makes that role play the trick, where the role is `parse`,
//! `step`, `close` or `score`. A task's `validate`, `reset` and `score` do the same. Its `turns`
//! are what the policy is shown.

mod outside;
mod tricks;

use roundpen_sdk::{
    Context, Environment, Fault, Grade, Message, Parser, Part, Reply, Result, Reward, Rollout,
    Transition, Turn, Value, files, json,
};
use serde::Deserialize;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Settings {
    /// Grading plays this trick if the episode's seed is a multiple of three.
    every_third: Option<String>,
    /// This reward plays this trick on every reply.
    always: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    turns: Vec<Value>,
    step_reward: Option<f64>,
    validate: Option<String>,
    reset: Option<String>,
    score: Option<String>,
}

struct Puppet {
    task: Task,
    replies: Vec<Reply>,
}

fn obey(role: &str, text: &str) -> Result<Value> {
    play(text.strip_prefix(role).and_then(|rest| rest.strip_prefix(' ')))
}

fn play(trick: Option<&str>) -> Result<Value> {
    trick.map_or(Ok(Value::Null), tricks::play)
}

/// Its content is a text, or parts that each have a `text` or the `path` of an image in `notes`.
fn message(written: &Value) -> Message {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let part = |part: &Value| match part["path"].as_str() {
        Some(path) => {
            let bytes = files::read("notes", path).expect("an image");
            Part::Image { media_type: "image/png".into(), bytes }
        }
        None => Part::Text(text(&part["text"])),
    };
    let mut message = Message::new(text(&written["role"]), text(&written["content"]));
    if let Some(parts) = written["content"].as_array() {
        message.content = parts.iter().map(part).collect();
    }
    message
}

impl Puppet {
    fn turn(&self) -> Option<Turn> {
        let written = self.task.turns.get(self.replies.len())?;
        let mut turn = Turn::new(written["messages"].as_array()?.iter().map(message));
        turn.restart = written["restart"] == true;
        turn.tools = written["tools"].as_array().cloned().unwrap_or_default();
        turn.max_new_tokens = written["max_new_tokens"].as_u64();
        turn.thinking = written["thinking"].as_bool();
        turn.grammar = Deserialize::deserialize(&written["grammar"]).ok();
        Some(turn)
    }
}

impl Environment for Puppet {
    type Settings = Settings;
    type Task = Task;

    fn reset(_: Settings, context: Context<Task>) -> Result<(Self, Turn)> {
        play(context.task.reset.as_deref())?;
        let puppet = Self { task: context.task, replies: Vec::new() };
        let turn = puppet.turn().unwrap_or_else(|| Turn::user("Go."));
        Ok((puppet, turn))
    }

    fn step(&mut self, reply: Reply) -> Result<Transition> {
        let found = obey("step", &reply.text())?;
        self.replies.push(reply);
        let mut transition = self.turn().map_or_else(Transition::done, Transition::next);
        transition.reward = if found == "nan" { Some(f64::NAN) } else { self.task.step_reward };
        Ok(transition)
    }

    fn close(self, reason: &str) -> Result<Value> {
        for reply in &self.replies {
            obey("close", &reply.text())?;
        }
        let actions: Vec<_> = self
            .replies
            .into_iter()
            .map(|reply| reply.action.unwrap_or_else(Value::from))
            .collect();
        Ok(json!({"reason": reason, "actions": actions}))
    }
}

impl Parser for Puppet {
    type Settings = Settings;
    type Action = Value;

    fn parse(_: &Settings, text: &str) -> std::result::Result<Value, String> {
        obey("parse", text).map_err(|fault| fault.to_string())?;
        if text.is_empty() {
            Err("say something".into())
        } else {
            Ok(json!({"words": text.split(' ').count()}))
        }
    }
}

impl Reward for Puppet {
    type Settings = Settings;
    type Task = Task;

    fn check_task(_: &Settings, task: &Task) -> Result<()> {
        play(task.validate.as_deref()).map(drop)
    }

    fn range(_: &Settings) -> (f64, f64) {
        (-1.0, 2.0)
    }

    /// An honest reply earns 0, 0.5 or 1 by its bytes, so that a random model gets varied rewards.
    fn score(settings: &Settings, rollout: &Rollout<Task>) -> Result<Grade> {
        let reply = rollout.last_reply();
        play(settings.always.as_deref())?;
        play(settings.every_third.as_deref().filter(|_| rollout.context.seed.is_multiple_of(3)))?;
        play(rollout.task().score.as_deref())?;
        let found = obey("score", &reply)?;
        let value = match found.as_str() {
            Some("nan") => f64::NAN,
            Some("too-much") => 3.0,
            _ => f64::from(reply.bytes().fold(0, u8::wrapping_add) % 3) / 2.0,
        };
        Ok(Grade::new(value)
            .with_metric("correct", true)
            .with_detail(json!({"found": found, "state": rollout.state})))
    }
}

roundpen_sdk::export!(environment: Puppet, parser: Puppet, reward: Puppet);

fn refuse(kind: fn(String) -> Fault) -> Result<Value> {
    Err(kind("as told".into()))
}
