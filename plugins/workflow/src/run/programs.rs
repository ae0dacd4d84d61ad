//! Programmer and Test, whose code runs in the sandbox.

use roundpen_code_check::extract;
use roundpen_sdk::code::Options;
use roundpen_sdk::json;

use super::ask::{StepError, StepResult, StepRun};
use super::flow::{Check, Effect, Output};
use crate::host::Host;
use crate::settings::{code_options, seconds};
use crate::task::Code;
use crate::text::{clip, paragraphs, words};

const ATTEMPTS: usize = 3;
const REPAIRS: usize = 3;
const FUEL_PER_SECOND: f64 = 5e10;
const HARNESS: &str = include_str!("harness.py");
/// Fails unless its standard input is Python, which it does not run.
pub const COMPILE: &str = "import sys\ncompile(sys.stdin.read(), 'program.py', 'exec')";
const ONE_BLOCK: &str =
    "Reply with the whole code in one Python code block. Use only the standard library.";
const NO_CODE: &str = "there is no code";

/// What a run gave, or why it failed.
type Tried<T> = Result<T, String>;

fn failed_attempt(source: Option<&str>, error: &str) -> String {
    let code = source.map(|source| format!("This code:\n```python\n{}\n```\n", source.trim_end()));
    format!("{}The last attempt failed:\n{}", code.unwrap_or_default(), clip(error, 2000))
}

impl<H: Host> StepRun<'_, H> {
    pub(super) async fn programmer(&self) -> StepResult<Effect> {
        let coding = self.runner.task.code();
        let job = match coding {
            Some(_) => {
                "Write the Python code that the problem asks for, with exactly the required signature."
            }
            None => {
                "Write a Python function `def solve():` that returns the answer in exact form, such as an integer or a Fraction."
            }
        };
        let (previous, mut attempt, mut error) =
            (self.previous_with_feedback(), String::new(), String::new());
        for number in 1..=ATTEMPTS {
            let answer = self.ask(job, &paragraphs([&*previous, &attempt]), ONE_BLOCK).await?;
            let reply = answer.field("code").unwrap_or(&answer.text);
            let source = match coding {
                Some(code) => code.source_in(reply),
                None => extract::definitions(reply, "", |name| name == "solve"),
            };
            let tried = match (&source, coding) {
                (None, _) => Err(NO_CODE.into()),
                (Some(source), Some(code)) => {
                    self.load(code, source)?.map(|()| self.code_output(source))
                }
                (Some(source), None) => self.solve(source)?,
            };
            match tried {
                Ok(output) => return Ok(Effect::from_output(output)),
                Err(why) => error = why,
            }
            // Without the number, the same failure would make the same request, and get a cached reply.
            attempt = format!(
                "{}\nThis is attempt {}.",
                failed_attempt(source.as_deref(), &error),
                number + 1
            );
        }
        Err(StepError::Error(error))
    }

    pub(super) async fn test(&self) -> StepResult<Effect> {
        let verdict = |tried: Tried<()>| {
            let feedback = tried
                .as_ref()
                .map_or_else(|why| format!("TEST_FAILED: {why}"), |()| "TEST_PASSED".into());
            Some(Check { by: self.operator, passed: tried.is_ok(), feedback, corrects: false })
        };
        let Some(code) = self.runner.task.code() else {
            let tried =
                self.input.outputs.first().map(drop).ok_or_else(|| "there is no result".into());
            return Ok(Effect { check: verdict(tried), ..Effect::passes_on() });
        };
        let try_out = |source: Option<&str>| {
            source.map_or(Ok(Err(NO_CODE.into())), |source| self.run_tests(code, source))
        };
        let mut source = self.input.code.clone();
        let mut tried = try_out(source.as_deref())?;
        for number in 1..=REPAIRS {
            let Err(error) = &tried else { break };
            let attempt =
                format!("{}\nThis is repair {number}.", failed_attempt(source.as_deref(), error));
            let answer =
                self.ask("The code failed its tests. Correct it.", &attempt, ONE_BLOCK).await?;
            let repaired = code.source_among_prose(answer.field("code").unwrap_or(&answer.text));
            if repaired.is_some() && repaired != source {
                source = repaired;
                tried = try_out(source.as_deref())?;
            }
        }
        let effect = source.map_or_else(Effect::passes_on, |source| {
            Effect::from_output(self.code_output(&source))
        });
        Ok(Effect { check: verdict(tried), ..effect })
    }

    pub(super) fn code_output(&self, source: &str) -> Output {
        Output {
            text: format!("```python\n{}\n```", source.trim_end()),
            code: Some(source.into()),
            cut_off: false,
        }
    }

    /// Stops before the host's `limits.code_time`, which would put the episode at the floor.
    fn options(&self, runs: usize) -> StepResult<Options> {
        let settings = &self.runner.settings;
        let used = self.runner.code_fuel.get() as f64 / FUEL_PER_SECOND;
        if used + runs as f64 * seconds(&settings.run_timeout)
            > seconds(&settings.execution_timeout)
        {
            return Err(StepError::Error("the episode's time for running code is used up".into()));
        }
        Ok(code_options(&settings.run_timeout, self.runner.seed))
    }

    fn charge(&self, fuel: u64) {
        self.runner.code_fuel.update(|used| used.saturating_add(fuel));
    }

    fn run_program(&self, program: &str, stdin: &str) -> StepResult<Tried<String>> {
        let mut options = self.options(1)?;
        options.output = Some("1MiB".into());
        let ran = self.runner.host.run(program, stdin, &options)?;
        self.charge(ran.fuel);
        Ok(ran.output)
    }

    fn solve(&self, source: &str) -> StepResult<Tried<Output>> {
        let printed = self.run_program(HARNESS, &json!({"source": source}).to_string())?;
        Ok(printed.and_then(|printed| match printed.trim() {
            "" => Err("solve() returned nothing".into()),
            value => Ok(Output { text: value.into(), ..Output::default() }),
        }))
    }

    /// Whether the code loads, and defines what it must. A program that reads input is only compiled.
    fn load(&self, code: &Code, source: &str) -> StepResult<Tried<()>> {
        let Some(tests) = code.functions() else {
            return Ok(self.run_program(COMPILE, source)?.map(drop));
        };
        let entry = code.entry_point().and_then(|entry| words(entry).next()).unwrap_or_default();
        let job = json!({"source": source, "prelude": tests.prelude, "entry": entry});
        Ok(self.run_program(HARNESS, &job.to_string())?.map(drop))
    }

    fn run_tests(&self, code: &Code, source: &str) -> StepResult<Tried<()>> {
        let Some((tests, count)) = code.public() else { return self.load(code, source) };
        // The tests and the code each have the time of a run.
        let mut options = self.options(2)?;
        options.public = count;
        let report = self.runner.host.check(tests, source, &options)?;
        self.charge(report.fuel);
        Ok(report.failure.map_or(Ok(()), |failure| {
            Err(paragraphs([failure.test.as_deref().unwrap_or_default(), &failure.error]))
        }))
    }
}
