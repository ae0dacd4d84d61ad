//! The `code` import of plugins.

use std::time::Duration;

use roundpen_core::config::{Size, Time, explain};
use serde::Deserialize;
use serde_json::json;

use super::check::Terms;
use super::{CodeLimits, Ending, Program, Streams, fuel_for};
use crate::bindings::{code, types};
use crate::imports::PluginState;
use crate::memory::Share;
use crate::meter::FUEL_PER_BYTE;
use crate::{Failure, Fault, Limit};

/// Of a program that was stopped, a plugin gets so much output. All of a flood might not fit into it.
const OUTPUT_AFTER_LIMIT: usize = 64 << 10;

type Answer<T> = wasmtime::Result<Result<T, types::Fault>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    time: Option<Time>,
    memory: Option<Size>,
    output: Option<Size>,
    seed: u64,
    each: bool,
    public: Option<u32>,
}

impl PluginState {
    fn terms(&self, language: &str, options: &str) -> Result<Terms, Failure> {
        let wrong = |why: String| Failure::Fault(Fault::Settings(why));
        if language != "python" {
            return Err(wrong(format!("code in `{language}` cannot be run; use `python`")));
        }
        let options: Options =
            serde_json::from_str(if options.is_empty() { "{}" } else { options }).map_err(
                |error| {
                    wrong(explain(error.to_string().split(" at line ").next().unwrap_or_default()))
                },
            )?;
        let time = options.time.unwrap_or(Time(Duration::from_secs(2)));
        let limits = CodeLimits {
            fuel: fuel_for(time),
            memory: options.memory.unwrap_or(CodeLimits::default().memory),
            output: options.output.unwrap_or(Size(32 << 20)),
        };
        if limits.fuel == 0 || time.0 > self.limits.code_time.0 {
            return Err(wrong(format!(
                "a `time` of {time} must be above 0 and within `limits.code_time`, which is {}",
                self.limits.code_time
            )));
        }
        if limits.memory.max(limits.output) > self.limits.code_memory {
            return Err(wrong(format!(
                "`memory` and `output` must be within `limits.code_memory`, which is {}",
                self.limits.code_memory
            )));
        }
        Ok(Terms { limits, seed: options.seed, each: options.each, public: options.public })
    }

    /// Counts the fuel that code has used, and turns our own failures into an outage.
    fn answer<T>(&mut self, result: Result<(T, u64), Failure>) -> Answer<T> {
        Ok(match result {
            Ok((answer, fuel)) => {
                self.own.code_fuel = self.own.code_fuel.saturating_add(fuel);
                if self.own.code_fuel > fuel_for(self.limits.code_time) {
                    return Err(Limit::CodeTime(self.limits.code_time).into());
                }
                Ok(answer)
            }
            Err(Failure::Fault(Fault::Settings(why))) => Err(types::Fault::Settings(why)),
            Err(Failure::Fault(Fault::Task(why))) => Err(types::Fault::Task(why)),
            Err(ours) => Err(types::Fault::Unavailable(format!("cannot run code: {ours}"))),
        })
    }

    /// An instance's start is not in any program's fuel, and the wall clock stands still meanwhile.
    fn charge_for(&self, bytes: usize) {
        self.fuel.charge(1_000_000 + bytes as u64 * FUEL_PER_BYTE);
    }
}

/// A program cannot wait for room once it runs, since it holds a core and a slot of the interpreter.
async fn room_for(mut share: Share, terms: &Result<Terms, Failure>) -> Share {
    share.grow_to(terms.as_ref().map_or(0, |terms| terms.limits.memory.0)).await;
    share
}

impl code::Host for PluginState {
    async fn run(
        &mut self,
        language: String,
        source: String,
        stdin: Vec<u8>,
        options: String,
    ) -> Answer<code::Output> {
        self.charge_for(source.len() + stdin.len());
        let (terms, own) = (self.terms(&language, &options), &self.own);
        let _room = room_for(own.memory(), &terms).await;
        let (runner, stopwatch) = (own.runner.clone(), own.stopwatch.clone());
        let run = async {
            let Terms { limits, seed, .. } = terms?;
            let mut run = runner
                .run(
                    &Program::python(source),
                    &["solution.py".into()],
                    Streams::Given(stdin.into()),
                    limits,
                    seed,
                )
                .await?;
            let (limit, exit_code) = match run.ending {
                Ending::Exited(status) => (None, status),
                Ending::Limit(limit) => {
                    run.stdout.truncate(OUTPUT_AFTER_LIMIT);
                    run.stderr.truncate(OUTPUT_AFTER_LIMIT);
                    (Some(limit.code_name().into()), -1)
                }
            };
            let extra = json!({"missing_modules": run.missing_modules}).to_string();
            Ok((
                code::Output {
                    limit,
                    exit_code,
                    stdout: run.stdout,
                    stderr: run.stderr,
                    fuel: run.fuel,
                    extra,
                },
                run.fuel,
            ))
        };
        self.answer(stopwatch.pause(run).await)
    }

    async fn prepare(&mut self, language: String, tests: String, options: String) -> Answer<()> {
        self.charge_for(tests.len());
        let (terms, runner, stopwatch) =
            (self.terms(&language, &options), self.own.runner.clone(), self.own.stopwatch.clone());
        self.answer(
            stopwatch
                .pause(async { runner.prepare(&tests, &terms?).await.map(|()| ((), 0)) })
                .await,
        )
    }

    async fn check(
        &mut self,
        language: String,
        source: String,
        tests: String,
        options: String,
    ) -> Answer<code::Report> {
        self.charge_for(source.len() + tests.len());
        let (terms, runner, stopwatch) =
            (self.terms(&language, &options), self.own.runner.clone(), self.own.stopwatch.clone());
        let _room = room_for(self.own.memory(), &terms).await;
        let check = async {
            let ledger = runner.check(&source, &tests, &terms?).await?;
            let report = code::Report {
                limit: ledger.limit.map(|limit| limit.code_name().into()),
                passed: ledger.verdicts.iter().filter(|&&passed| passed).count() as u32,
                total: ledger.verdicts.len() as u32,
                fuel: ledger.fuel,
                extra: json!(ledger).to_string(),
            };
            Ok((report, ledger.fuel))
        };
        self.answer(stopwatch.pause(check).await)
    }
}
