//! `/evaluate`, which answers with a score of 0 also when it has failed itself.

use std::time::Duration;

use roundpen_sdk::http::{self, Response};
use roundpen_sdk::{Fault, Result, Value, json};

use super::server::{describe_response, expect_success, is_missing};
use super::{Server, python};

/// How a `reason` begins if nothing was graded.
const FAILURES: [&str; 5] =
    ["Error", "Evaluation error", "Failed to", "No evaluator", "No metrics"];

pub enum Answer {
    Score(f64),
    /// The evaluator could not read the result or the expected value, and says this.
    Unread(String),
    NoRoute,
}

impl Server {
    /// `task` has an `evaluator` with one metric.
    pub fn evaluate(&self, task: &Value) -> Result<Answer> {
        let ask = || read(&self.send_to_evaluator(task)?, task);
        for retry in 0..self.settings.evaluate_retries - 1 {
            match ask() {
                Err(Fault::Unavailable(_)) => http::pause(Duration::from_secs(5 << retry)),
                answered => return answered,
            }
        }
        ask()
    }

    /// For a metric that only the evaluator can run.
    pub fn evaluate_native(&self, task: &Value) -> Result<f64> {
        let mut answer = self.evaluate(task)?;
        if matches!(answer, Answer::Unread(_)) {
            // A file that was never saved is a failed task, which must not be dropped as an outage.
            if self.lacks_result_file(task)? {
                return Ok(0.0);
            }
            // The host tests whether the policy provoked an outage on the last route that was called.
            answer = self.evaluate(task)?;
        }
        match answer {
            Answer::Score(score) => Ok(score),
            Answer::Unread(said) => Err(unread(&said)),
            Answer::NoRoute => Err(Fault::Unavailable(
                "the server has no /evaluate, which a native task needs; give the address of one in \
                 [service.evaluator], and add \"evaluator\" to `grants.services`"
                    .into(),
            )),
        }
    }

    fn lacks_result_file(&self, task: &Value) -> Result<bool> {
        let result = &task["evaluator"]["result"];
        match result["path"].as_str().filter(|_| result["type"] == "vm_file") {
            Some(path) => self.prints_true(&python::file_check(path, None, false)),
            None => Ok(false),
        }
    }

    /// An evaluator that cannot download a metric's expected file takes `None` for it, and scores 0
    /// without a word. So it is asked whether that file equals `None`. It keeps what it downloads.
    pub fn check_expected_file(&self, metric: &Value) -> Result<()> {
        let file = &metric["expected"];
        if file["type"] != "cloud_file" {
            return Ok(());
        }
        let none = json!({"type": "rule", "rules": {"expected": null}});
        let probe = json!({"evaluator": {"func": "exact_match", "result": file, "expected": none}});
        match self.evaluate(&probe)? {
            Answer::Score(1.0) => Err(failure(&format!("it cannot download {}", file["path"]))),
            Answer::Unread(said) => Err(unread(&said)),
            _ => Ok(()),
        }
    }
}

fn failure(why: &str) -> Fault {
    Fault::Unavailable(format!("/evaluate could not grade: {why}"))
}

fn unread(said: &str) -> Fault {
    failure(&format!(
        "it read no value ({said}); of OpenAdapt's evaluators, only evaluate_server.py reads files"
    ))
}

fn read(response: &Response, task: &Value) -> Result<Answer> {
    if is_missing(response) {
        return Ok(Answer::NoRoute);
    }
    expect_success("/evaluate", response)?;
    let answer: Value = response.json().unwrap_or_default();
    let reason = answer["reason"].as_str().unwrap_or_default();
    let has_error = !answer["error"].is_null() && answer["error"] != "";
    let has_failed = has_error || FAILURES.iter().any(|start| reason.starts_with(start));
    let is_null = |name: &str| answer.get(name).is_some_and(Value::is_null);
    let is_unread = is_null("actual")
        || reason.contains("could not retrieve")
        || (task["evaluator"].get("expected").is_some()
            && (is_null("expected") || reason.contains("could not determine")));
    match answer["score"].as_f64().or(answer["success"].as_bool().map(f64::from)) {
        Some(score) if score > 0.0 => Ok(Answer::Score(score.min(1.0))),
        Some(_) if !has_failed && is_unread => Ok(Answer::Unread(describe_response(response))),
        Some(_) if !has_failed => Ok(Answer::Score(0.0)),
        _ => Err(failure(&describe_response(response))),
    }
}
