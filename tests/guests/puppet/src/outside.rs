//! Tricks with the model `oracle` and the services that a test grants.

use std::time::Duration;

use roundpen_sdk::{Message, Result, Value, http, json, llm};
use wasip2::clocks::monotonic_clock;

pub fn play(name: &str, argument: &str) -> Result<Value> {
    match name {
        "ask" => ask(argument.split('|'), 0.0),
        "ask-hot" => ask(argument.split('|'), 1.0),
        "ask-and-carry-on" => {
            Ok(llm::ask("oracle", argument).unwrap_or_else(|fault| fault.to_string()).into())
        }
        "show" => {
            let message = crate::message(&json!({"role": "user", "content": [{"path": argument}]}));
            let mut sampling = llm::Sampling::default();
            sampling.max_new_tokens = Some(12);
            Ok(llm::start("oracle", [message], &sampling)?.wait()?.text().into())
        }
        "send" => send(&argument.parse().expect("a request")),
        "pause-ms" => {
            let before = monotonic_clock::now();
            http::pause(Duration::from_millis(argument.parse().expect("a number")));
            Ok(json!((monotonic_clock::now() - before) / 1_000_000))
        }
        _ => Ok(name.into()),
    }
}

/// Starts all calls before it waits for any.
fn ask<'a>(questions: impl Iterator<Item = &'a str>, temperature: f64) -> Result<Value> {
    let mut sampling = llm::Sampling::default();
    (sampling.temperature, sampling.max_new_tokens) = (Some(temperature), Some(12));
    let calls = questions.map(|text| llm::start("oracle", [Message::user(text)], &sampling));
    calls.collect::<Result<Vec<_>>>()?.into_iter().map(|call| Ok(call.wait()?.text())).collect()
}

fn send(written: &Value) -> Result<Value> {
    let text = |key: &str, default| written[key].as_str().unwrap_or(default);
    let mut request =
        http::Request::new(text("service", "api"), text("method", "GET"), text("path", "/"));
    for (name, value) in written["headers"].as_object().into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap_or_default());
    }
    let http::Response { status, headers, body, .. } = request.body(text("body", "")).send()?;
    Ok(json!({"status": status, "headers": headers, "body": String::from_utf8_lossy(&body)}))
}
