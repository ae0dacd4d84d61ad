//! From a reply to a verdict on each test.

use roundpen_sdk::Result;
use roundpen_sdk::code::{self, Failure, Options, Report};

use crate::task::{Kind, Task};
use crate::{calls, extract, stdio};

/// After this many cases have hit a limit, the rest count as failed without being run.
pub const MAX_LIMITS: usize = 4;

/// The code in a reply that answers the task.
pub fn source(task: &Task, reply: &str) -> Option<String> {
    let Some(tests) = task.functions() else { return extract::program(reply) };
    let texts = [&tests.script].into_iter().chain(&tests.cases);
    let is_wanted = |name: &str| match &tests.entry_point {
        Some(entry) => extract::mentions(entry, name) || name == "Solution",
        None => texts.clone().any(|text| extract::mentions(text, name)),
    };
    extract::definitions(reply, &tests.prelude, is_wanted)
}

/// Runs the tests on bare code.
pub fn check(task: &Task, source: &str, options: &Options) -> Result<Report> {
    let all = &task.cases[..];
    let public = |count: u32| &all[..(count as usize).min(all.len() - 1)];
    let mut of_cases = options.clone();
    of_cases.public = None;
    match &task.kind {
        Kind::Functions(tests) if all.is_empty() => code::check(source, tests, options),
        Kind::Functions(tests) => {
            calls::check(source, tests, options.public.map_or(all, public), &of_cases)
        }
        Kind::Program(comparison) => {
            stdio::check(source, options.public.map_or(all, public), comparison, &of_cases)
        }
    }
}

pub fn failure(case: usize, test: Option<String>, error: String) -> Failure {
    let mut failure = Failure::default();
    (failure.case, failure.test, failure.error) = (case, test, error);
    failure
}
