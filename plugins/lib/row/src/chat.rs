//! Reads a column that holds a text or a chat.

use roundpen_sdk::{Fault, Map, Message, Part, Result, Value};

type Fields = Map<String, Value>;

fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    let loosely = || fields.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    fields.get(name).or_else(|| Some(loosely()?.1)).filter(|value| !value.is_null())
}

pub(crate) fn messages(prompt: &Value) -> Result<Vec<Message>> {
    let mut messages = match prompt {
        Value::String(text) => vec![Message::user(text)],
        Value::Array(list) => list.iter().map(message).collect::<Result<_>>()?,
        _ => vec![message(prompt)?],
    };
    // Rows made for fine-tuning end with the answer, which the policy must not see.
    while messages.pop_if(|last| last.role == "assistant").is_some() {}
    if messages.iter().all(|message| message.role == "system" || message.text().trim().is_empty()) {
        return Err(Fault::Task("the prompt has no message for the policy to answer".into()));
    }
    Ok(messages)
}

/// One message, with `role` and `content` or with ShareGPT's `from` and `value`.
pub fn message(value: &Value) -> Result<Message> {
    let malformed =
        || Fault::Task(r#"each message must look like {"role": "user", "content": "…"}"#.into());
    let fields = value.as_object().ok_or_else(malformed)?;
    let either = |a, b| field(fields, a).or_else(|| field(fields, b));
    let role =
        either("role", "from").and_then(Value::as_str).ok_or_else(malformed)?.trim().to_lowercase();
    let role = match role.as_str() {
        "human" => "user",
        "gpt" => "assistant",
        known @ ("system" | "developer" | "user" | "assistant" | "tool" | "ipython") => known,
        other => {
            return Err(Fault::Task(format!(
                "a message has the role `{other}`; use `system`, `user`, `assistant` or `tool`"
            )));
        }
    };
    let calls = field(fields, "tool_calls").and_then(Value::as_array);
    let text = match either("content", "value") {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(parts)) => parts.iter().map(text_part).collect::<Result<_>>()?,
        None if calls.is_some() => String::new(),
        _ => return Err(malformed()),
    };
    let mut message = Message::new(role, text);
    for call in calls.into_iter().flatten() {
        message.content.push(tool_call(call)?);
    }
    message.extra = further_fields(fields);
    Ok(message)
}

fn text_part(part: &Value) -> Result<&str> {
    part.as_str().or_else(|| part["text"].as_str()).ok_or_else(|| {
        Fault::Task("a message has a part that is not text; only text is read".into())
    })
}

fn tool_call(call: &Value) -> Result<Part> {
    let function = call.get("function").unwrap_or(call);
    let name =
        function["name"].as_str().ok_or_else(|| Fault::Task("a tool call has no `name`".into()))?;
    // OpenAI's format holds the arguments as JSON text, and templates expect an object.
    let written = function["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
    Ok(Part::ToolCall {
        id: call["id"].as_str().unwrap_or_default().into(),
        name: name.into(),
        arguments: written.unwrap_or_else(|| function["arguments"].clone()),
    })
}

fn further_fields(fields: &Fields) -> Fields {
    let read = ["role", "from", "content", "value", "tool_calls"];
    let further = |key: &str| !read.iter().any(|name| key.trim().eq_ignore_ascii_case(name));
    let kept = fields.iter().filter(|(key, value)| further(key) && !value.is_null());
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}
