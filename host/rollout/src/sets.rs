//! Loads the training tasks and the eval sets of an environment.

use anyhow::{Context, Result, ensure};
use roundpen_data::{DataConfig, Purpose, Tasks};
use roundpen_sandbox::{Plugin, Role};

use crate::load::check_name;
use crate::sources::{self, TrainingTasks};
use crate::{EnvConfig, EvalSetConfig, TaskSet};

/// Named tasks to evaluate on.
pub struct EvalSet {
    /// Its name in metrics and traces.
    pub name: String,
    /// Where its tasks come from.
    pub tasks: TaskSet,
    /// Its table in the run file.
    pub config: EvalSetConfig,
}

pub(crate) async fn load(
    config: &mut EnvConfig,
    plugin: &Plugin,
) -> Result<(TrainingTasks, Vec<EvalSet>)> {
    sources::resolve(config)?;
    let of_sources = config.source.iter_mut().map(|source| &mut source.data);
    let of_sets = config.eval.iter_mut().map(|set| &mut set.data);
    for data in of_sources.chain(of_sets).chain([&mut config.data]).flatten() {
        data.task_per_file = plugin.manifest().task_per_file;
    }
    let training = training_tasks(config, plugin).await?;
    let held_out = &training.held_out;
    let wants_own = |config: &EnvConfig| config.eval.iter().any(|set| set.data.is_none());
    // With the user's own rows, the plugin's held-out tasks would measure something else.
    let has_generated = config.eval.is_empty()
        && training.tasks.rows().is_none()
        && TaskSet::generated(plugin, "eval").await?.count() != Some(0);
    if has_generated || (held_out.is_some() && !wants_own(config)) {
        config.eval.push(EvalSetConfig::default());
    }
    let mut sets = Vec::new();
    for set in &mut config.eval {
        let by_default = set.data.as_ref().map_or_else(|| plugin.name().into(), DataConfig::name);
        let name = set.name.get_or_insert(by_default).clone();
        check_name(&name)?;
        ensure!(name != "train", "an eval set cannot be called `train`; give it another `name`");
        let tasks = match (&mut set.data, held_out) {
            (Some(data), _) => {
                Tasks::load(data, Purpose::Eval, &training.sourcing).map(TaskSet::from)
            }
            (None, Some(held_out)) => Ok(held_out.clone().into()),
            (None, None) => TaskSet::generated(plugin, "eval").await,
        };
        let tasks = tasks.with_context(|| format!("the eval set `{name}`"))?;
        sets.push(EvalSet { name, tasks, config: set.clone() });
    }
    Ok((training, sets))
}

async fn training_tasks(config: &mut EnvConfig, plugin: &Plugin) -> Result<TrainingTasks> {
    let of_sources = config.source.iter().filter_map(|source| source.held_out);
    let holds_out = of_sources.chain(config.held_out).any(|held_out| held_out.of(1) > 0);
    let can_do_without = !config.eval.is_empty() && !holds_out;
    let data: Vec<_> = config.source.iter().flat_map(|it| &it.data).chain(&config.data).collect();
    let sourcing = sources::by_column(config, false);
    let tasks = if data.is_empty() {
        ensure!(!holds_out, "`held_out` splits the rows of `data`; set that, or remove it");
        if can_do_without && !plugin.has(Role::Tasks) {
            TaskSet::EMPTY
        } else {
            TaskSet::generated(plugin, "train").await?
        }
    } else if config.only_evaluated && can_do_without && data.iter().any(|it| it.is_remote()) {
        // An evaluation should not wait for gigabytes that it will not use.
        TaskSet::EMPTY
    } else {
        return sources::load(config);
    };
    Ok(TrainingTasks { sourcing, ..tasks.into() })
}
