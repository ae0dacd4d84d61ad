//! The sources that an environment's training tasks come from, and what is held out of each.

use anyhow::{Context, Result, ensure};
use roundpen_core::config::suggest;
use roundpen_data::{DataConfig, Purpose, SourceRule, Tasks};
use serde::{Deserialize, Serialize};

use crate::{EnvConfig, HeldOut, TaskSet};

/// An `[[env.source]]` table.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceConfig {
    /// Names it in metrics and traces. By default its file's name.
    pub name: Option<String>,
    /// The tasks. Without it, the rows of the environment's `data` that name this source.
    #[serde(serialize_with = "DataConfig::serialize_short")]
    pub data: Option<DataConfig>,
    /// Its share of the environment's prompts. By default 1.
    pub weight: Option<f64>,
    /// The least share of each step's prompts that it gets.
    pub min_share: Option<f64>,
    /// How much of it is evaluated on instead.
    pub held_out: Option<HeldOut>,
}

/// Training tasks that are walked through in an order of their own.
pub struct TaskSource {
    /// Absent for all tasks of an environment that has no sources.
    pub name: Option<String>,
    /// The tasks.
    pub tasks: TaskSet,
    /// Its share of the environment's prompts.
    pub weight: f64,
    /// The least share of each step's prompts that it gets.
    pub min_share: f64,
}

/// An environment's own tasks.
pub(crate) struct TrainingTasks {
    /// Those that are trained on. There is at least one.
    pub sources: Vec<TaskSource>,
    /// The tasks of them all.
    pub tasks: TaskSet,
    pub held_out: Option<Tasks>,
    /// How the rows of an eval set get their sources.
    pub sourcing: SourceRule,
}

impl From<TaskSet> for TrainingTasks {
    fn from(tasks: TaskSet) -> Self {
        let only = TaskSource { name: None, tasks: tasks.clone(), weight: 1.0, min_share: 0.0 };
        Self { sources: vec![only], tasks, held_out: None, sourcing: SourceRule::None }
    }
}

/// Fills in each source's name, and rejects settings that contradict each other.
pub(crate) fn resolve(config: &mut EnvConfig) -> Result<()> {
    let mut names = Vec::<String>::new();
    for source in &mut config.source {
        let name = source.name.clone().or(source.data.as_ref().map(DataConfig::name));
        let name = name.context("an [[env.source]] table needs a `name` or `data`; add one")?;
        ensure!(
            !name.is_empty() && !name.contains(char::is_control),
            "the `name` {name:?} cannot be part of a metric's name; choose another"
        );
        ensure!(
            !names.iter().any(|other| other.eq_ignore_ascii_case(&name)),
            "two sources are called `{name}`; give each a `name`"
        );
        ensure!(
            source.data.is_some() || config.data.is_some(),
            "the source `{name}` has no tasks; set its `data`, or that of the environment"
        );
        source.name = Some(name.clone());
        names.push(name);
    }
    let has_own_data = |source: &SourceConfig| source.data.is_some();
    ensure!(
        config.data.is_none()
            || config.source_column.is_some()
            || config.source.is_empty()
            || !config.source.iter().all(has_own_data),
        "its `data` belongs to no source; move it into an [[env.source]] table, or set `source_column`"
    );
    ensure!(
        config.source_column.is_none()
            || config.data.is_some()
            || config.eval.iter().any(|set| set.data.is_some()),
        "`source_column` tells apart the rows of the environment's `data`; set that, or remove it"
    );
    Ok(())
}

/// How rows of the environment's `data`, or of an eval set, get their sources.
pub(crate) fn by_column(config: &EnvConfig, required: bool) -> SourceRule {
    if config.source.is_empty() && config.source_column.is_none() {
        return SourceRule::None;
    }
    let known = config.source.iter().filter_map(|source| source.name.clone()).collect();
    SourceRule::Column { column: config.source_column.clone(), known, required }
}

