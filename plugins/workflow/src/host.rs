//! What the workflow needs from outside, behind a trait so that it can be tested natively.

use roundpen_sdk::code::{self, Options, Report};
use roundpen_sdk::llm::{self, Sampling};
use roundpen_sdk::{Message, Result};

pub const EXECUTOR: &str = "executor";
pub const JUDGE: &str = "judge";

/// What a program did.
pub struct RunResult {
    /// What it printed, or why it failed.
    pub output: std::result::Result<String, String>,
    pub fuel: u64,
}

pub trait Host {
    type Call;

    fn start(&self, model: &str, request: &str, sampling: &Sampling) -> Result<Self::Call>;
    fn wait(&self, call: Self::Call) -> Result<Message>;
    fn run(&self, source: &str, stdin: &str, options: &Options) -> Result<RunResult>;
    fn check(
        &self,
        tests: &roundpen_code_check::Task,
        source: &str,
        options: &Options,
    ) -> Result<Report>;
}

pub struct Sandbox;

impl Host for Sandbox {
    type Call = llm::Call;

    fn start(&self, model: &str, request: &str, sampling: &Sampling) -> Result<llm::Call> {
        llm::start(model, [Message::user(request)], sampling)
    }

    fn wait(&self, call: llm::Call) -> Result<Message> {
        call.wait()
    }

    fn run(&self, source: &str, stdin: &str, options: &Options) -> Result<RunResult> {
        let ran = code::run(source, stdin.as_bytes(), options)?;
        let last = &ran.stderr[ran.stderr.len().saturating_sub(1000)..];
        let output = match ran.limit {
            Some(limit) => Err(limit_met(&limit)),
            None if ran.exit_code == 0 => Ok(String::from_utf8_lossy(&ran.stdout).into()),
            None if last.is_empty() => {
                Err(format!("the program exited with status {}", ran.exit_code))
            }
            None => Err(String::from_utf8_lossy(last).trim().into()),
        };
        Ok(RunResult { output, fuel: ran.fuel })
    }

    fn check(
        &self,
        tests: &roundpen_code_check::Task,
        source: &str,
        options: &Options,
    ) -> Result<Report> {
        roundpen_code_check::check(tests, source, options)
    }
}

fn limit_met(limit: &str) -> String {
    format!("the program met the limit on {}", if limit == "fuel" { "time" } else { limit })
}
