//! One client's place at an environment.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_core::Turn;
use roundpen_rollout::{Env, Session, SessionState, Verdict};
use serde_json::json;

use super::wire::{Action, EpisodeState, Reset, StepResult};
use crate::Service;
use crate::metrics::Counted;

const MAX_EPISODE_ID: usize = 255;

pub(super) struct Table {
    pub service: Arc<Service>,
    env: Arc<Env>,
    open: Option<(Session, Counted)>,
    pub state: EpisodeState,
}

impl Table {
    pub fn new(service: Arc<Service>, env: Arc<Env>) -> Self {
        Self { service, env, open: None, state: EpisodeState::default() }
    }

    pub fn is_playing(&self) -> bool {
        self.open.is_some()
    }

    /// Ends any episode that is open, and begins another. If it is refused, the open one goes on.
    pub async fn reset(&mut self, mut reset: Reset, default_seed: u64) -> Result<StepResult> {
        let episode_id = reset.episode_id.take();
        ensure!(
            episode_id.as_ref().is_none_or(|id| id.chars().count() <= MAX_EPISODE_ID),
            "`episode_id` has over {MAX_EPISODE_ID} characters"
        );
        let opening = reset.opening(default_seed);
        if self.is_playing() {
            opening.check(&self.env)?;
        }
        // The old instance goes first, since a full server has no room for both.
        (self.open, self.state) = Default::default();
        let (seed, counted) = (opening.seed, Counted::new(&self.service.metrics.episodes));
        let (session, progress) =
            Session::start(&self.env, &self.service.sampling, opening).await?;
        self.state = EpisodeState {
            episode_id: episode_id.or_else(|| Some(format!("{:032x}", fastrand::u128(..)))),
            task_id: Some(session.task_id.clone()),
            seed: Some(seed),
            ..EpisodeState::default()
        };
        self.open = Some((session, counted));
        Ok(self.result(progress))
    }

    pub async fn step(&mut self, action: Action) -> Result<StepResult> {
        let (session, _) = self.open.as_mut().context("no episode is open; send a reset first")?;
        let progress = session.step(action.into()).await?;
        self.state.step_count += 1;
        Ok(self.result(progress))
    }

    /// The whole reward comes with the last step, since a failure may still take back what was
    /// paid on the way. So the sum of the steps and the last step are both right.
    fn result(&mut self, progress: SessionState) -> StepResult {
        let EpisodeState { task_id, seed, step_count, .. } = &self.state;
        let (turn, reward, metadata) = match progress {
            SessionState::Turn(turn) if *step_count > 0 => (turn, Some(0.0), None),
            SessionState::Turn(turn) => {
                (turn, None, Some(json!({"task_id": task_id, "seed": seed})))
            }
            SessionState::Done(episode) => {
                let verdict = Verdict::of(&episode);
                self.service.metrics.verdict(&verdict);
                let Verdict { outcome, reward, fuel, mut metrics, mut detail } = verdict;
                // Without a reward, there is only the cause.
                if !self.service.shows_detail && reward.is_some() {
                    metrics.retain(|_, value| value.is_number());
                    detail = json!({});
                }
                let metadata = json!({
                    "task_id": task_id, "seed": seed, "outcome": outcome.name(), "end": episode.end,
                    "step_rewards": episode.step_rewards, "fuel": fuel, "metrics": metrics, "detail": detail,
                });
                (self.open, self.state.done) = (None, true);
                (
                    Turn { messages: episode.last_messages, ..Turn::default() },
                    reward,
                    Some(metadata),
                )
            }
        };
        StepResult { turn, reward, done: self.state.done, metadata }
    }
}
