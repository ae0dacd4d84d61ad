//! Runs the steps before a task, and those before its grading.

use std::time::Duration;

use roundpen_sdk::{Result, Value, http, json, log};

use super::server::{COMMAND_TIME, describe_response, expect_success, post, run_source};
use super::{Server, python};
use crate::task::Step;

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Stage {
    SetUp,
    Postconfig,
}

impl Server {
    /// Removes what the last episode left, as Windows Agent Arena does.
    pub fn clean_up(&self, is_native: bool) -> Result<()> {
        if !self.settings.clean_start {
            return Ok(());
        }
        if call("close_all", &json!({}))? {
            http::pause(self.settings.setup_delay.get());
        }
        if is_native {
            call("clear_task_files", &json!({}))?;
        }
        Ok(())
    }

    pub fn run_steps(&self, stage: Stage, steps: &[Step]) -> Result<()> {
        let name = if stage == Stage::SetUp { "set-up" } else { "`postconfig`" };
        for (number, step) in (1..).zip(steps) {
            match step {
                Step::Sleep(time) => http::pause(*time),
                Step::Route { route, parameters, .. } => _ = call(route, parameters)?,
                _ => {
                    let wait = self.settings.open_delay.get();
                    // The policy may not have made the file that `postconfig` opens.
                    let source = python::step(step, wait, stage == Stage::Postconfig);
                    let response = run_source(&source, COMMAND_TIME + wait)?;
                    expect_success(&format!("{name} step {number}"), &response)?;
                }
            }
        }
        Ok(())
    }
}

/// Returns whether it worked. These routes fail if a window or file is not there, which the policy
/// can bring about, and Windows Agent Arena goes on.
fn call(route: &str, parameters: &Value) -> Result<bool> {
    let path = format!("/setup/{route}");
    let response = post(&path, parameters, Duration::from_secs(30))?;
    match response.status {
        400 | 404 | 500 => {
            log::warn(format!("{path} did nothing: {}", describe_response(&response)));
            Ok(false)
        }
        _ => expect_success(&path, &response).map(|()| true),
    }
}
