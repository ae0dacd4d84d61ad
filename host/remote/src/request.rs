//! The body of a request for a reply.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roundpen_core::{Grammar, PolicyError, Request, Sampling};
use serde_json::{Map, Value, json};

use crate::api_error::ApiError;
use crate::models::{Backend, ServedModel};
use crate::thinking::ThinkingSwitch;
use crate::{ServerConfig, conversation};

/// OpenAI takes no more. The reply is cut at the others when it arrives.
const MAX_STOPS: usize = 4;
const CONTROL_TEXT: &str = "Say OK.";

/// Fields that some servers refuse, and that a request can do without.
const OPTIONAL: [&str; 5] = ["max_tokens", "stop", "seed", "top_p", "temperature"];

/// The fields that a server has rejected. Later requests leave them out.
#[derive(Default)]
pub(crate) struct RejectedFields {
    optional: [AtomicBool; OPTIONAL.len()],
    thinking: ThinkingSwitch,
}

impl RejectedFields {
    /// Records a field of `sent` that the error rejects, if a request can do without it.
    pub fn learn(&self, api_error: &ApiError, sent: &Value) {
        let rejects = |field: &&str| match *field {
            "max_tokens" => api_error.mentions("max_completion_tokens"),
            field => api_error.mentions(field) && can_omit(field, &sent[field]),
        };
        let found = OPTIONAL.iter().position(|it| sent.get(it).is_some() && rejects(it));
        let Some(index) = found else { return self.thinking.learn(api_error, sent) };
        if !self.optional[index].swap(true, Relaxed) && OPTIONAL[index] == "seed" {
            tracing::warn!("a server takes no `seed`, so its replies will not repeat");
        }
    }

    fn apply(&self, body: &mut Map<String, Value>) {
        for (field, _) in
            OPTIONAL.iter().zip(&self.optional).filter(|(_, refused)| refused.load(Relaxed))
        {
            if body.get(*field).is_some_and(|value| can_omit(field, value))
                && let Some(value) = body.shift_remove(*field)
                && *field == "max_tokens"
            {
                body.insert("max_completion_tokens".into(), value);
            }
        }
    }
}

/// A sampling setting is left out only at its neutral value, so results never change silently.
fn can_omit(field: &str, value: &Value) -> bool {
    !matches!(field, "top_p" | "temperature") || *value == 1.0
}

/// A request body without `max_tokens`, which shrinks if the context is too small.
pub(crate) struct RequestBody {
    pub route: &'static str,
    fields: Map<String, Value>,
    thinking: Option<bool>,
    backend: Backend,
}

impl RequestBody {
    /// `sampling` holds the turn's overrides already.
    pub fn new(
        request: &Request<'_>,
        sampling: &Sampling,
        served: &ServedModel,
        config: &ServerConfig,
    ) -> Result<Self, PolicyError> {
        let mut fields = Map::new();
        let mut set = |field: &str, value: Value| drop(fields.insert(field.into(), value));
        if let Some(model) = &served.model {
            set("model", json!(model));
        }
        if sampling.plain {
            set("prompt", conversation::prompt(request)?.into());
        } else {
            set("messages", conversation::messages(request)?.into());
            let tools = conversation::tools(request);
            if !tools.is_empty() {
                set("tools", tools.into());
            }
        }
        set("temperature", json!(sampling.temperature));
        set("top_p", json!(sampling.top_p));
        // Fits every server's integer, and is never llama-server's "any seed".
        set("seed", json!(request.seed % (1 << 31)));
        if sampling.top_k > 0 {
            set("top_k", json!(sampling.top_k));
        }
        for &(field, value) in served.backend.neutral_sampling() {
            if field != "top_k" || sampling.top_k == 0 {
                set(field, json!(value));
            }
        }
        if !sampling.stop.is_empty() {
            set("stop", json!(sampling.stop[..sampling.stop.len().min(MAX_STOPS)]));
        }
        match &sampling.grammar {
            Some(Grammar::JsonSchema(schema))
                if sampling.plain && served.backend == Backend::LlamaCpp =>
            {
                set("json_schema", json!(schema));
            }
            Some(Grammar::JsonSchema(schema)) => set(
                "response_format",
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}),
            ),
            Some(Grammar::Regex(regex)) if served.backend == Backend::Sglang => {
                set("regex", json!(regex))
            }
            Some(Grammar::Regex(regex)) => set("structured_outputs", json!({"regex": regex})),
            Some(Grammar::Lark(lark)) => set("structured_outputs", json!({"grammar": lark})),
            None => {}
        }
        for (field, value) in config.extra_body() {
            let mut value = value.clone();
            // A grammar joins the run file's other keys of its field.
            if let (Some(theirs), Some(Value::Object(ours))) =
                (value.as_object_mut(), fields.get(field))
            {
                theirs.extend(ours.clone());
            }
            fields.insert(field.clone(), value);
        }
        Ok(Self {
            route: if sampling.plain { "completions" } else { "chat/completions" },
            fields,
            thinking: sampling.thinking.filter(|_| !sampling.plain),
            backend: served.backend,
        })
    }

    pub fn body(&self, budget: usize, rejected: &RejectedFields) -> Value {
        let mut body = self.fields.clone();
        body.insert("max_tokens".into(), budget.into());
        if let Some(thinking) = self.thinking {
            rejected.thinking.apply(thinking, self.backend, &mut body);
        }
        rejected.apply(&mut body);
        body.into()
    }
}

/// The same request with all task and model text replaced. If it fails too, that text is not the cause.
pub(crate) fn as_control(body: &Value) -> Value {
    let mut body = body.clone();
    if let Some(prompt) = body.get_mut("prompt") {
        *prompt = CONTROL_TEXT.into();
    }
    for message in items(body.get_mut("messages")) {
        message["content"] = CONTROL_TEXT.into();
        for call in items(message.get_mut("tool_calls")).filter(|call| call.is_object()) {
            call["function"] = json!({"name": "tool", "arguments": "{}"});
        }
    }
    body
}

/// A control request that costs the server almost no time.
pub(crate) fn as_probe(body: &Value) -> Value {
    let mut body = as_control(body);
    for field in ["max_tokens", "max_completion_tokens"] {
        body.get_mut(field).into_iter().for_each(|budget| *budget = 1.into());
    }
    body
}

/// A control request that costs a server as much as `body`.
pub(crate) fn as_control_of_same_size(body: &Value) -> Value {
    // A rough count of tokens, from below, so that it fits the context.
    let words = |text: &Value| text.to_string().split_whitespace().count();
    let pad = |text: &mut Value, like: &Value| {
        *text = format!("{}{CONTROL_TEXT}", "and ".repeat(words(like).saturating_sub(3))).into();
    };
    let mut control = as_control(body);
    control.get_mut("prompt").into_iter().for_each(|prompt| pad(prompt, &body["prompt"]));
    for (at, message) in items(control.get_mut("messages")).enumerate() {
        pad(&mut message["content"], &body["messages"][at]["content"]);
    }
    control
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}
