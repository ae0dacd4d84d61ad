//! The weighted rewards of an environment, and the outcome that they lead to.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use roundpen_core::{Episode, Grade, Outcome, RewardPart, Task};
use roundpen_sandbox::{Failure, Leases, Plugin, Role, Sandbox};

use crate::checked_tasks::CheckedTasks;
use crate::config::default_retries;
use crate::episode::Attempt;
use crate::episode_error::EpisodeError;
use crate::load::load_plugin;
use crate::outage::{self, Stage};
use crate::tasks::validate;
use crate::{PluginConfig, StoredEpisode, Usage, Verdict};

/// Reward plugins that grade together.
pub struct Rewards {
    all: Vec<Reward>,
    /// How often a failure is tried again.
    pub(crate) retries: u32,
    checked: CheckedTasks,
}

struct Reward {
    plugin: Plugin,
    weight: f64,
    range: (f64, f64),
}

impl Rewards {
    /// One reward by itself, for episodes that were played elsewhere.
    pub async fn load(sandbox: &Sandbox, mut config: PluginConfig) -> Result<Self> {
        Self::resolve(sandbox, &mut config, Path::new("")).await
    }

    /// The same, but writes the resolved settings back, as [`crate::Env::load`] does.
    pub async fn resolve(
        sandbox: &Sandbox,
        config: &mut PluginConfig,
        copies: &Path,
    ) -> Result<Self> {
        let plugin = load_plugin(sandbox, config, Role::Reward, copies).await?;
        Self::new(vec![(plugin, 1.0)], default_retries()).await
    }

    /// Grades a task with a `completion`, or a trace, given as JSON.
    pub async fn score_row(&self, row: String) -> Verdict {
        match StoredEpisode::parse(row) {
            Ok(stored) => Verdict::of(&self.score_stored(stored).await),
            Err(error) => Verdict::ungradable(&format!("{error:#}")),
        }
    }

    /// An episode that did not reach its grading in its run keeps the outcome that it had.
    pub async fn score_stored(&self, stored: StoredEpisode) -> Episode {
        match stored.ungraded {
            Some((outcome, why)) => {
                self.set_outcome(stored.episode, Err(EpisodeError::new(outcome, why)))
            }
            None => self.score(stored.episode).await,
        }
    }

    /// Checks the task of an episode that was played elsewhere, and grades it.
    pub async fn score(&self, episode: Episode) -> Episode {
        // If grading checks the task too, it is validated only after a failure, to assign the blame,
        // or if a grade asks for it.
        let graded_first = self.plugins().all(|plugin| plugin.manifest().score_checks_task);
        let episode = if graded_first { self.grade(episode).await } else { episode };
        let asks =
            |part: &RewardPart| part.grade.as_ref().is_ok_and(|it| it.detail["check_task"] == true);
        if graded_first && episode.outcome == Outcome::Scored && !episode.rewards.iter().any(asks) {
            return episode;
        }
        let (task, mut tried) = (episode.context.task.clone(), 0);
        loop {
            let validated = match graded_first {
                true => self.checked.get_or(&task, Box::pin(self.validate(&task))).await,
                false => self.validate(&task).await,
            };
            match validated {
                Ok(()) if graded_first => return episode,
                Ok(()) => return self.grade(episode).await,
                Err(error) if error.retry(tried, self.retries).await => tried += 1,
                Err(error) => {
                    return self.set_outcome(Episode::new(episode.context), Err(error));
                }
            }
        }
    }

    pub(crate) async fn new(weighted: Vec<(Plugin, f64)>, retries: u32) -> Result<Self> {
        let mut names = HashSet::new();
        let mut all = Vec::new();
        for (plugin, weight) in weighted {
            ensure!(
                names.insert(plugin.name().to_owned()),
                "two rewards are called `{}`; give each a `name`",
                plugin.name()
            );
            let range = async { plugin.start(0).await?.range().await };
            let range =
                range.await.with_context(|| format!("the reward {}", plugin.source().origin()))?;
            all.push(Reward { plugin, weight, range });
        }
        Ok(Self { all, retries, checked: CheckedTasks::default() })
    }

