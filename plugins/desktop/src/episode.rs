//! The screenshot-action loop, and the final reward.

#[cfg(test)]
mod tests;

use roundpen_row::Row;
use roundpen_sdk::{Context, Grade, Reply, Result, Transition, Turn, Value, json, log};
use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::desktop::{Desktop, Score};
use crate::live::{Live, Server};
use crate::parse;
use crate::prompt::{self, PastStep};
use crate::settings::{DEFAULT_STEPS, Settings};
use crate::simulated::{Form, Window};
use crate::task::{Screen, Task};

pub struct Episode {
    settings: Settings,
    goal: String,
    desktop: Box<dyn Desktop>,
    max_steps: u32,
    max_new_tokens: u64,
    taken: Vec<PastStep>,
    /// How many screens in a row have looked the same.
    unchanged: u32,
    is_truncated: bool,
    end: End,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum End {
    Done,
    Unparsed,
    Stuck,
    MaxSteps,
    /// The host ended it.
    Stopped,
}

/// The final state.
#[derive(Deserialize, Serialize)]
pub struct Outcome {
    score: Score,
    end: End,
    steps: usize,
    truncated: bool,
}

impl Episode {
    pub fn start(settings: Settings, context: &Context<Row>) -> Result<(Self, Turn)> {
        let mut task = Task::read(&context.task)?;
        if matches!(task.screen, Screen::OnServer) {
            task = Server::granted(&settings, context)?.task(&task.id)?;
            task.check_evaluator(&settings)?;
        }
        let desktop: Box<dyn Desktop> = match task.screen {
            Screen::Mock => Box::new(Form::new(&task.id)),
            Screen::Window(variant) => Box::new(Window::new(&settings, variant)),
            Screen::Live(plan) => Box::new(Live::start(&settings, context, *plan)?),
            Screen::OnServer => unreachable!("a server's task has its instruction"),
        };
        let max_steps = task.max_steps.into_iter().chain(settings.max_steps).min();
        let episode = Self {
            settings,
            goal: task.instruction,
            desktop,
            max_steps: max_steps.unwrap_or(DEFAULT_STEPS),
            max_new_tokens: context.max_new_tokens,
            taken: Vec::new(),
            unchanged: 1,
            is_truncated: false,
            end: End::Stopped,
        };
        let turn = episode.turn();
        Ok((episode, turn))
    }

    fn turn(&self) -> Turn {
        let png = self.desktop.screenshot();
        prompt::turn(&self.settings, &self.goal, &png, &self.taken, self.max_steps)
    }

    pub fn answer(&mut self, reply: &Reply) -> Result<Transition> {
        self.note_truncation(reply);
        Ok(match self.act(reply)? {
            Some(end) => {
                self.end = end;
                Transition::done()
            }
            None => Transition::next(self.turn()),
        })
    }

    fn act(&mut self, reply: &Reply) -> Result<Option<End>> {
        let action = match reply.action.clone().and_then(|action| read_action(&action)) {
            Ok(Action::Done) => return Ok(Some(End::Done)),
            Ok(action) => action,
            Err(why) => {
                let start: String = reply.text().chars().take(200).collect();
                log::warn(format!("a reply ends its episode unparsed ({why}): {start:?}"));
                return Ok(Some(End::Unparsed));
            }
        };
        if self.desktop.act(&action)? {
            self.unchanged = 1;
        } else if action != Action::Wait {
            self.unchanged += 1;
        }
        self.taken.push(PastStep { action, reply: reply.answer() });
        Ok(if self.taken.len() >= self.max_steps as usize {
            Some(End::MaxSteps)
        } else {
            (self.unchanged == self.settings.stuck_threshold).then_some(End::Stuck)
        })
    }

    fn note_truncation(&mut self, reply: &Reply) {
        let at_limit = reply.tokens > 0 && u64::from(reply.tokens) + 1 >= self.max_new_tokens;
        if (reply.cut_off || at_limit) && !std::mem::replace(&mut self.is_truncated, true) {
            let is_free = !self.settings.constrained_decoding;
            log::warn(format!(
                "a reply of {} tokens may be truncated; raise `sampling.max_new_tokens` from {}{}",
                reply.tokens,
                self.max_new_tokens,
                if is_free { ", or set `constrained_decoding`" } else { "" }
            ));
        }
    }

    pub fn finish(mut self) -> Result<Outcome> {
        let mut score = self.desktop.score(self.end == End::Done)?;
        // A check may come true by itself, as when a program is slow to start.
        if self.taken.is_empty() {
            score.value = 0.0;
            score.milestones.iter_mut().for_each(|milestone| milestone.passed = false);
        }
        Ok(Outcome { score, end: self.end, steps: self.taken.len(), truncated: self.is_truncated })
    }
}

/// A parser of the user's own may give either syntax.
fn read_action(action: &Value) -> std::result::Result<Action, String> {
    action.as_str().map_or_else(|| parse::json::action(action), parse::parse)
}

impl Outcome {
    pub fn grade(&self) -> Grade {
        let Score { value, milestones } = &self.score;
        let total = milestones.len() as f64;
        let passed = milestones.iter().filter(|it| it.passed).count() as f64;
        let share = passed / total.max(1.0);
        let mut grade = Grade::new(value.max(share))
            .with_metric("correct", *value >= 1.0)
            .with_metric("binary_score", *value)
            .with_metric("steps", self.steps as f64)
            .with_metric("said_done", self.end == End::Done)
            .with_metric("unparsed", self.end == End::Unparsed)
            .with_metric("stuck", self.end == End::Stuck)
            .with_metric("truncated", self.truncated);
        if !milestones.is_empty() {
            grade = grade
                .with_metric("milestone_score", share)
                .with_metric("milestones_passed", passed)
                .with_metric("milestones_total", total);
        }
        grade.with_detail(json!({"end": self.end, "milestones": milestones}))
    }
}
