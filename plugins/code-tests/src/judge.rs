//! From a reply to a verdict on each test.

use roundpen_sdk::Result;
use roundpen_sdk::code::{self, Failure, Options, Report};

use crate::task::Task;
use crate::{Settings, extract, stdio};

pub fn judge(task: &Task, reply: &str, settings: &Settings, options: &Options) -> Result<Report> {
    let source = match task {
        Task::Program(_) => extract::program(reply),
        Task::Functions(tests) => {
            let texts = [&tests.script].into_iter().chain(&tests.cases);
            let is_wanted = |name: &str| match &tests.entry_point {
                Some(entry) => extract::mentions(entry, name) || name == "Solution",
                None => texts.clone().any(|text| extract::mentions(text, name)),
            };
            extract::definitions(reply, &tests.prelude, is_wanted)
        }
    };
    match (task, source) {
        (_, None) => {
            task.prepare(settings)?;
            let mut report = Report::default();
            (report.verdicts, report.failure) =
                (vec![false], Some(failure(0, None, "the reply holds no code".into())));
            Ok(report)
        }
        (Task::Program(cases), Some(source)) => {
            stdio::check(&source, cases, settings.tolerance, options)
        }
        (Task::Functions(tests), Some(source)) => code::check(&source, tests, options),
    }
}

pub fn failure(case: usize, test: Option<String>, error: String) -> Failure {
    let mut failure = Failure::default();
    (failure.case, failure.test, failure.error) = (case, test, error);
    failure
}
