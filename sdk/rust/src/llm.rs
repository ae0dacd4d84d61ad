//! Models that the run file grants, by name. A native test has none, and gets a fault.

use serde::Serialize;
use serde_json::json;

use crate::bindings::{in_sandbox, llm};
use crate::{Message, Result};

/// Sampling parameters. The default leaves them all to the run file.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sampling {
    /// The token budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_new_tokens: Option<u64>,
    /// 0 takes the likeliest token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The chat template's thinking switch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// The reply ends at any of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
}

/// A call that is under way.
#[must_use]
pub struct Call(u32);

impl Call {
    /// The model's reply.
    pub fn wait(self) -> Result<Message> {
        Ok(llm::wait(self.0)?.into())
    }
}

/// Starts a call. Several run concurrently until they are waited for.
pub fn start(
    model: &str,
    messages: impl IntoIterator<Item = Message>,
    sampling: &Sampling,
) -> Result<Call> {
    in_sandbox("a model")?;
    let messages = messages.into_iter().map(Into::into).collect();
    let sampling = json!(sampling).to_string();
    Ok(Call(llm::start(&llm::Request { model: model.into(), messages, sampling })?))
}

/// A model's answer to one user message, without its thinking.
pub fn ask(model: &str, text: &str) -> Result<String> {
    Ok(start(model, [Message::user(text)], &Sampling::default())?.wait()?.answer())
}
