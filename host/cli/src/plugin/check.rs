//! `roundpen plugin check`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::anyhow;
use clap::Args;
use roundpen_audit::CheckReport;
use roundpen_core::{Completion, Policy, PolicyError, Request, Task};

use super::describe;
use crate::audit::sample_tasks;
use crate::lines::Fields;
use crate::options::PluginOptions;
use crate::play::read_replies;
use crate::{CliError, print, runtime};

#[derive(Args)]
pub struct Check {
    /// A built-in's name, a .wasm or .py file, a plugin's folder, or a URL.
    plugin: String,
    #[command(flatten)]
    options: PluginOptions,
    /// Try it on a task of this file. By default on one of its own, or else on a made-up one.
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// The replies of an ordinary episode, one JSON string on each line.
    #[arg(long, value_name = "FILE")]
    replies: Option<PathBuf>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

/// Answers in place of each model that the plugin wants and --llm does not provide.
struct StubModel;

#[async_trait::async_trait]
impl Policy for StubModel {
    async fn reply(&self, _: Request<'_>) -> Result<Completion, PolicyError> {
        Ok(Completion::written("This is a stand-in for a model."))
    }
}

impl Check {
    pub fn run(self) -> Result<(), CliError> {
        let drawn = self
            .data
            .as_deref()
            .map(|path| sample_tasks(path, &Fields::default(), 1))
            .transpose()?;
        let task = drawn.into_iter().flatten().next().map(|it| Task::clone(&it.task));
        let replies = self.replies.as_deref().map(read_replies).transpose()?.unwrap_or_default();
        let runtime = runtime()?;

        let plugin =
            runtime.block_on(self.options.open(&self.plugin, Some(Arc::new(StubModel))))?;
        if !self.json {
            print(describe::as_text(&plugin))?;
        }
        let report = runtime.block_on(CheckReport::run(&plugin, task, &replies))?;
        if self.json {
            let mut described = describe::as_json(&plugin);
            described["trial"] = serde_json::json!(report);
            print(described)?;
        } else {
            print(&report)?;
        }
        match &report.failures()[..] {
            [] => Ok(()),
            failures if report.is_task_made_up => Err(CliError::Work(anyhow!(
                "the plugin failed on: {}. The task was made up; if that is the cause, give a real one with --data",
                failures.join("; ")
            ))),
            failures => {
                Err(CliError::Work(anyhow!("the plugin failed on: {}", failures.join("; "))))
            }
        }
    }
}
