//! Runs checks on a machine, and asks its evaluator.

use roundpen_sdk::{Fault, Result, Value, json};

use super::frame::Frame;
use super::{Server, judge, python};
use crate::task::{Check, LiveTask};

/// Whether each check passes. The judge works while the commands run.
pub fn run(server: &Server, frame: &Frame, checks: &[&Check]) -> Result<Vec<bool>> {
    let ask = |check: &&Check| match check {
        Check::Screenshot(condition) => judge::ask(frame, condition).map(Some),
        _ => Ok(None),
    };
    let questions = checks.iter().map(ask).collect::<Result<Vec<_>>>()?;
    let prints_true =
        |code: &str| Ok(server.run_python(code)?.is_some_and(|it| it.trim() == "True"));
    let passes = |(check, question): (&&Check, _)| match check {
        Check::Command { run, expectation } => {
            Ok(server.run_shell(run)?.is_some_and(|output| expectation.is_met(&output)))
        }
        Check::File { path, contains, exists } => {
            prints_true(&python::file_check(path, contains.as_deref(), *exists))
        }
        Check::Python(code) => prints_true(code),
        Check::Screenshot(_) => Option::map_or(question, Ok(false), judge::verdict),
    };
    checks.iter().zip(questions).map(passes).collect()
}

/// What the state after the set-up earns. It changes nothing on the machine.
pub fn initial_score(server: &Server, frame: &Frame, plan: &LiveTask) -> Result<f64> {
    if plan.is_native {
        let mut request = Value::from(plan.request.clone());
        // These steps save files and close programs.
        request["evaluator"].as_object_mut().map(|evaluator| evaluator.remove("postconfig"));
        return server.evaluate_untouched(&request);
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
    if plan.is_native {
        return server.evaluate(&request)?.ok_or(Fault::Unavailable(
            "the server has no /evaluate, which a native task needs; give the address of one in \
             [service.evaluator], and add \"evaluator\" to `grants.services`"
                .into(),
        ));
    }
    let remote: Vec<_> = plan.checks.iter().filter_map(for_evaluator).collect();
    let mut score = 0.0;
    if !remote.is_empty() {
        request["evaluator"] = evaluator(&remote, plan.needs_all);
        score = server.evaluate(&request)?.unwrap_or_default();
    }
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

/// A check's function, result and expected value, if the evaluator supports it.
fn for_evaluator(check: &Check) -> Option<[Value; 3]> {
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
    Some([function.into(), result, json!({"type": "literal", "value": expected})])
}

fn evaluator(checks: &[[Value; 3]], needs_all: bool) -> Value {
    if let [[function, result, expected]] = checks {
        return json!({"func": function, "result": result, "expected": expected});
    }
    let column = |at: usize| checks.iter().map(|check| check[at].clone()).collect::<Value>();
    let conj = if needs_all { "and" } else { "or" };
    json!({"func": column(0), "result": column(1), "expected": column(2), "conj": conj})
}
