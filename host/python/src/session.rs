//! One episode, stepped from Python.

use std::sync::Arc;

use anyhow::Result;
use pyo3::prelude::*;
use roundpen_core::{Completion, Finish, PolicyError, Turn};
use roundpen_rollout::{ResetOptions, SessionState, Verdict, observation};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::host::{ForkSafe, Process, TaskHandle};
use crate::plugins::Loaded;

#[derive(Deserialize)]
struct ResetRequest {
    task: Box<RawValue>,
    split: String,
    seed: u64,
    group_seed: u64,
    step: u64,
}

/// What the policy does with a turn.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
enum Action {
    Reply { text: String, cut_off: bool, starts_thinking: bool, tokens: usize },
    Stop,
    ContextFull { tokens: usize, limit: usize },
}

struct EpisodeRunner {
    loaded: Arc<Loaded>,
    reset_options: String,
    started: Option<roundpen_rollout::Session>,
}

impl EpisodeRunner {
    /// Starts the episode if need be, and applies actions until it is done. Returns each new state.
    async fn advance(&mut self, actions: Vec<Action>) -> Result<Vec<Value>> {
        let mut states = Vec::new();
        let session = match &mut self.started {
            Some(session) => session,
            None => {
                let ResetRequest { task, split, seed, group_seed, step } =
                    serde_json::from_str(&self.reset_options)?;
                let (task, split) = (Some(task.get().into()), Some(split));
                let group_seed = Some(group_seed);
                let reset_options =
                    ResetOptions { task, split, seed, group_seed, step, ..ResetOptions::default() };
                let (env, sampling) = self.loaded.env()?;
                let (session, progress) =
                    roundpen_rollout::Session::start(env, sampling, reset_options).await?;
                states.push(progress);
                self.started.insert(session)
            }
        };
        for next in actions {
            if matches!(states.last(), Some(SessionState::Done(_))) {
                break;
            }
            states.push(match next {
                Action::Reply { text, cut_off, starts_thinking, tokens } => {
                    let finish = if cut_off { Finish::Length } else { Finish::Stop };
                    let reply =
                        Completion { finish, starts_thinking, ..Completion::written(&text) };
                    session.step(Completion { token_count: tokens, ..reply }).await?
                }
                Action::Stop => SessionState::Done(session.stop(PolicyError::Stopped).await?),
                Action::ContextFull { tokens, limit } => SessionState::Done(
                    session.stop(PolicyError::ContextFull { tokens, limit }).await?,
                ),
            });
        }
        Ok(states.into_iter().map(state).collect())
    }
}

fn state(progress: SessionState) -> Value {
    match progress {
        SessionState::Turn(turn) => json!({"observation": observation(&turn), "verdict": null}),
        SessionState::Done(mut episode) => {
            let messages = std::mem::take(&mut episode.last_messages);
            let last = Turn { messages, ..Turn::default() };
            json!({"observation": observation(&last), "verdict": Verdict::of(&episode)})
        }
    }
}

/// Dropping it frees the episode's instances and leases.
#[pyclass(frozen, module = "roundpen._native")]
pub struct Session(ForkSafe<Arc<Mutex<EpisodeRunner>>>);

impl Session {
    pub fn new(process: &'static Process, loaded: Arc<Loaded>, reset_options: String) -> Self {
        let runner = EpisodeRunner { loaded, reset_options, started: None };
        Self(process.fork_safe(Arc::new(Mutex::new(runner))))
    }
}

#[pymethods]
impl Session {
    fn advance(&self, token: Py<PyAny>, actions: String) -> TaskHandle {
        let runner = self.0.clone();
        self.0.process.spawn(token, async move {
            let states = runner.lock().await.advance(serde_json::from_str(&actions)?).await?;
            Ok(serde_json::to_string(&states)?)
        })
    }
}
