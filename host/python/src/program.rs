//! Runs one program, as `roundpen exec --json` does.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use roundpen_core::config::{Size, Time, big_number};
use roundpen_sandbox::{CodeLimits, Program, Streams};
use serde::Deserialize;
use serde_json::Value;

use crate::host::Process;

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Deserialize)]
struct Options {
    arguments: Vec<String>,
    fetch_files: Vec<String>,
    time: Option<Value>,
    fuel: Option<Value>,
    memory: Option<Value>,
    output: Option<Value>,
    packages: Option<PathBuf>,
    seed: u64,
}

impl Options {
    fn limits(&self) -> Result<CodeLimits> {
        let usual = CodeLimits::default();
        let time = self.time.as_ref().map(Time::deserialize).transpose().context("`time`")?;
        let fuel = self.fuel.as_ref().map(big_number).transpose().context("`fuel`")?;
        let size =
            |given: &Option<Value>, usual| given.as_ref().map_or(Ok(usual), Size::deserialize);
        let memory = size(&self.memory, usual.memory).context("`memory`")?;
        // Other sandboxes count megabytes, and such a number would fail honest programs.
        ensure!(
            memory >= Size(64 << 10),
            "`memory` is only {memory}; give a unit, as in \"512MiB\""
        );
        Ok(CodeLimits {
            fuel: CodeLimits::lower_fuel(fuel, time),
            memory,
            output: size(&self.output, usual.output).context("`output`")?,
        })
    }
}

/// Returns the result as JSON, and the files that were fetched.
pub async fn run(
    process: &'static Process,
    code: Vec<u8>,
    stdin: Vec<u8>,
    files: Files,
    options: String,
) -> Result<(String, Files)> {
    let options: Options = serde_json::from_str(&options)?;
    let limits = options.limits()?;
    let runner = process.sandbox.runner(options.packages.as_deref())?;
    let (name, program) = if code.starts_with(b"\0asm") {
        let runner = runner.clone();
        let compiled = tokio::task::spawn_blocking(move || runner.compile(&code)).await?;
        ("main.wasm", compiled.context("cannot run the code")?)
    } else {
        ("main.py", Program::python(code))
    };
    let files = files.into_iter().map(|(name, content)| (name, content.into())).collect();
    let program = program.with_files(files, options.fetch_files)?;
    let arguments = [vec![name.into()], options.arguments].concat();

    let _core = process.programs.acquire().await?;
    let run = runner.run(&program, &arguments, Streams::Given(stdin.into()), limits, options.seed);
    let run = run.await.map_err(|failure| anyhow!(failure))?;
    let result = run.to_json();
    Ok((result.to_string(), run.files.into_iter().map(|(name, it)| (name, it.into())).collect()))
}
