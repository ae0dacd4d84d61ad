//! Parses the tool-call syntaxes of the supported model families.
//!
//! Qwen and Hermes put each between `<tool_call>` tags. Llama 3 replies with the JSON alone or after
//! `<|python_tag|>`, or uses `<function=name>` tags. The syntaxes cannot be mistaken for one another,
//! so the model need not be known.

use serde_json::{Value, json};

/// A name and its arguments, or why they cannot be read.
pub(super) type ParsedCall = Result<(String, Value), String>;

const QWEN: (&str, &str) = ("<tool_call>", "</tool_call>");
const FUNCTION: (&str, &str) = ("<function=", "</function>");
const LLAMA: &str = "<|python_tag|>";

/// Up to `most` calls, in order.
pub(super) fn find(answer: &str, most: usize) -> Vec<ParsedCall> {
    let text = answer.trim();
    let starts_as_json = text.starts_with(['{', '[']);
    let mut calls = if starts_as_json { bare(text, false, most) } else { Vec::new() };
    if calls.is_empty() {
        calls = if text.contains(QWEN.0) {
            tagged(text, QWEN, most, |text| next_json(text).and_then(|call| named(&call)))
        } else if text.contains(FUNCTION.0) {
            tagged(text, FUNCTION, most, function)
        } else {
            text.split_once(LLAMA).map(|(_, rest)| bare(rest, true, most)).unwrap_or_default()
        };
    }
    calls.truncate(most);
    calls
}

/// A message of gpt-oss, whose recipient is the tool.
pub(super) fn addressed((name, arguments): &(String, String)) -> ParsedCall {
    let has_none = arguments.trim().is_empty();
    Ok((name.clone(), if has_none { json!({}) } else { next_json(&mut arguments.as_str())? }))
}

/// `read` moves past the JSON, so a tag inside one of its strings stays text.
fn tagged(
    mut text: &str,
    (open, close): (&str, &str),
    most: usize,
    read: fn(&mut &str) -> ParsedCall,
) -> Vec<ParsedCall> {
    let mut calls = Vec::new();
    while let Some((_, rest)) = text.split_once(open).filter(|_| calls.len() < most) {
        text = rest;
        let call = read(&mut text);
        let after = text.trim_start();
        let ends = after.is_empty() || after.starts_with(close) || after.starts_with(open);
        calls.push(match call {
            Ok(_) if !ends => Err(format!("a call must end with {close} after its JSON")),
            call => call,
        });
    }
    calls
}

fn function(text: &mut &str) -> ParsedCall {
    let (name, rest) = text.split_once('>').ok_or("the call has no `>` after its name")?;
    *text = rest;
    let has_none = rest.trim_start().starts_with(FUNCTION.1);
    Ok((name.trim().into(), if has_none { json!({}) } else { next_json(text)? }))
}

/// Calls as untagged JSON objects, in a row or in a list. Unless they follow `<|python_tag|>`
/// (`announced`), JSON that does not look like a call is treated as the answer.
fn bare(mut text: &str, announced: bool, most: usize) -> Vec<ParsedCall> {
    let mut calls = Vec::new();
    while calls.len() < most {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || ";,[]".contains(c));
        text = text.strip_prefix(LLAMA).unwrap_or(text).trim_start();
        let is_first = calls.is_empty();
        if !(text.starts_with('{') || (announced && is_first)) {
            break;
        }
        let is_meant = announced || !is_first;
        match next_json(&mut text) {
            Ok(call) if is_meant || is_call(&call) => calls.push(named(&call)),
            Err(why) if is_meant || looks_like_call(text) => {
                calls.push(Err(why));
                break;
            }
            _ => break,
        }
    }
    calls
}

fn is_call(value: &Value) -> bool {
    let call = unwrapped(value);
    call["name"].is_string() && arguments(call).is_some()
}

fn looks_like_call(text: &str) -> bool {
    text.contains("\"name\"") && (text.contains("\"parameters\"") || text.contains("\"arguments\""))
}

fn unwrapped(call: &Value) -> &Value {
    call.get("function").filter(|inner| inner.is_object()).unwrap_or(call)
}

fn arguments(call: &Value) -> Option<&Value> {
    call.get("arguments").or(call.get("parameters"))
}

fn named(call: &Value) -> ParsedCall {
    let call = unwrapped(call);
    let name = call["name"].as_str().ok_or("a call must be a JSON object with a `name`")?;
    let arguments = match arguments(call) {
        None | Some(Value::Null) => json!({}),
        // As in OpenAI's wire format, which many models have been trained on.
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
        Some(arguments) => arguments.clone(),
    };
    Ok((name.into(), arguments))
}

/// Reads one value, and moves past it.
fn next_json(text: &mut &str) -> Result<Value, String> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().and_then(Result::ok).ok_or("the call is not valid JSON")?;
    *text = &text[values.byte_offset()..];
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::find;

    fn found(reply: &str) -> String {
        let calls = find(reply, 8).into_iter().map(|call| match call {
            Ok((name, arguments)) => format!("{name}{arguments}"),
            Err(_) => "bad".into(),
        });
        calls.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_each_syntax() {
        let f = r#"{"name": "f", "arguments": {"a": 1}}"#;
        let g = r#"{"name": "g", "parameters": {}}"#;
        for reply in [
            format!("Let me see.\n<tool_call>\n{f}\n</tool_call>\n<tool_call>\n{g}\n</tool_call>"),
            format!("<tool_call>{f}<tool_call>{g}"),
            format!("{f}; {g}"),
            format!("[{f},\n{g}]"),
            format!("Sure.<|python_tag|>{f}\n<|python_tag|>{g}"),
            r#"<function=f>{"a": 1}</function><function=g></function>"#.into(),
            format!(
                r#"{{"type": "function", "function": {{"name": "f", "arguments": "{{\"a\": 1}}"}}}}{g}"#
            ),
        ] {
            assert_eq!(found(&reply), r#"f{"a":1} g{}"#, "{reply}");
        }
    }

    #[test]
    fn tags_in_strings_stay_text() {
        let call = r#"{"name":"f","arguments":{"a":"</tool_call><tool_call></think>"}}"#;
        for reply in [format!("<tool_call>{call}</tool_call>"), call.into()] {
            assert_eq!(found(&reply), r#"f{"a":"</tool_call><tool_call></think>"}"#);
        }
    }

    #[test]
    fn a_broken_call_hides_no_other() {
        assert_eq!(found(r#"<tool_call>{"name": </tool_call><tool_call>{"name": "g"}"#), "bad g{}");
        assert_eq!(found(r#"{"name": "f", "parameters": {"a": }}"#), "bad");
        assert_eq!(found("<|python_tag|>print(1)"), "bad");
    }

    #[test]
    fn answers_are_no_calls() {
        for reply in ["42", "[1, 2]", r#"{"name": "Ada"}"#, "{x | x > 1}", ""] {
            assert_eq!(found(reply), "", "{reply}");
        }
    }
}
