//! The `llm` import: the calls that one instance makes of granted models.

mod cache;
mod model;

use roundpen_core::{Completion, Finish, Message, ModelAnswer, ModelCall, seed};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::backends::replay_call;
use crate::bindings::{llm, types};
use crate::convert::{self, from_guest};
use crate::imports::{ImportResult, PluginState};
use crate::meter::FUEL_PER_BYTE;
use crate::{Failure, Fault};
pub use model::{Model, ModelSampling, Models};

pub(crate) struct PendingCall {
    model: String,
    request: Value,
    /// Absent in a replay.
    running: Option<AbortOnDrop>,
}

/// Cancels a call that nobody will wait for.
struct AbortOnDrop(JoinHandle<Result<ModelAnswer, String>>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A request as the trace stores it. It is also the cache key.
fn as_json(messages: &[Message], sampling: &ModelSampling) -> Value {
    json!({"messages": messages, "sampling": sampling})
}

fn for_guest(answer: &ModelAnswer) -> Result<types::Message, types::Fault> {
    match answer {
        ModelAnswer::Refusal(why) => Err(types::Fault::Rejected(why.clone())),
        ModelAnswer::Reply { text, reasoning, starts_thinking, finish, tokens, .. } => {
            let mut reply =
                Completion { starts_thinking: *starts_thinking, ..Completion::written(text) };
            if finish == Finish::Length.name() {
                reply.finish = Finish::Length;
            }
            let extra = &mut reply.message.extra;
            extra.extend([("finish".into(), json!(finish)), ("tokens".into(), json!(tokens))]);
            extra.extend(reasoning.as_ref().map(|it| ("reasoning_content".into(), json!(it))));
            Ok(convert::completion_for_guest(&reply))
        }
    }
}

impl llm::Host for PluginState {
    async fn start(&mut self, incoming: llm::Request) -> ImportResult<u32> {
        let (calls, name) = (&self.own.calls, incoming.model);
        let (access, number) = (calls.access.clone(), calls.started.len() as u32);
        let granted = access.grants.models.get(&name);
        if granted.is_none() && !access.wanted_models.contains(&name) {
            let why = format!("no model `{name}` is granted; add it to `grants.models`");
            return Ok(Err(types::Fault::Settings(why)));
        }
        if number >= self.limits.llm_calls {
            return Ok(Err(types::Fault::Limit(format!(
                "llm_calls: it has used up its {number} calls of models; if it needs more, raise `limits.llm_calls`"
            ))));
        }
        let messages: Vec<_> =
            incoming.messages.into_iter().map(convert::message).collect::<Result<_, _>>()?;
        let sampling: ModelSampling = from_guest("a call's `sampling`", &incoming.sampling)?;
        sampling
            .check()
            .map_err(|why| Failure::Crashed(format!("in a call's `sampling`, {why}")))?;
        let request = as_json(&messages, &sampling);
        // The host holds it until the episode is written.
        let bytes = request.to_string().len();
        self.output.count(bytes)?;
        self.fuel.charge(bytes as u64 * FUEL_PER_BYTE);

        let calls = &mut self.own.calls;
        let mut running = None;
        if calls.recorded.is_none() {
            let model = access.backends.models.find(granted).ok_or_else(|| {
                Failure::Host(format!("it calls the model `{name}`, and none is given; name a server with --llm {name}.url=URL, or as the `url` of `llm.{name}`, and grant it"))
            })?;
            let seed = seed::derive(calls.seed, &calls.by, &[number.into()]);
            running =
                Some(AbortOnDrop(tokio::spawn(model.clone().answer(messages, sampling, seed))));
        }
        calls.started.push(Some(PendingCall { model: name, request, running }));
        Ok(Ok(number))
    }

    /// An outage ends the plugin's call here, so that no plugin can turn it into a reward.
    async fn wait(&mut self, number: u32) -> ImportResult<types::Message> {
        let own = &mut self.own;
        let Some(mut started) = own.calls.started.get_mut(number as usize).and_then(Option::take)
        else {
            wasmtime::bail!("it waited for call {number}, which is not under way");
        };
        let answer = match &mut started.running {
            None => {
                let mut recorded = own.calls.recorded.iter().flat_map(|calls| &calls.models);
                let call = recorded.find(|it| it.by == own.calls.by && it.number == number);
                replay_call(
                    number,
                    (&started.model, &started.request),
                    call.map(|it| ((it.model.as_str(), &it.request), &it.answer)),
                )?
            }
            Some(AbortOnDrop(task)) => {
                let response = own.stopwatch.pause(own.core.release_during(task)).await;
                response.map_err(Failure::host)?.map_err(|why| {
                    Failure::from(Fault::Unavailable(format!(
                        "the model `{}`: {why}",
                        started.model
                    )))
                })?
            }
        };
        let (message, by) = (for_guest(&answer), own.calls.by.clone());
        let PendingCall { model, request, .. } = started;
        own.calls.finished.models.push(ModelCall { by, number, model, request, answer });
        Ok(message)
    }
}
