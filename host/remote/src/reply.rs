//! Turns a server's response into a `Completion`.

use roundpen_core::{Completion, Finish, Message, Part, Sampling};
use serde_json::{Value, json};

/// How a response with the status 200 has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Whole,
    CutOff,
    Filtered,
    /// The server lacked the capacity to go on.
    Overloaded,
    /// It was aborted, has no reply, or ended for a reason that is not known to leave a whole one.
    Broken,
}

pub(crate) fn ending(response: &Value) -> Ending {
    let choice = &response["choices"][0];
    let reason = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
    // Gemini adds a detail after a colon.
    let ending = match reason.split(':').next().unwrap_or_default() {
        "" | "stop" | "stop_sequence" | "eos" | "eos_token" | "end_turn" | "complete" => {
            Ending::Whole
        }
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => Ending::Whole,
        // The model's own mistake, which is scored.
        "malformed_function_call" | "function_call_filter" => Ending::Whole,
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            Ending::CutOff
        }
        // vLLM has stopped a reply that loops.
        "repetition" => Ending::CutOff,
        "content_filter" | "content_filtered" | "guardrail_intervened" | "sensitive" => {
            Ending::Filtered
        }
        "refusal" | "safety" | "recitation" | "blocklist" | "prohibited_content" => {
            Ending::Filtered
        }
        "insufficient_system_resource" => Ending::Overloaded,
        _ => Ending::Broken,
    };
    let has_text = match &choice["message"]["content"] {
        Value::String(_) | Value::Array(_) => true,
        Value::Null => choice["message"].is_object() || choice["text"].is_string(),
        _ => false,
    };
    match ending {
        Ending::Whole | Ending::CutOff if !has_text || choice["error"].is_object() => {
            Ending::Broken
        }
        ending => ending,
    }
}

/// The response for a model that has spent the budget of `request` before it wrote any text.
pub(crate) fn cut_off_before_text(request: &Value) -> Value {
    let budget = request.get("max_tokens").unwrap_or(&request["max_completion_tokens"]);
    let choice = json!({"message": {"content": ""}, "finish_reason": "length"});
    json!({"choices": [choice], "usage": {"completion_tokens": budget}})
}

/// Native tool calls are appended to the text in Hermes tags, where an episode finds any model's.
pub(crate) fn completion(response: &Value, sampling: &Sampling) -> Completion {
    let choice = &response["choices"][0];
    let fields = &choice["message"];
    let mut text = match &fields["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().or(choice["text"].as_str()).unwrap_or_default().to_owned(),
    };
    let mut finish = if ending(response) == Ending::CutOff { Finish::Length } else { Finish::Stop };
    if let Some(end) = sampling.before_stop(&text).map(str::len) {
        text.truncate(end);
        finish = Finish::Stop;
    }
    let mut message = Message::new("assistant", "");
    if let Some(calls) = fields["tool_calls"].as_array().filter(|calls| !calls.is_empty()) {
        for call in calls {
            let gap = if text.is_empty() { "" } else { "\n" };
            text += &format!("{gap}<tool_call>\n{}\n</tool_call>", call_as_json(&call["function"]));
        }
        message.extra.insert("tool_calls".into(), calls.clone().into());
    }
    message.content = vec![Part::Text(text)];
    let reasoning = ["reasoning_content", "reasoning"].map(|key| fields[key].as_str());
    if let Some(reasoning) = reasoning.into_iter().flatten().find(|it| !it.is_empty()) {
        message.extra.insert("reasoning_content".into(), reasoning.into());
    }
    let count =
        |key: &str| response["usage"][key].as_u64().unwrap_or(0).min(u32::MAX.into()) as usize;
    // Only the server knows its template, so a cut-off reply is assumed to be still thinking.
    let starts_thinking = sampling.thinking == Some(true)
        && finish == Finish::Length
        && !message.extra.contains_key("reasoning_content");
    Completion {
        message,
        finish,
        starts_thinking,
        token_count: count("completion_tokens"),
        prompt_tokens: count("prompt_tokens"),
        tokens: None,
    }
}

/// Arguments that are not JSON stay a string, so the model is told that its call is bad.
fn call_as_json(function: &Value) -> Value {
    let arguments = match &function["arguments"] {
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
        other => other.clone(),
    };
    json!({"name": function["name"], "arguments": arguments})
}
