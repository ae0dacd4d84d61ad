//! The settings of a run.

mod by_source;
mod changes;
mod overrides;
mod paths;
mod ranges;
mod read;
mod tidy;

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use roundpen_core::Sampling;
use roundpen_core::config::{Size, word};
use roundpen_model::{LoraConfig, ModelConfig};
use roundpen_rollout::{EnvConfig, EvalSet, PluginConfig};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{LlmConfig, Purpose, ServiceConfig};
pub(crate) use changes::changes;

/// The version of the run file, of the lines of `metrics.jsonl`, and of checkpoints.
pub(crate) const FORMAT: u32 = 1;

/// A run file, with its overrides applied and its paths made absolute.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunFile {
    #[serde(skip)]
    pub(crate) path: PathBuf,
    format: u32,
    /// All the randomness of the run.
    pub seed: u64,
    /// The policy.
    pub model: ModelConfig,
    /// Absent until it is resolved, since an adapter to start from brings its own.
    pub(crate) lora: Option<LoraConfig>,
    /// How replies are drawn in training.
    pub sampling: Sampling,
    pub(crate) train: TrainConfig,
    pub(crate) eval: EvalConfig,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) llm: BTreeMap<String, LlmConfig>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) service: BTreeMap<String, ServiceConfig>,
    pub(crate) env: Vec<EnvConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) observer: Vec<PluginConfig>,
}

