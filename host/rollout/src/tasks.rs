//! Where an environment's tasks come from.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use roundpen_core::{Task, TaskFile};
use roundpen_sandbox::{Failure, Plugin, Role};

use crate::Env;
use crate::blame::Setback;

/// Tasks by their index. Clones share them.
#[derive(Clone)]
pub struct TaskSet(Origin);

#[derive(Clone)]
enum Origin {
    File(Arc<TaskFile>),
    Plugin { plugin: Plugin, split: &'static str, count: Option<u64> },
}

/// What a check of some tasks found.
pub struct TaskReport {
    /// How many were looked at.
    pub checked: u64,
    /// How many of them cannot be played or graded.
    pub unusable: u64,
    /// Where the first of those is, and what is wrong with it.
    pub first_problem: Option<String>,
}

impl TaskSet {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self(Origin::File(Arc::new(TaskFile::open(path)?))))
    }

    pub(crate) async fn generated(plugin: &Plugin, split: &'static str) -> Result<Self> {
        let origin = plugin.source().origin();
        ensure!(
            plugin.has(Role::Tasks),
            "{origin} makes no tasks of its own; set `data` to a JSON Lines file"
        );
        plugin.check(Role::Tasks).await?;
        let count = async { plugin.start(0).await?.count_tasks(split).await };
        let count = count.await.with_context(|| format!("{origin} cannot count its tasks"))?;
        Ok(Self(Origin::Plugin { plugin: plugin.clone(), split, count }))
    }

    /// How many there are. `None` means without end.
    pub fn count(&self) -> Option<u64> {
        match &self.0 {
            Origin::File(file) => Some(file.count() as u64),
            Origin::Plugin { count, .. } => *count,
        }
    }

    /// The index of the task with this id.
    pub fn find(&self, id: &str) -> Option<u64> {
        match &self.0 {
            Origin::File(file) => file.find(id).map(|index| index as u64),
            Origin::Plugin { split, count, .. } => {
                let bare =
                    id.strip_prefix(split).and_then(|rest| rest.strip_prefix('/')).unwrap_or(id);
                bare.parse().ok().filter(|&index| count.is_none_or(|count| index < count))
            }
        }
    }

    pub(crate) async fn get(&self, index: u64) -> Result<Task, Setback> {
        match &self.0 {
            Origin::File(file) => {
                file.get(index as usize).map_err(|error| Setback::ours("the data", &error))
            }
            Origin::Plugin { plugin, split, .. } => {
                let row = async { plugin.start(0).await?.task(split, index).await };
                let row =
                    row.await.map_err(|failure: Failure| Setback::before_reply(plugin, failure))?;
                Ok(Task { id: format!("{split}/{index}"), row })
            }
        }
    }

    /// Where a task is, for messages.
    pub(crate) fn place(&self, index: u64) -> String {
        match &self.0 {
            Origin::File(file) => file.place(index as usize),
            Origin::Plugin { split, .. } => format!("task {split}/{index}"),
        }
    }
}

impl Env {
    /// Has the environment and its rewards check up to `most` tasks, spread evenly over the set.
    pub async fn check_tasks(&self, tasks: &TaskSet, most: u64) -> TaskReport {
        let count = tasks.count().unwrap_or(most);
        let mut report = TaskReport { checked: count.min(most), unusable: 0, first_problem: None };
        for nth in 0..report.checked {
            let index = nth * (count / report.checked);
            if let Err(setback) = async { self.validate(&tasks.get(index).await?).await }.await {
                report.unusable += 1;
                report
                    .first_problem
                    .get_or_insert_with(|| format!("{}: {}", tasks.place(index), setback.why));
            }
        }
        report
    }

    /// Finds a task's faults while they cannot yet be the policy's.
    pub(crate) async fn validate(&self, task: &Task) -> Result<(), Setback> {
        validate(&self.plugin, Role::Environment, task).await?;
        self.rewards.validate(task).await
    }
}

pub(crate) async fn validate(plugin: &Plugin, role: Role, task: &Task) -> Result<(), Setback> {
    let validated = async { plugin.start(0).await?.validate(role, Some(task)).await };
    validated.await.map_err(|failure| Setback::before_reply(plugin, failure))
}
