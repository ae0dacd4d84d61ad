//! Turns a server's response into a `Completion`.

use roundpen_core::{Completion, Finish, Message, Part, Sampling};
use serde_json::{Value, json};

/// Whether a response holds a finished reply. vLLM answers 200 even when it aborts one.
pub(crate) fn is_finished(response: &Value) -> bool {
    let choice = &response["choices"][0];
    let message = &choice["message"];
    let has_text = match &message["content"] {
        Value::String(_) | Value::Array(_) => true,
        Value::Null => message.is_object() || choice["text"].is_string() || is_filtered(response),
        _ => false,
    };
    has_text && !matches!(choice["finish_reason"].as_str(), Some("abort" | "error"))
}

pub(crate) fn is_filtered(response: &Value) -> bool {
    response["choices"][0]["finish_reason"] == "content_filter"
}

/// Native tool calls are appended to the text in Hermes tags, where an episode finds any model's.
pub(crate) fn completion(response: &Value, sampling: &Sampling) -> Completion {
    let choice = &response["choices"][0];
    let fields = &choice["message"];
    let mut text = match &fields["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().or(choice["text"].as_str()).unwrap_or_default().to_owned(),
    };
    let mut finish =
        if choice["finish_reason"] == "length" { Finish::Length } else { Finish::Stop };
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
