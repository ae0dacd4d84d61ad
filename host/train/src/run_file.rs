//! The settings of a run.

mod by_source;
mod changes;
mod paths;
mod ranges;
mod read;
mod train;
mod vllm;

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use roundpen_core::Sampling;
use roundpen_model::{LoraConfig, ModelConfig};
use roundpen_remote::ServiceConfig;
use roundpen_rollout::{EnvConfig, EvalSet, LlmConfig, PluginConfig};
use roundpen_sandbox::SandboxConfig;
use serde::{Deserialize, Serialize, Serializer};

use crate::Purpose;
pub(crate) use changes::changes;
pub(crate) use roundpen_rollout::FORMAT;
pub(crate) use train::{Level, LossType, Scaling, Schedule, TrainConfig};
pub(crate) use vllm::{Correction, VllmConfig};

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
    #[serde(serialize_with = "without_idle_keys")]
    pub(crate) lora: Option<LoraConfig>,
    /// How replies are drawn in training.
    pub sampling: Sampling,
    pub(crate) train: TrainConfig,
    pub(crate) eval: EvalConfig,
    pub(crate) vllm: Option<VllmConfig>,
    pub(crate) sandbox: SandboxConfig,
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
            vllm: None,
            sandbox: SandboxConfig::default(),
            llm: BTreeMap::new(),
            service: BTreeMap::new(),
            env: Vec::new(),
            observer: Vec::new(),
        }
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

fn without_idle_keys<S: Serializer>(lora: &Option<LoraConfig>, to: S) -> Result<S::Ok, S::Error> {
    match lora {
        Some(LoraConfig { enabled: false, .. }) => to.collect_map([("enabled", false)]),
        other => other.serialize(to),
    }
}

impl RunFile {
    /// As TOML, with every default spelled out. It can be run again.
    pub fn to_toml(&self) -> Result<String> {
        if self.train.samples_per_source.is_some() {
            return by_source::to_toml(self);
        }
        Ok(toml::to_string(self)?)
    }

    /// Starts from the PEFT adapter in `folder`, or the last of that run, whatever the file says of adapters.
    pub fn use_adapter(&mut self, folder: &Path) -> Result<()> {
        let last = crate::checkpoint::last_good(folder)?;
        let folder = last.as_ref().map_or(folder, |saved| &saved.folder);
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
        let is_dropout = |lora: &LoraConfig| (0.0..1.0).contains(&lora.dropout);
        let tables = [
            ("train", train.rules()),
            ("vllm", self.vllm.as_ref().map(VllmConfig::rules).unwrap_or_default()),
            (
                "lora",
                vec![(
                    "dropout",
                    self.lora.as_ref().is_none_or(is_dropout),
                    "at least 0 and below 1",
                )],
            ),
            ("eval", vec![("samples", eval.samples.get() <= 4096, "at most 4096")]),
        ];
        let of_tables = tables.into_iter().flat_map(|(table, rules)| {
            rules
                .into_iter()
                .map(move |(key, holds, remedy)| (format!("{table}.{key}"), holds, remedy))
        });
        let of_envs =
            self.env.iter().enumerate().flat_map(|(at, env)| ranges::of_env(self, at, env));
        let mut rules =
            ranges::sampling("sampling", Some(sampling.temperature), Some(sampling.top_p))
                .into_iter()
                .chain(of_tables)
                .chain(ranges::sampling("eval", Some(eval.temperature), eval.top_p))
                .chain(of_envs);
        rules.find(|(_, holds, _)| !holds).map(|(key, _, remedy)| (key, remedy))
    }

    /// Takes up the shape of what is trained, which an adapter or a checkpoint may have brought.
    pub(crate) fn resolve_lora(&mut self, mut trained: LoraConfig, origin: &str) -> Result<()> {
        let written = self.lora.take();
        if trained.enabled {
            trained.dropout = written.as_ref().map_or(0.0, |lora| lora.dropout);
        }
        if written.is_some_and(|lora| !lora.is_like(&trained)) {
            tracing::warn!(
                "[lora] is ignored, since the {origin} brings its own rank, alpha and targets"
            );
        }
        let shown = self.path.display();
        ensure!(
            trained.enabled || !self.model.is_quantized(),
            "{shown}: weights in 4 bits cannot be trained; turn LoRA on, or remove `model.quantization`"
        );
        ensure!(
            trained.enabled || self.vllm.is_none(),
            "{shown}: servers are sent adapters, and not whole models; turn LoRA on, or remove [vllm]"
        );
        self.lora = Some(trained);
        Ok(())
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
        let TrainConfig { loss_type, epsilon, epsilon_high, learning_rate, .. } = self.train;
        if loss_type == LossType::Cispo && epsilon_high.unwrap_or(epsilon) < 1.0 {
            tracing::warn!(
                "`cispo` caps the ratio itself at `train.epsilon_high`, so below 1 every token is capped; 5 is usual"
            );
        }
        if self.lora.as_ref().is_some_and(|lora| !lora.enabled) && learning_rate > 1e-4 {
            tracing::warn!(
                "with LoRA off, a `train.learning_rate` above 1e-4 wrecks most models; try 1e-5"
            );
        }
        crate::rollout::mix::check_shares(self)
    }
}
