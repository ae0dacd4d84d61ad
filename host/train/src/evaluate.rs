//! Plays the eval sets, without training.

use std::num::NonZeroU64;
use std::sync::Arc;

use anyhow::{Result, ensure};
use roundpen_core::{Sampling, seed};
use roundpen_rollout::{Env, EvalSet, GroupPlan, Player};

use crate::folder::RunFolder;
use crate::health::Signs;
use crate::metrics::Tally;
use crate::{Destination, Metrics, Run};

/// So many episodes are held in memory at once.
const EPISODES_AT_ONCE: usize = 1024;
/// For a set without an end, unless the run file says otherwise.
const ENDLESS_TASKS: u64 = 100;

/// A run that is ready to be evaluated.
pub struct Evaluator {
    run: Run,
    player: Player,
    folder: Option<RunFolder>,
}

impl Evaluator {
    /// Loads the weights. With a destination, the traces and metrics are kept there.
    pub fn new(run: Run, destination: Option<Destination>) -> Result<Self> {
        let (_, policy) =
            run.load_policy(run.file.model.adapter.is_some().then(|| run.adapter.clone()))?;
        let folder = destination.map(|destination| destination.open(&run, None)).transpose()?;
        Ok(Self { run, player: Player::new(policy), folder })
    }

    /// Evaluates once. An environment with no eval set is evaluated on its own tasks.
    pub fn evaluate(mut self) -> Result<Metrics> {
        let fallbacks: Vec<_> = self
            .run
            .envs
            .all
            .iter()
            .filter(|env| env.eval_sets.is_empty())
            .map(own_tasks)
            .collect();
        let sets = eval_sets(&self.run).chain(fallbacks.iter().map(|(env, set)| (*env, set)));
        let mut metrics = evaluate(&self.run, &self.player, sets, 0, self.folder.as_ref())?;
        self.run.envs.after_step(0, &mut metrics);
        if let Some(folder) = &mut self.folder {
            folder.append_metrics(0, &metrics)?;
        }
        ensure!(
            metrics.contains_key("eval/reward"),
            "no episode got a reward, so there is no score; see the causes above"
        );
        Ok(metrics)
    }
}

fn own_tasks(env: &Arc<Env>) -> (&Arc<Env>, EvalSet) {
    tracing::info!("env `{}` has no eval set, so it is evaluated on its training tasks", env.name);
    (env, EvalSet { name: env.name.clone(), tasks: env.tasks.clone(), limit: None })
}

pub(crate) fn eval_sets(run: &Run) -> impl Iterator<Item = (&Arc<Env>, &EvalSet)> {
    run.envs.all.iter().flat_map(|env| env.eval_sets.iter().map(move |set| (env, set)))
}

/// The metrics of each set under `eval/<set>/`, and the means over the sets under `eval/`.
pub(crate) fn evaluate<'a>(
    run: &Run,
    player: &Player,
    sets: impl Iterator<Item = (&'a Arc<Env>, &'a EvalSet)>,
    step: u64,
    folder: Option<&RunFolder>,
) -> Result<Metrics> {
    let (file, started) = (&run.file, std::time::Instant::now());
    let sampling = Sampling {
        temperature: file.eval.temperature,
        max_new_tokens: file.eval.max_new_tokens.unwrap_or(file.sampling.max_new_tokens),
        ..file.sampling
    };
    let mut results = Vec::new();
    for (env, set) in sets {
        let limit = set.limit.or(file.eval.tasks).map(NonZeroU64::get);
        let count = [limit, set.tasks.count()].into_iter().flatten().min().unwrap_or(ENDLESS_TASKS);
        // The seeds leave the step out, so that two evaluations differ by the model alone.
        let mut plans = (0..count).map(|task| GroupPlan {
            env: env.clone(),
            tasks: set.tasks.clone(),
            task,
            index: task as usize,
            size: file.eval.samples.get(),
            seed: seed::derive(file.seed, &format!("eval of {}", set.name), &[task]),
            step,
            split: set.name.clone(),
            sampling,
        });
        let (mut tally, mut signs) = (Tally::default(), Signs::default());
        let at_once = EPISODES_AT_ONCE.div_ceil(file.eval.samples.get());
        for done in (0..count).step_by(at_once) {
            if done > 0 {
                tracing::info!("eval set `{}`: {done} of {count} tasks", set.name);
            }
            let groups = run.envs.play(player, plans.by_ref().take(at_once))?;
            folder.map(|folder| folder.append_traces(step, &groups, None)).transpose()?;
            tally.add(&groups);
            signs.add(&groups);
        }
        if let Some(failures) = signs.failures() {
            tracing::warn!("eval set `{}`: {failures}", set.name);
        }
        results.push((env, set, tally.finish()));
    }

    let mut metrics = Metrics::new();
    for name in ["reward", "correct"] {
        let values: Vec<f64> =
            results.iter().filter_map(|(_, _, found)| found.get(name)?.as_f64()).collect();
        if !values.is_empty() {
            metrics.insert(
                format!("eval/{name}"),
                (values.iter().sum::<f64>() / values.len() as f64).into(),
            );
        }
    }
    for (env, set, found) in results {
        let own = format!("env/{}/", env.name);
        for (name, value) in found {
            metrics
                .entry(format!("eval/{}/{}", set.name, name.strip_prefix(&own).unwrap_or(&name)))
                .or_insert(value);
        }
    }
    metrics.insert("time/eval".into(), started.elapsed().as_secs_f64().into());
    Ok(metrics)
}
