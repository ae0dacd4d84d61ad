//! SandboxFusion's `/run_code`.

mod cores;
mod jobs;
mod lanes;
mod wire;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use roundpen_core::blob::sha256;
use roundpen_core::config::{Size, Time};
use roundpen_core::text::excerpt;
use roundpen_http::Refusal;
use roundpen_sandbox::{
    CodeLimits, Failure, Limit, Program, ProgramResult, Runner, Sandbox, Streams, Termination,
    fuel_for,
};
use tokio::runtime::Handle;

use crate::body::Body;
use crate::{Bounds, Service, Shared, task};
use jobs::Jobs;
use lanes::Lanes;
pub(crate) use wire::{RunCodeRequest, RunCodeResponse};

/// A program is first tried with this much memory, which most never reach.
const SMALL_MEMORY: Size = Size(128 << 20);
const OUTPUT: Size = Size(16 << 20);
/// verl gives up ten seconds after the sum of its two timeouts, and must hear the 504 before that.
const SLACK_SECONDS: f64 = 8.0;
const MAX_WAIT_SECONDS: f64 = 3600.0;
const MAX_MODULES_NAMED: usize = 50;

pub(crate) struct Programs {
    runner: Arc<Runner>,
    /// Their own, so that plugins do not slow them.
    threads: Handle,
    lanes: Lanes,
    jobs: Jobs,
    missing_modules: Mutex<HashSet<String>>,
}

/// A request that has been checked.
struct Order {
    program: Program,
    stdin: Bytes,
    limits: CodeLimits,
}

impl Programs {
    /// Makes the interpreter if need be, so that no request waits for that.
    pub async fn new(packages: Option<&Path>) -> Result<Self> {
        let lanes = Lanes::new(crate::cores());
        let runner = Sandbox::new().with_programs(lanes.count).runner(packages)?;
        let threads = tokio::runtime::Builder::new_multi_thread().enable_time().build()?;
        let programs = Self {
            runner,
            threads: Box::leak(Box::new(threads)).handle().clone(),
            lanes,
            jobs: Jobs::default(),
            missing_modules: Mutex::default(),
        };
        let (stdin, limits) = Default::default();
        programs.run(&Order { program: Program::python(""), stdin, limits }).await?;
        Ok(programs)
    }

    pub fn running(&self) -> usize {
        self.lanes.taken()
    }

    /// A program that has exited before the tests at its end has not passed them.
    async fn run_with_tests(&self, order: &Order) -> Result<ProgramResult, Failure> {
        let mut run = self.run(order).await?;
        if run.may_have_skipped_tests(&order.program) {
            let skipped = self
                .lanes
                .run(false, || self.runner.has_skipped_tests(&order.program, run.exit_line))
                .await?;
            if skipped {
                run.termination = Termination::Exited(1);
                run.stderr.extend(b"the program exited before the tests at its end had passed\n");
            }
        }
        Ok(run)
    }

    async fn run(&self, order: &Order) -> Result<ProgramResult, Failure> {
        let arguments = ["main.py".to_owned()];
        let start = |memory| {
            let (input, limits) = (order.stdin.clone(), CodeLimits { memory, ..order.limits });
            self.runner.run(&order.program, &arguments, Streams::Given(input), limits, 0)
        };
        let (most, small) = (order.limits.memory, Size(order.limits.memory.0.min(SMALL_MEMORY.0)));
        let run_in = async |is_large, memory| match self.lanes.run(is_large, || start(memory)).await
        {
            // The wall clock has run on while it waited.
            Err(Failure::Timeout(_)) => self.lanes.run(is_large, || start(memory)).await,
            result => result,
        };
        let run = run_in(false, small).await?;
        if small == most || !matches!(run.termination, Termination::Limit(Limit::Memory(_))) {
            return Ok(run);
        }
        drop(run);
        run_in(true, most).await
    }

    fn warn_of(&self, modules: &[String]) {
        let mut named = self.missing_modules.lock().unwrap_or_else(PoisonError::into_inner);
        for module in modules {
            if named.len() < MAX_MODULES_NAMED && named.insert(module.clone()) {
                tracing::warn!(
                    "a program failed for want of the module {module:?}; if it is pure Python, offer it with --packages"
                );
            }
        }
    }
}

impl Order {
    fn new(mut request: RunCodeRequest, bounds: Bounds) -> Result<Self, Refusal> {
        let files = request.take_files()?;
        let time = Duration::from_secs_f64(request.run_timeout.min(bounds.time.0.as_secs_f64()));
        let megabytes = request.memory_limit_mb.filter(|&it| it > 0.0).unwrap_or(f64::INFINITY);
        let memory = Size(bounds.memory.0.min((megabytes * f64::from(1 << 20)) as usize));
        let program = Program::python(request.code).with_files(files, request.fetch_files);
        Ok(Self {
            program: program.map_err(Refusal::invalid)?,
            stdin: request.stdin.unwrap_or_default().into(),
            limits: CodeLimits { fuel: fuel_for(Time(time)), memory, output: OUTPUT },
        })
    }
}

pub(crate) async fn run_code(State(service): Shared, body: Body) -> Result<Response, Refusal> {
    let request: RunCodeRequest = body.parse()?;
    if request.run_timeout < 0.0 || request.compile_timeout < 0.0 {
        return Err(Refusal::invalid("`run_timeout` and `compile_timeout` must be 0 or more"));
    }
    if !request.language.eq_ignore_ascii_case("python") {
        let language = excerpt(&request.language, 50);
        let why =
            format!("the language `{language}` is not supported; this server runs only `python`");
        return Ok(Json(RunCodeResponse::error(why)).into_response());
    }
    let seconds = request.compile_timeout + request.run_timeout + SLACK_SECONDS;
    let (digest, order) = body.with(|bytes| (sha256([bytes]), Order::new(request, service.bounds)));
    let (order, place, programs) = (order?, { body }.place, &service.programs);
    let job = programs.jobs.find_or(digest, || {
        let work = answer(service.clone(), order).map(move |answer| (answer, place).0);
        task::on(&programs.threads, work)
    });
    let answer = job.wait(Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS))).await?;
    Ok(([(CONTENT_TYPE, "application/json")], answer).into_response())
}

async fn answer(service: Arc<Service>, order: Order) -> Bytes {
    let (programs, metrics) = (&service.programs, &service.metrics);
    let response = match programs.run_with_tests(&order).await {
        Ok(run) => {
            let termination = match run.termination {
                Termination::Exited(_) => "exited",
                Termination::Limit(limit) => limit.code_name(),
            };
            metrics.program(termination, run.fuel);
            metrics.missing_modules.inc_by((!run.missing_modules.is_empty()).into());
            programs.warn_of(&run.missing_modules);
            RunCodeResponse::of(run)
        }
        Err(failure) => {
            metrics.program("failed", 0);
            tracing::warn!("a program could not be run: {failure}");
            RunCodeResponse::error(failure.to_string())
        }
    };
    serde_json::to_vec(&response).unwrap_or_default().into()
}