/// Reads the rows of an environment that has some.
pub(crate) fn load(config: &mut EnvConfig) -> Result<TrainingTasks> {
    let parts = read(config)?;
    let counts = held_out_counts(config.held_out, &parts)?;
    let label = |it: &SourceConfig| {
        it.name.as_ref().map_or("the data".into(), |name| format!("the source `{name}`"))
    };
    let wanted = parts.iter().zip(counts).map(|((it, all), count)| (label(it), all.clone(), count));
    let (rests, held_out) = Tasks::hold_out(&wanted.collect::<Vec<_>>())?;

    let mut sourcing = by_column(config, false);
    if let SourceRule::Column { known, .. } = &mut sourcing {
        *known = parts.iter().filter_map(|(source, _)| source.name.clone()).collect();
    }
    let sources = parts.into_iter().zip(rests).map(|((source, _), rest)| TaskSource {
        name: source.name,
        tasks: rest.into(),
        weight: source.weight.unwrap_or(1.0),
        min_share: source.min_share.unwrap_or_default(),
    });
    let sources: Vec<_> = sources.filter(|it| it.weight > 0.0 || it.min_share > 0.0).collect();
    let trained: Vec<_> = sources.iter().filter_map(|it| it.tasks.rows().cloned()).collect();
    let all = Tasks::mixed(&trained).filter(|_| sources.iter().any(|it| it.weight > 0.0));
    let tasks = all.context("every source has a `weight` of 0; raise one")?.into();
    Ok(TrainingTasks { sources, tasks, held_out, sourcing })
}

/// The sources that have a table, and then the others that the rows name.
fn read(config: &mut EnvConfig) -> Result<Vec<(SourceConfig, Tasks)>> {
    let sourcing = by_column(config, true);
    let mut shared = Vec::new();
    if let Some(data) = &mut config.data {
        let all = Tasks::load(data, Purpose::Train, &sourcing)?;
        if matches!(sourcing, SourceRule::None) {
            return Ok(vec![(SourceConfig::default(), all)]);
        }
        shared = all.by_source();
    }
    let named: Vec<_> = shared.iter().map(|(name, _)| name.clone()).collect();
    let mut parts = Vec::new();
    for source in &mut config.source {
        let name = source.name.clone().unwrap_or_default();
        let among_shared = shared.iter().position(|(other, _)| *other == name);
        let tasks = if let Some(data) = &mut source.data {
            ensure!(
                among_shared.is_none(),
                "rows of the environment's `data` name the source `{name}`, which has its own; give that another `name`"
            );
            Tasks::load(data, Purpose::Train, &SourceRule::Named(name.clone()))
                .with_context(|| format!("the source `{name}`"))?
        } else {
            let remedy = || suggest(&name, named.iter().map(String::as_str));
            let unknown = || format!("no row of `data` has the source `{name}`; {}", remedy());
            shared.remove(among_shared.with_context(unknown)?).1
        };
        parts.push((source.clone(), tasks));
    }
    let unlisted = |name| SourceConfig { name: Some(name), ..SourceConfig::default() };
    parts.extend(shared.into_iter().map(|(name, tasks)| (unlisted(name), tasks)));
    Ok(parts)
}

/// For each source its own number, or else its part of the environment's.
fn held_out_counts(common: Option<HeldOut>, parts: &[(SourceConfig, Tasks)]) -> Result<Vec<usize>> {
    let sharing = parts.iter().filter(|(source, _)| source.held_out.is_none());
    let sizes: Vec<_> = sharing.map(|(_, tasks)| tasks.count()).collect();
    ensure!(
        common.is_none() || !sizes.is_empty(),
        "every source has its own `held_out`, so that of the environment does nothing; remove it"
    );
    let all = common.map_or(0, |held_out| held_out.of(sizes.iter().sum()));
    let mut shares = apportion(all, &sizes).into_iter();
    let count = |(source, tasks): &(SourceConfig, Tasks)| match source.held_out {
        Some(own) => own.of(tasks.count()),
        None => shares.next().unwrap_or_default(),
    };
    Ok(parts.iter().map(count).collect())
}

/// Divides `count` in proportion to `sizes`. Where possible, each source gives a row and keeps a row.
fn apportion(count: usize, sizes: &[usize]) -> Vec<usize> {
    if sizes.len() == 1 || count >= sizes.iter().sum() {
        return vec![count; sizes.len()];
    }
    let mut given = vec![0; sizes.len()];
    for _ in 0..count {
        let due = |&at: &usize| {
            let part = (given[at] as f64 + 0.5) / sizes[at] as f64;
            // The bits of positive numbers are ordered as the numbers are.
            (given[at] + 1 >= sizes[at], given[at] > 0, part.to_bits())
        };
        let next = (0..sizes.len()).min_by_key(due).unwrap_or_default();
        given[next] += 1;
    }
    given
}

#[cfg(test)]
mod tests {
    use super::apportion;

    #[test]
    fn held_out_rows_are_divided_by_size_and_no_source_is_skipped_or_emptied() {
        assert_eq!(apportion(10, &[60, 30, 10]), [6, 3, 1]);
        assert_eq!(apportion(10, &[7000, 20, 1]), [9, 1, 0]);
        assert_eq!(apportion(1, &[5, 50]), [0, 1]);
        assert_eq!(apportion(10, &[10, 2]), [9, 1]);
    }
}
