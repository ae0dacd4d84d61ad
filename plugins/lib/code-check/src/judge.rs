//! From a reply to a verdict on each test.

use roundpen_sdk::Result;
use roundpen_sdk::code::{self, Failure, Options, Report};

use crate::task::Task;
use crate::{extract, stdio};

/// Runs the tests on the code in a reply.
pub fn judge(task: &Task, reply: &str, options: &Options) -> Result<Report> {
    if let Some(source) = source(task, reply) {
        return check(task, &source, options);
    }
    task.prepare(options)?;
    let mut report = Report::default();
    (report.verdicts, report.failure) =
        (vec![false], Some(failure(0, None, "the reply holds no code".into())));
    Ok(report)
}

/// The code in a reply that answers the task.
pub fn source(task: &Task, reply: &str) -> Option<String> {
    let Task::Functions(tests) = task else { return extract::program(reply) };
    let texts = [&tests.script].into_iter().chain(&tests.cases);
    let is_wanted = |name: &str| match &tests.entry_point {
        Some(entry) => extract::mentions(entry, name) || name == "Solution",
        None => texts.clone().any(|text| extract::mentions(text, name)),
    };
    extract::definitions(reply, &tests.prelude, is_wanted)
}

/// Runs the tests on bare code.
pub fn check(task: &Task, source: &str, options: &Options) -> Result<Report> {
    match task {
        Task::Program { cases, tolerance } => stdio::check(source, cases, *tolerance, options),
        Task::Functions(tests) => code::check(source, tests, options),
    }
}

pub fn failure(case: usize, test: Option<String>, error: String) -> Failure {
    let mut failure = Failure::default();
    (failure.case, failure.test, failure.error) = (case, test, error);
    failure
}
