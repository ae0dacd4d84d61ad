//! Reads PEFT's `adapter_config.json`, and refuses what is more than plain LoRA.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::text;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const CONFIG: &str = "adapter_config.json";
pub(crate) const MERGE_WITH_PEFT: &str =
    "merge the adapter with PEFT's `merge_and_unload`, and name the result as the model";

/// Each changes what a layer computes, or which layers there are. Keys that only add tensors, such
/// as `bias` and `modules_to_save`, are refused by those.
const UNSUPPORTED: [&str; 12] = [
    "alora_invocation_tokens",
    "alpha_pattern",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "lora_bias",
    "monteclora_config",
    "rank_pattern",
    "target_parameters",
    "use_bdlora",
    "use_dora",
    "velora_config",
];
/// The values of `init_lora_weights` that leave the base weights alone.
const PLAIN_INITS: [&str; 5] = ["eva", "gaussian", "mica", "nora", "orthogonal"];
/// Those that subtract the initial adapter from the base weights, which PEFT can undo as it saves.
const CONVERTIBLE_INITS: [&str; 5] = ["astra", "corda", "lora_ga", "olora", "pissa"];

#[derive(Deserialize)]
pub(crate) struct PeftConfig {
    pub r: NonZeroUsize,
    lora_alpha: f64,
    use_rslora: Option<bool>,
}

impl PeftConfig {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG);
        ensure!(
            path.is_file(),
            "{} holds no {CONFIG}; name an adapter's folder, such as a run's checkpoints/step-N",
            folder.display()
        );
        let json: Value = text::read_json(&path)?;
        check_plain(&json).with_context(|| path.display().to_string())?;
        Self::deserialize(&json)
            .with_context(|| format!("{} is not a LoRA configuration", path.display()))
    }

    /// The alpha that gives the adapter's scale when it is divided by the rank. Rank-stabilised
    /// LoRA divides by the root of the rank instead.
    pub fn alpha(&self) -> f64 {
        let is_stabilised = self.use_rslora == Some(true);
        self.lora_alpha * if is_stabilised { (self.r.get() as f64).sqrt() } else { 1.0 }
    }
}

fn check_plain(json: &Value) -> Result<()> {
    let kind = &json["peft_type"];
    ensure!(
        kind.is_null() || kind == "LORA",
        "`peft_type` {kind} is not supported; {MERGE_WITH_PEFT}"
    );
    let unused = [Value::Null, false.into(), json!({}), json!([])];
    if let Some(key) = UNSUPPORTED.iter().find(|&&key| !unused.contains(&json[key])) {
        bail!("`{key}` is not supported; {MERGE_WITH_PEFT}");
    }
    let init = &json["init_lora_weights"];
    let Some(method) = init.as_str().map(str::to_lowercase) else { return Ok(()) };
    if CONVERTIBLE_INITS.iter().any(|it| method.starts_with(it)) {
        bail!(
            "`init_lora_weights` {init} is not supported, since it changes the base weights; make plain \
             LoRA of it with `path_initial_model_for_weight_conversion` of PEFT's `save_pretrained`, or {MERGE_WITH_PEFT}"
        );
    }
    ensure!(
        PLAIN_INITS.contains(&&*method),
        "`init_lora_weights` {init} is not supported, since it may change the base weights; {MERGE_WITH_PEFT}"
    );
    Ok(())
}
