//! Runs checks on a machine, and asks its evaluator.

use roundpen_sdk::{Result, Value, json};

use super::evaluator::Answer;
use super::frame::Frame;
use super::steps::Stage;
use super::{Server, judge, python};
use crate::task::{Check, LiveTask, Native};

/// Whether each check passes. The judge works while the commands run.
pub fn run(server: &Server, frame: &Frame, checks: &[&Check]) -> Result<Vec<bool>> {
    let ask = |check: &&Check| match check {
        Check::Screenshot(condition) => {
            judge::ask(&server.settings.wording, frame, condition).map(Some)
        }
        _ => Ok(None),
    };
    let questions = checks.iter().map(ask).collect::<Result<Vec<_>>>()?;
    let passes = |(check, question): (&&Check, _)| match check {
        Check::Command { run, expectation } => {
            Ok(server.run_shell(run)?.is_some_and(|output| expectation.is_met(&output)))
        }
        Check::File { path, contains, exists } => {
            server.prints_true(&python::file_check(path, contains.as_deref(), *exists))
        }
        Check::Python(code) => server.prints_true(code),
        Check::Screenshot(_) => Option::map_or(question, Ok(false), judge::Question::verdict),
    };
    checks.iter().zip(questions).map(passes).collect()
}

/// What the state after the set-up earns. It changes nothing on the machine.
pub fn initial_score(server: &Server, frame: &Frame, plan: &LiveTask) -> Result<f64> {
    if let Some(native) = &plan.native {
        native.metrics.iter().try_for_each(|metric| server.check_expected_file(metric))?;
        // Without `postconfig`, whose steps save files and close programs.
        return native_score(server, native, &plan.request.clone().into());
    }
    let verdicts = run(server, frame, &Vec::from_iter(&plan.checks))?;
    Ok((verdicts.contains(&true) && !(plan.needs_all && verdicts.contains(&false))).into())
}

pub fn final_score(
    server: &Server,
    frame: &Frame,
    plan: &LiveTask,
    said_done: bool,
) -> Result<f64> {
    let mut request = Value::from(plan.request.clone());
    if said_done {
        request["agent_last_action"] = "DONE".into();
    }
    if let Some(native) = &plan.native {
        server.run_steps(Stage::Postconfig, &native.postconfig)?;
        return native_score(server, native, &request);
    }
    let remote_score = |metric| {
        Ok(match server.evaluate(&with_metric(&request, metric))? {
            Answer::Score(score) => score,
            Answer::Unread(_) | Answer::NoRoute => 0.0,
        })
    };
    let score =
        combine(plan.checks.iter().filter_map(for_evaluator).map(remote_score), plan.needs_all)?;
    if score > 0.0 && !plan.needs_all {
        return Ok(score);
    }
    // The evaluator's score covers only the checks that it was sent.
    let is_open = |check: &&Check| score == 0.0 || for_evaluator(check).is_none();
    let verdicts = run(server, frame, &plan.checks.iter().filter(is_open).collect::<Vec<_>>())?;
    let passed = verdicts.contains(&true);
    Ok(match (plan.needs_all && verdicts.contains(&false), score > 0.0) {
        (true, _) => 0.0,
        (false, true) => score,
        (false, false) => passed.into(),
    })
}

fn native_score(server: &Server, native: &Native, request: &Value) -> Result<f64> {
    let score = |metric: &Value| server.evaluate_native(&with_metric(request, metric.clone()));
    let score = combine(native.metrics.iter().map(score), native.needs_all)?;
    // An evaluator that has lost the machine says 0, and nothing else.
    if score == 0.0 {
        server.probe()?;
    }
    Ok(score)
}

fn with_metric(request: &Value, metric: Value) -> Value {
    let mut request = request.clone();
    request["evaluator"] = metric;
    request
}

fn combine(scores: impl Iterator<Item = Result<f64>>, needs_all: bool) -> Result<f64> {
    let scores = scores.collect::<Result<Vec<_>>>()?;
    Ok(scores.into_iter().reduce(if needs_all { f64::min } else { f64::max }).unwrap_or_default())
}

/// A check as an `evaluator`, if it can be one.
fn for_evaluator(check: &Check) -> Option<Value> {
    let (function, result, expected) = match check {
        Check::Command { run, expectation } => (
            expectation.function(),
            json!({"type": "vm_command_line", "command": run}),
            &expectation.text,
        ),
        Check::File { path, contains: Some(text), .. } => {
            ("contains", json!({"type": "vm_file", "path": path}), text)
        }
        _ => return None,
    };
    let expected = json!({"type": "literal", "value": expected});
    Some(json!({"func": function, "result": result, "expected": expected}))
}
