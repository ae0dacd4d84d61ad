//! The played half of a step.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::collect::{Collected, collect};
use crate::prompts::Prompts;
use crate::samplers::{Meter, Version};
use crate::{Metrics, Run};

pub(crate) struct Rollout {
    pub played: Collected,
    /// The places in the data after it. They count only once the step is trained.
    pub prompts: Prompts,
    /// How many steps its policy had been trained.
    pub version: u64,
    /// All tokens of its episodes.
    pub tokens: u64,
    pub metrics: Metrics,
}

impl Rollout {
    pub fn play(
        run: &Run,
        policy: &Version,
        meter: &Meter,
        mut prompts: Prompts,
        step: u64,
    ) -> Result<Self> {
        let started = Instant::now();
        let played = collect(run, &policy.for_training, &mut prompts, step)?;
        let (spent, generating) = (started.elapsed(), meter.take_time());

        let episodes = || played.groups.iter().flat_map(|group| &group.episodes);
        let tokens: usize =
            episodes().flat_map(|it| it.sequences()).map(|it| it.tokens.len()).sum();
        let sampled: usize = episodes().map(|it| it.sampled_tokens()).sum();
        let mut metrics = played.metrics(run, &prompts, step);
        metrics.extend(run.envs.granted.take_metrics(""));
        metrics.insert("tokens/policy".into(), sampled.into());
        metrics.insert("tokens/masked".into(), (tokens - sampled).into());
        if run.file.vllm.is_some() {
            metrics.insert("sampling/staleness".into(), (step - 1 - policy.step).into());
        }
        add_time(&mut metrics, "rollout", spent);
        add_time(&mut metrics, "generation", generating);
        add_time(&mut metrics, "environment", spent.saturating_sub(generating));
        Ok(Self { played, prompts, version: policy.step, tokens: tokens as u64, metrics })
    }
}

pub(crate) fn add_time(metrics: &mut Metrics, name: &str, time: Duration) {
    metrics.insert(format!("time/{name}"), time.as_secs_f64().into());
}
