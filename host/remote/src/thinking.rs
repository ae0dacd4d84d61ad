//! Turns a hosted model's thinking on or off. Each kind of server has its own field for that.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde_json::{Map, Value, json};

use crate::api_error::ApiError;
use crate::models::Backend;

const KWARGS: &str = "chat_template_kwargs";
const EFFORT: &str = "reasoning_effort";
/// The efforts to try in turn, for thinking off and on. Some models must think, and others cannot.
const EFFORTS: [&[&str]; 2] = [&["none", "minimal", "low"], &["medium"]];
/// A run file's `body` with one of these has chosen an effort itself.
const EFFORT_FIELDS: [&str; 3] = [EFFORT, "reasoning", "thinking"];
/// How an error names the effort.
const EFFORT_WORDS: [&str; 5] = [EFFORT, "reasoningeffort", "reasoning", "thinking", "think"];

/// The forms of the switch that a server has rejected. Later requests leave them out.
#[derive(Default)]
pub(crate) struct ThinkingSwitch {
    rejects_kwargs: AtomicBool,
    /// How many of each list in `EFFORTS`.
    rejected_efforts: [AtomicUsize; 2],
}

impl ThinkingSwitch {
    /// An unknown server is sent both fields: Ollama and OpenAI read only the effort, and a proxy
    /// may hide a vLLM.
    pub fn apply(&self, thinking: bool, backend: Backend, body: &mut Map<String, Value>) {
        if backend != Backend::DeepSeek && !self.rejects_kwargs.load(Relaxed) {
            let kwargs = body.entry(KWARGS).or_insert(json!({})).as_object_mut();
            kwargs.map(|kwargs| kwargs.insert("enable_thinking".into(), thinking.into()));
        }
        if EFFORT_FIELDS.iter().any(|field| body.contains_key(*field)) {
            return;
        }
        let list = usize::from(thinking);
        match (backend, EFFORTS[list].get(self.rejected_efforts[list].load(Relaxed))) {
            (Backend::DeepSeek, _) => {
                let kind = if thinking { "enabled" } else { "disabled" };
                body.insert("thinking".into(), json!({"type": kind}));
            }
            (Backend::Other, Some(&effort)) => drop(body.insert(EFFORT.into(), effort.into())),
            _ => {}
        }
    }

    /// Records the form in `sent` that the error rejects, if any.
    pub fn learn(&self, api_error: &ApiError, sent: &Value) {
        if sent.get(KWARGS).is_some() && api_error.mentions(KWARGS) {
            return self.rejects_kwargs.store(true, Relaxed);
        }
        if !EFFORT_WORDS.iter().any(|word| api_error.mentions(word)) {
            return;
        }
        for (efforts, rejected) in EFFORTS.iter().zip(&self.rejected_efforts) {
            let Some(at) = efforts.iter().position(|&it| sent[EFFORT] == it) else { continue };
            let must_think = ["none", "mandatory"].iter().any(|word| api_error.mentions(word));
            if rejected.fetch_max(at + 1, Relaxed) == 0 && sent[EFFORT] == "none" && must_think {
                tracing::warn!(
                    "a server's model cannot turn its thinking off, so it is asked for the least effort"
                );
            }
        }
    }
}
