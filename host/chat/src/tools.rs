//! For a chat template without tool support: writes tools into the messages, in the Hermes format.

use serde_json::{Value, json};

use crate::python_json::{DumpOptions, dumps};

/// This value of `model.chat_template` selects the model's own template with tools added.
pub const HERMES_TOOLS: &str = "hermes-tools";

const INTRODUCTION: &str = "You can call these tools:";
const HOW_TO_CALL: &str = "To call one, write:\n<tool_call>\n{\"name\": <its name>, \"arguments\": <a JSON object>}\n</tool_call>";

/// A turn has tools that the model would never see.
#[derive(Debug, thiserror::Error)]
#[error(
    "it has tools, and the model's chat template does not show them; set `model.chat_template = \"{HERMES_TOOLS}\"`, \
     which adds them to that template, or use a model that knows tools"
)]
pub struct ToolsNotShown;

/// Rewrites the conversation to use only the roles `system`, `user` and `assistant`.
pub(crate) fn inline_tools(messages: &[Value], tools: &[Value]) -> Vec<Value> {
    let line = |value: &Value| dumps(value, &DumpOptions::default());
    let (mut written, mut follows_result) = (Vec::<Value>::new(), false);
    for mut message in messages.iter().cloned() {
        let calls = message.as_object_mut().and_then(|fields| fields.shift_remove("tool_calls"));
        for call in calls.iter().filter_map(Value::as_array).flatten() {
            append(
                &mut message,
                "\n",
                &format!("<tool_call>\n{}\n</tool_call>", line(&call["function"])),
            );
        }
        let result = message["content"].as_str().filter(|_| message["role"] == "tool");
        let result = result.map(|text| format!("<tool_response>\n{text}\n</tool_response>"));
        match (&result, written.last_mut()) {
            (Some(result), Some(last)) if follows_result => append(last, "\n", result),
            (Some(result), _) => written.push(json!({"role": "user", "content": result})),
            (None, _) => written.push(message),
        }
        follows_result = result.is_some();
    }
    if !tools.is_empty() {
        if written.first().is_none_or(|first| first["role"] != "system") {
            written.insert(0, json!({"role": "system", "content": ""}));
        }
        let listed = Vec::from_iter(tools.iter().map(line)).join("\n");
        append(
            &mut written[0],
            "\n\n",
            &format!("{INTRODUCTION}\n<tools>\n{listed}\n</tools>\n{HOW_TO_CALL}"),
        );
    }
    written
}

fn append(message: &mut Value, gap: &str, text: &str) {
    match &mut message["content"] {
        Value::Array(parts) => parts.push(json!({"type": "text", "text": format!("{gap}{text}")})),
        Value::String(own) if !own.is_empty() => own.extend([gap, text]),
        empty => *empty = text.into(),
    }
}