impl Default for RunFile {
    fn default() -> Self {
        Self {
            path: PathBuf::new(),
            format: FORMAT,
            seed: 42,
            model: ModelConfig::default(),
            lora: None,
            sampling: Sampling::default(),
            train: TrainConfig::default(),
            eval: EvalConfig::default(),
            llm: BTreeMap::new(),
            service: BTreeMap::new(),
            env: Vec::new(),
            observer: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TrainConfig {
    pub steps: u64,
    pub prompts_per_step: usize,
    pub group_size: usize,
    /// Makes each source a group of so many tasks, with one episode each.
    pub samples_per_source: Option<usize>,
    /// A group without a gradient is left out of the loss, and another is played in its place.
    pub drop_flat_groups: bool,
    /// The most groups that a step plays in the place of others, in times `prompts_per_step`.
    pub max_refill: f64,
    pub learning_rate: f64,
    pub warmup_steps: u64,
    pub schedule: Schedule,
    pub weight_decay: f64,
    pub adam_beta1: f64,
    pub adam_beta2: f64,
    pub adam_epsilon: f64,
    /// 0 turns clipping off.
    pub max_grad_norm: f64,
    /// How far a token's probability ratio may move before its gradient stops.
    pub epsilon: f64,
    pub updates_per_step: NonZeroUsize,
    pub micro_batch_tokens: NonZeroUsize,
    pub activation_memory: Size,
    /// 0 saves only at the end.
    pub checkpoint_every: u64,
    /// The share of `rejected` and `failed` episodes above which the run stops.
    pub max_failure_rate: f64,
}

impl Default for TrainConfig {
    fn default() -> Self {
        Self {
            steps: 300,
            prompts_per_step: 8,
            group_size: 8,
            samples_per_source: None,
            drop_flat_groups: false,
            max_refill: 3.0,
            learning_rate: 1e-5,
            warmup_steps: 10,
            schedule: Schedule::Cosine,
            weight_decay: 0.01,
            adam_beta1: 0.9,
            adam_beta2: 0.999,
            adam_epsilon: 1e-8,
            max_grad_norm: 1.0,
            epsilon: 0.2,
            updates_per_step: NonZeroUsize::MIN,
            micro_batch_tokens: const { NonZeroUsize::new(4096).unwrap() },
            activation_memory: Size(4 << 30),
            checkpoint_every: 50,
            max_failure_rate: 0.5,
        }
    }
}

/// How the learning rate falls after the warm-up.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Schedule {
    Constant,
    Linear,
    Cosine,
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        word(deserializer, "\"constant\", \"linear\" or \"cosine\"", |text| match text {
            "constant" => Some(Self::Constant),
            "linear" => Some(Self::Linear),
            "cosine" => Some(Self::Cosine),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EvalConfig {
    /// 0 turns evaluation during training off.
    pub every: u64,
    /// The most tasks of a set that has no `tasks` of its own.
    pub tasks: Option<NonZeroU64>,
    pub samples: NonZeroUsize,
    pub temperature: f64,
    pub top_p: Option<f64>,
    pub top_k: Option<usize>,
    pub max_new_tokens: Option<NonZeroUsize>,
    pub max_total_tokens: Option<NonZeroUsize>,
    pub thinking: Option<bool>,
}

impl Default for EvalConfig {
    fn default() -> Self {
        Self {
            every: 25,
            tasks: None,
            samples: NonZeroUsize::MIN,
            temperature: 0.0,
            top_p: None,
            top_k: None,
            max_new_tokens: None,
            max_total_tokens: None,
            thinking: None,
        }
    }
}

impl EvalConfig {
    /// How many tasks of a set are played.
    pub fn count(&self, set: &EvalSet) -> u64 {
        const OF_ENDLESS: u64 = 100;

        let limit = set.config.tasks.or(self.tasks).map(NonZeroU64::get);
        limit.into_iter().chain(set.tasks.count()).min().unwrap_or(OF_ENDLESS)
    }
}

/// A mistyped size should be an error, and not a machine that swaps.
const MAX_EPISODES_PER_STEP: usize = 1 << 20;

impl RunFile {
    /// As TOML, with every default spelled out. It can be run again.
    pub fn to_toml(&self) -> Result<String> {
        if self.train.samples_per_source.is_some() {
            return by_source::to_toml(self);
        }
        Ok(toml::to_string(self)?)
    }

    /// Starts from the PEFT adapter in `folder`, whatever the file says of adapters.
    pub fn use_adapter(&mut self, folder: &Path) -> Result<()> {
        (self.model.adapter, self.lora) = (Some(std::path::absolute(folder)?), None);
        Ok(())
    }

    /// The folder that its paths are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// A set's own settings, else those of `[eval]`, else those of `[sampling]`.
    pub(crate) fn eval_sampling(&self, set: &EvalSet) -> Sampling {
        let (own, eval, base) = (&set.config, &self.eval, &self.sampling);
        Sampling {
            temperature: own.temperature.unwrap_or(eval.temperature),
            top_p: own.top_p.or(eval.top_p).unwrap_or(base.top_p),
            top_k: own.top_k.or(eval.top_k).unwrap_or(base.top_k),
            max_new_tokens: own
                .max_new_tokens
                .or(eval.max_new_tokens)
                .unwrap_or(base.max_new_tokens),
            max_total_tokens: own
                .max_total_tokens
                .or(eval.max_total_tokens)
                .or(base.max_total_tokens),
            thinking: own.thinking.or(eval.thinking).or(base.thinking),
            ..base.clone()
        }
    }

    /// The first key whose value is out of range, and what it must be.
    fn first_out_of_range(&self) -> Option<(String, &'static str)> {
        let Self { sampling, train, eval, .. } = self;
        let at_least_0 = |value: f64| value.is_finite() && value >= 0.0;
        let episodes = train.prompts_per_step.saturating_mul(train.group_size);
        let rules = [
            ("train.steps", train.steps > 0, "at least 1"),
            ("train.prompts_per_step", train.prompts_per_step > 0, "at least 1"),
            (
                "train.group_size",
                train.group_size > 1,
                "at least 2, since the episodes of a group are compared",
            ),
            (
                "train.prompts_per_step",
                episodes <= MAX_EPISODES_PER_STEP,
                "so small that a step has at most 1,048,576 episodes",
            ),
            (
                "train.samples_per_source",
                train.samples_per_source.is_none_or(|samples| (2..=4096).contains(&samples)),
                "from 2 to 4096, since the episodes of a source are compared",
            ),
            ("train.learning_rate", at_least_0(train.learning_rate), "0 or more"),
            ("train.weight_decay", at_least_0(train.weight_decay), "0 or more"),
            ("train.adam_beta1", (0.0..1.0).contains(&train.adam_beta1), "at least 0 and below 1"),
            ("train.adam_beta2", (0.0..1.0).contains(&train.adam_beta2), "at least 0 and below 1"),
            ("train.adam_epsilon", (1e-30..=1.0).contains(&train.adam_epsilon), "from 1e-30 to 1"),
            ("train.max_grad_norm", at_least_0(train.max_grad_norm), "0 or more"),
            ("train.epsilon", train.epsilon > 0.0, "above 0"),
            (
                "train.max_failure_rate",
                (0.0..=1.0).contains(&train.max_failure_rate),
                "from 0 to 1",
            ),
            ("train.max_refill", (0.0..=100.0).contains(&train.max_refill), "from 0 to 100"),
            ("eval.samples", eval.samples.get() <= 4096, "at most 4096"),
        ];
        let of_envs =
            self.env.iter().enumerate().flat_map(|(at, env)| ranges::of_env(self, at, env));
        let mut rules =
            ranges::sampling("sampling", Some(sampling.temperature), Some(sampling.top_p))
                .into_iter()
                .chain(rules.map(|(key, holds, remedy)| (key.to_owned(), holds, remedy)))
                .chain(ranges::sampling("eval", Some(eval.temperature), eval.top_p))
                .chain(of_envs);
        rules.find(|(_, holds, _)| !holds).map(|(key, _, remedy)| (key, remedy))
    }

    /// A policy on a server has no weights here.
    pub(crate) fn check_policy(&self, purpose: Purpose) -> Result<()> {
        let (shown, model) = (self.path.display(), &self.model);
        ensure!(
            model.url.is_none() || purpose == Purpose::Eval,
            "{shown}: a model on a server can be evaluated, but not trained; use `roundpen eval`, or remove `model.url`"
        );
        ensure!(
            model.url.is_none() || (model.adapter.is_none() && model.chat_template.is_none()),
            "{shown}: a server has its own adapter and chat template; remove them here, or remove `model.url`"
        );
        ensure!(
            model.url.is_none() || model.images.is_empty(),
            "{shown}: a server sizes images by its own settings; remove `model.images`, or remove `model.url`"
        );
        Ok(())
    }

    /// Checks what only training needs.
    pub fn check_for_training(&self) -> Result<()> {
        ensure!(
            self.sampling.temperature > 0.0 && self.sampling.top_k != 1,
            "{}: with greedy sampling all episodes of a group are the same, so nothing is learned; \
             set `sampling.temperature` above 0, and `sampling.top_k` to anything but 1",
            self.path.display()
        );
        crate::mix::check_shares(self)
    }
}
