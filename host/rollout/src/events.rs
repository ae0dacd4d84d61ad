//! The data of the events that observers get. That of `after-episode` is a trace.

use std::path::Path;

use roundpen_core::{Context, Episode};
use serde_json::{Map, Value, json};

/// `model-loaded`. `processor` has the settings by which a vision model is shown images.
pub fn model_loaded(
    model: &str,
    device: &str,
    adapter: Option<&Path>,
    processor: Option<Value>,
) -> Value {
    let adapter = adapter.map(|path| path.display().to_string());
    json!({"model": model, "device": device, "adapter": adapter, "processor": processor})
}

/// `before-episode`, for the episode at this place: its group, and its number in that.
pub fn before_episode(env: &str, context: &Context, (group, sample): (usize, usize)) -> Value {
    let Context { step, split, task, .. } = context;
    json!({"env": env, "step": step, "split": split, "task_id": task.id, "task": task.row, "group": group, "sample": sample})
}

/// One of the `episodes` of `after-step`.
pub fn episode_summary(env: &str, episode: &Episode, (group, sample): (usize, usize)) -> Value {
    json!({
        "env": env, "task_id": episode.context.task.id, "group": group, "sample": sample,
        "outcome": episode.outcome.name(), "reward": episode.reward, "advantage": episode.advantage,
    })
}

/// `after-step`.
pub fn after_step(
    step: u64,
    episodes: impl Iterator<Item = Value>,
    metrics: &Map<String, Value>,
) -> Value {
    json!({"step": step, "metrics": metrics, "episodes": episodes.collect::<Vec<_>>()})
}
