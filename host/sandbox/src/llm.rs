//! The `llm` import: the calls that one instance makes of granted models.

mod cache;
mod model;

use std::collections::BTreeMap;
use std::sync::Arc;

use roundpen_core::{Message, ModelAnswer, ModelCall, Part, seed};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;

use crate::bindings::{llm, types};
use crate::convert::{self, from_guest};
use crate::imports::PluginState;
use crate::meter::FUEL_PER_BYTE;
use crate::{Failure, Fault};
pub use model::{Model, ModelSampling, Models};

type Answer<T> = wasmtime::Result<Result<T, types::Fault>>;

/// The models that one plugin may call.
#[derive(Default)]
pub(crate) struct Access {
    pub models: Arc<Models>,
    /// From the plugin's name for each to the run file's.
    pub granted: BTreeMap<String, String>,
    /// Those of its manifest. Without a grant, they are the default model.
    pub wanted: Vec<String>,
}

/// What an instance has asked.
pub(crate) struct Calls {
    access: Arc<Access>,
    seed: u64,
    started: Vec<Option<Started>>,
    /// Stands in the trace for whoever asks.
    pub by: String,
    pub answered: Vec<ModelCall>,
    /// If set, no model is asked.
    pub earlier: Option<Arc<[ModelCall]>>,
}

struct Started {
    model: String,
    request: Value,
    /// Absent in a replay.
    running: Option<Running>,
}

/// A call that nobody will wait for is given up.
struct Running(JoinHandle<Result<ModelAnswer, String>>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Calls {
    pub fn new(access: Arc<Access>, seed: u64) -> Self {
        let (started, answered) = (Vec::new(), Vec::new());
        Self { access, seed, started, by: String::new(), answered, earlier: None }
    }

    /// Forgets all calls, and so gives the whole budget again.
    pub fn renew(&mut self) {
        *self = Self::new(self.access.clone(), seed::derive(self.seed, "renewed", &[]));
    }

    fn recall(&self, number: u32, Started { model, request, .. }: &Started) -> Result<ModelAnswer, Failure> {
        let mut earlier = self.earlier.iter().flat_map(|calls| calls.iter());
        let what = match earlier.find(|call| call.by == self.by && call.number == number) {
            Some(call) if call.model == *model && call.request == *request => {
                return Ok(call.answer.clone());
            }
            Some(call) if call.model == *model => {
                roundpen_core::difference("the request", &call.request, request).unwrap_or_default()
            }
            Some(call) => format!("it went to `{}`", call.model),
            None => "it was not made".into(),
        };
        Err(Fault::Unavailable(format!("call {number}, of the model `{model}`, is not as in the run: {what}")).into())
    }
}

/// What the trace keeps of a request, and what the cache goes by. A picture stands as its digest.
fn as_json(messages: &[Message], sampling: &ModelSampling) -> Value {
    let mut request = json!({"messages": messages, "sampling": sampling});
    let parts = messages.iter().flat_map(|message| &message.content);
    let digests: Vec<String> = parts
        .filter_map(|part| match part {
            Part::Image { bytes, .. } => Some(Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()),
            _ => None,
        })
        .collect();
    if !digests.is_empty() {
        request["images"] = digests.into();
    }
    request
}

fn for_guest(answer: &ModelAnswer) -> Result<types::Message, types::Fault> {
    match answer {
        ModelAnswer::Refusal(why) => Err(types::Fault::Rejected(why.clone())),
        ModelAnswer::Reply { text, reasoning, finish, tokens, .. } => {
            let mut extra = json!({"finish": finish, "tokens": tokens});
            if let Some(reasoning) = reasoning {
                extra["reasoning_content"] = reasoning.as_str().into();
            }
            let content = vec![types::Part::Text(text.clone())];
            Ok(types::Message { role: "assistant".into(), content, extra: extra.to_string() })
        }
    }
}

impl llm::Host for PluginState {
    async fn start(&mut self, asked: llm::Request) -> Answer<u32> {
        let (calls, name) = (&self.own.calls, asked.model);
        let (access, number) = (calls.access.clone(), calls.started.len() as u32);
        let granted = access.granted.get(&name);
        if granted.is_none() && !access.wanted.contains(&name) {
            let why = format!("no model `{name}` is granted; add it to `grants.models`");
            return Ok(Err(types::Fault::Settings(why)));
        }
        if number >= self.limits.llm_calls {
            return Ok(Err(types::Fault::Limit(format!(
                "llm_calls: it has used up its {number} calls of models; if it needs more, raise `limits.llm_calls`"
            ))));
        }
        let messages: Vec<_> =
            asked.messages.into_iter().map(convert::message).collect::<Result<_, _>>()?;
        let sampling: ModelSampling = from_guest("a call's `sampling`", &asked.sampling)?;
        sampling.check().map_err(|why| Failure::Broke(format!("in a call's `sampling`, {why}")))?;
        let request = as_json(&messages, &sampling);
        // The host holds it until the episode is written.
        let bytes = request.to_string().len();
        self.output.count(bytes)?;
        self.fuel.charge(bytes as u64 * FUEL_PER_BYTE);

        let calls = &mut self.own.calls;
        let mut running = None;
        if calls.earlier.is_none() {
            let model = access.models.find(granted).ok_or_else(|| {
                Failure::Host(format!("it calls the model `{name}`, and none is given; name a server with --llm {name}.url=URL"))
            })?;
            let seed = seed::derive(calls.seed, &calls.by, &[number.into()]);
            running = Some(Running(tokio::spawn(model.clone().answer(messages, sampling, seed))));
        }
        calls.started.push(Some(Started { model: name, request, running }));
        Ok(Ok(number))
    }

    /// An outage ends the plugin's call here, so that no plugin can turn it into a reward.
    async fn wait(&mut self, number: u32) -> Answer<types::Message> {
        let own = &mut self.own;
        let Some(mut started) = own.calls.started.get_mut(number as usize).and_then(Option::take) else {
            wasmtime::bail!("it waited for call {number}, which is not under way");
        };
        let answer = match &mut started.running {
            None => own.calls.recall(number, &started)?,
            Some(Running(task)) => {
                let answered = own.stopwatch.pause(own.seat.vacate(task)).await;
                answered.map_err(Failure::ours)?.map_err(|why| {
                    Failure::from(Fault::Unavailable(format!("the model `{}`: {why}", started.model)))
                })?
            }
        };
        let (message, by) = (for_guest(&answer), own.calls.by.clone());
        let Started { model, request, .. } = started;
        own.calls.answered.push(ModelCall { by, number, model, request, answer });
        Ok(message)
    }
}
