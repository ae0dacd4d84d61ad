//! Checker programs, as open-r1 runs them. Each run has an instance of its own.

use roundpen_sdk::code::{self, Options, Output};
use roundpen_sdk::{Fault, Result};

use crate::task::Case;

const DRIVER: &str = include_str!("checker.py");
const SECONDS: u32 = 10;

pub fn run(checker: &str, case: &Case, printed: &str, seed: u64) -> Result<Output> {
    let filled = |text: &str| -> String {
        text.lines().filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
    };
    let files = [checker.into(), case.input(), filled(&case.output()), filled(printed)];
    let sizes = files.each_ref().map(|file| file.len().to_string()).join(" ");
    let mut options = Options::default();
    (options.time, options.seed) = (Some(SECONDS.into()), seed);
    code::run(DRIVER, format!("{sizes}\n{}", files.concat()).as_bytes(), &options)
}

/// A checker that crashes, meets a limit or prints anything else has refused the output.
pub fn accepts(ran: &Output) -> bool {
    ran.exit_code == 0 && matches!(ran.stdout.trim_ascii(), b"1" | b"100")
}

/// Refuses a checker that does not accept each expected output, or that accepts junk everywhere.
pub fn verify(checker: &str, cases: &[Case]) -> Result<()> {
    let mut has_refused = false;
    for (index, case) in cases.iter().enumerate() {
        let ran = run(checker, case, &case.output(), 0)?;
        if !accepts(&ran) {
            let error = String::from_utf8_lossy(&ran.stderr);
            let why =
                error.lines().last().or(ran.limit.as_deref()).unwrap_or("it gave no 1 or 100");
            return Err(Fault::Task(format!(
                "the row's checker does not accept the expected output of test {}: {why}",
                index + 1
            )));
        }
        has_refused = has_refused || !accepts(&run(checker, case, "?!", 0)?);
    }
    has_refused.then_some(()).ok_or_else(|| {
        Fault::Task("the row's checker accepts junk as the output of every test".into())
    })
}
