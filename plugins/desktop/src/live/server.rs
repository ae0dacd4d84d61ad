//! The HTTP routes of a machine. A failed request is an outage, and never a reward of 0.

use std::cell::Cell;
use std::time::Duration;

use roundpen_sdk::http::{self, Request, Response};
use roundpen_sdk::{Context, Fault, Result, Value, json, log};

use super::frame::{DECODING_BUDGET, Frame};
use super::python;
use crate::settings::Settings;
use crate::task::{Screen, Task};

const DESKTOP: &str = "desktop";
const EVALUATOR: &str = "evaluator";
pub const COMMAND_TIME: Duration = Duration::from_secs(120);

pub struct Server {
    /// The service that has `/evaluate` and `/task`.
    evaluator: &'static str,
    pub(super) settings: Settings,
    decoding_left: Cell<usize>,
}

impl Server {
    pub fn granted<T>(settings: &Settings, context: &Context<T>) -> Result<Self> {
        let has = |name: &str| context.services.iter().any(|it| it == name);
        if !has(DESKTOP) {
            return Err(Fault::Task(
                "it needs a live machine; give its `urls` and `lease = true` in [service.desktop], \
                 and add \"desktop\" to `grants.services`"
                    .into(),
            ));
        }
        let evaluator = if has(EVALUATOR) { EVALUATOR } else { DESKTOP };
        Ok(Self { evaluator, settings: settings.clone(), decoding_left: DECODING_BUDGET.into() })
    }

    pub fn probe(&self) -> Result<()> {
        let probe = Request::new(DESKTOP, "GET", "/probe").timeout(Duration::from_secs(5));
        expect_success("/probe", &probe.send()?)
    }

    pub fn task(&self, id: &str) -> Result<Task> {
        let escape = |byte: u8| match byte {
            b'-' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        };
        let path = format!("/task/{}", id.bytes().map(escape).collect::<String>());
        let response = Request::new(self.evaluator, "GET", &path).send()?;
        let unknown =
            || Fault::Task(format!("the server has no task `{id}`; give its file as `data`"));
        if is_missing(&response) {
            return Err(unknown());
        }
        expect_success(&path, &response)?;
        let task = Task::read(&response.json().map_err(|_| unknown())?)?;
        matches!(task.screen, Screen::Live(_)).then_some(task).ok_or_else(unknown)
    }

    /// Each attempt fetches a new one. Bytes that equal those of `last` are not decoded again.
    pub fn screenshot(&self, last: Option<&Frame>) -> Result<Frame> {
        let mut error = String::new();
        for attempt in 0..self.settings.screenshot_retries {
            if attempt > 0 {
                http::pause(self.settings.screenshot_retry_delay.get());
            }
            let response = Request::new(DESKTOP, "GET", "/screenshot").send()?;
            let frame = match last.filter(|last| *last.png == *response.body) {
                _ if response.status != 200 => Err(describe_response(&response)),
                _ if response.body.len() < 100 => Err("it has under 100 bytes".into()),
                Some(last) => Ok(last.clone()),
                None => Frame::decode(response.body, &self.decoding_left),
            };
            match frame {
                Ok(frame) => return Ok(frame),
                Err(why) => error = why,
            }
        }
        let attempts = self.settings.screenshot_retries;
        Err(Fault::Unavailable(format!(
            "/screenshot gave no picture in {attempts} attempts: {error}"
        )))
    }

    pub fn act(&self, source: &str) -> Result<()> {
        // A long text takes its time, and must not look like an outage.
        let time = Duration::from_secs(90) + Duration::from_millis(50) * source.len() as u32;
        let mut response = run_source(source, time)?;
        let said = String::from_utf8_lossy(&response.body).to_lowercase();
        if said.contains("failsafeexception") || said.contains("fail-safe triggered") {
            self.run_python(python::LEAVE_CORNER)?;
            response = run_source(source, time)?;
        }
        expect_success("an action", &response)
    }

    fn run_python(&self, code: &str) -> Result<Option<String>> {
        execute(&json!({"command": [self.settings.python, "-c", code], "shell": false}))
    }

    pub fn prints_true(&self, code: &str) -> Result<bool> {
        Ok(self.run_python(code)?.is_some_and(|output| output.trim() == "True"))
    }

    pub fn run_shell(&self, line: &str) -> Result<Option<String>> {
        execute(&json!({"command": line, "shell": true}))
    }

    pub fn send_to_evaluator(&self, task: &Value) -> Result<Response> {
        let request = Request::new(self.evaluator, "POST", "/evaluate").json(task);
        request.timeout(self.settings.evaluate_timeout.get()).send()
    }
}

pub fn post(path: &str, body: &Value, time: Duration) -> Result<Response> {
    Request::new(DESKTOP, "POST", path).json(body).timeout(time).send()
}

pub fn run_source(source: &str, time: Duration) -> Result<Response> {
    post("/execute_windows", &json!({"command": source}), time)
}

/// What a command printed. `None` if the server is there, and says that the command failed: the
/// policy can bring that about, so it is not an outage.
fn execute(command: &Value) -> Result<Option<String>> {
    // The server's own limit must come first.
    let time = COMMAND_TIME + Duration::from_secs(10);
    let response = post("/execute", command, time)?;
    let answer: Value = response.json().unwrap_or_default();
    let is_unknown = python::NO_SUCH_COMMAND.iter().any(|&status| answer["returncode"] == status);
    if is_unknown || (answer["status"] == "error" && !is_missing(&response)) {
        log::warn(format!(
            "a check could not be run, and has not passed: {}",
            describe_response(&response)
        ));
        return Ok(None);
    }
    expect_success("/execute", &response)?;
    let silent =
        || Fault::Unavailable(format!("/execute gave no output: {}", describe_response(&response)));
    Ok(Some(answer["output"].as_str().ok_or_else(silent)?.into()))
}

pub fn is_missing(response: &Response) -> bool {
    response.status == 404
        || (response.status == 500 && describe_response(response).contains("404 Not Found"))
}

pub fn expect_success(what: &str, response: &Response) -> Result<()> {
    let says_error = || response.json::<Value>().is_ok_and(|answer| answer["status"] == "error");
    if response.status == 200 && !says_error() {
        return Ok(());
    }
    Err(Fault::Unavailable(format!("{what} failed: {}", describe_response(response))))
}

pub fn describe_response(response: &Response) -> String {
    let start = String::from_utf8_lossy(&response.body[..response.body.len().min(400)]);
    format!("status {}, {}", response.status, start.trim())
}