    /// Their plugins.
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.all.iter().map(|reward| &reward.plugin)
    }

    /// A reward and a model that it wants but is not granted, if there is one.
    pub fn missing_model(&self) -> Option<(&str, &str)> {
        // An environment may want its models only for playing.
        self.plugins().filter(|plugin| !plugin.has(Role::Environment)).find_map(|plugin| {
            let mut wanted = plugin.manifest().grants.models.iter();
            let name = wanted.find(|&name| !plugin.grants().models.contains_key(name))?;
            Some((plugin.name(), name.as_str()))
        })
    }

    /// The minimum and maximum of the weighted sum.
    pub fn range(&self) -> (f64, f64) {
        self.all.iter().fold((0.0, 0.0), |(least, most), Reward { weight, range, .. }| {
            let ends = (weight * range.0, weight * range.1);
            (least + ends.0.min(ends.1), most + ends.0.max(ends.1))
        })
    }

    pub(crate) async fn validate(&self, task: &Task) -> Result<(), EpisodeError> {
        for reward in &self.all {
            validate(&reward.plugin, Role::Reward, task).await?;
        }
        Ok(())
    }

    async fn grade(&self, mut episode: Episode) -> Episode {
        let result = self
            .weighted_sum(&mut episode, &Leases::default(), &mut Usage::default())
            .await
            .map(Some);
        let mut attempt = Attempt { episode, result, lost_machine: false };
        if attempt.is_suspect() {
            attempt = Box::pin(outage::attribute(Stage::Grading(self), attempt)).await;
        }
        self.set_outcome(attempt.episode, attempt.result.map(Option::unwrap_or_default))
    }

    /// The weighted sum. If the policy broke one reward and another was down, the policy is blamed.
    pub(crate) async fn weighted_sum(
        &self,
        episode: &mut Episode,
        leases: &Leases,
        usage: &mut Usage,
    ) -> Result<f64, EpisodeError> {
        let mut total = 0.0;
        let mut errors = Vec::new();
        for reward in &self.all {
            let mut tried = 0;
            let (grade, fuel) = loop {
                match reward.score(episode, leases, usage).await {
                    (Err(error), _) if error.retry(tried, self.retries).await => tried += 1,
                    scored => break scored,
                }
            };
            episode.retries += tried;
            match &grade {
                Ok(grade) => total += reward.weight * grade.value,
                Err(error) => errors.push(error.clone()),
            }
            let grade = grade.map_err(|error| error.why);
            episode.rewards.push(RewardPart {
                name: reward.plugin.name().into(),
                weight: reward.weight,
                grade,
                fuel,
            });
        }
        errors.into_iter().min_by_key(|error| !error.outcome.is_floor()).map_or(Ok(total), Err)
    }

    /// Sets an episode's outcome and reward.
    pub(crate) fn set_outcome(
        &self,
        mut episode: Episode,
        graded: Result<f64, EpisodeError>,
    ) -> Episode {
        match graded.map(|graded| graded + episode.step_rewards.iter().sum::<f64>()) {
            Ok(total) => (episode.outcome, episode.reward) = (Outcome::Scored, Some(total)),
            Err(error) => {
                episode.diagnosis = error.diagnosis.or(episode.diagnosis);
                episode.reward = error.outcome.is_floor().then(|| episode.floor(self.range().0));
                (episode.outcome, episode.limit, episode.error) =
                    (error.outcome, error.limit, Some(error.why));
            }
        }
        episode
    }
}

impl Reward {
    async fn score(
        &self,
        episode: &mut Episode,
        leases: &Leases,
        usage: &mut Usage,
    ) -> (Result<Grade, EpisodeError>, u64) {
        let Self { plugin, range: (least, most), .. } = self;
        let mut instance = match plugin.start(episode.context.seed).await {
            Ok(instance) => instance,
            Err(failure) => return (Err(EpisodeError::before_reply(plugin, failure)), 0),
        };
        instance.attach_to_episode(
            episode.replayed_calls.clone(),
            format!("reward/{}", plugin.name()),
            leases,
        );
        // Rounding can put a sum of fractions just outside the range.
        let slack = 1e-9 * (most - least).max(1.0);
        let grade = instance.score(episode).await.and_then(|grade| {
            if (least - slack..=most + slack).contains(&grade.value) {
                return Ok(Grade { value: grade.value.clamp(*least, *most), ..grade });
            }
            Err(Failure::Crashed(format!(
                "it gave {}, outside the {least} to {most} that its `range` declares",
                grade.value
            )))
        });
        let grade = grade.map_err(|it| EpisodeError::after_reply(plugin, &instance, it));
        // A failed attempt is retried, so its calls are not recorded.
        if !grade.as_ref().is_err_and(|error| error.outcome == Outcome::Failed) {
            episode.calls.extend(instance.take_calls());
        }
        usage.record(&instance);
        (grade, instance.fuel())
    }
}
