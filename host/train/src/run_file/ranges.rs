//! The values that the settings of environments and eval sets may have.

use roundpen_rollout::{EnvConfig, HeldOut};

use super::RunFile;

/// A key, whether its value is in range, and what it must be.
pub(super) type Rule = (String, bool, &'static str);

const SHARE: &str = "from 0 to 1";

fn is_share(value: f64) -> bool {
    (0.0..=1.0).contains(&value)
}

/// For the keys of the table at `table`.
pub(super) fn sampling(table: &str, temperature: Option<f64>, top_p: Option<f64>) -> [Rule; 2] {
    [
        (
            format!("{table}.temperature"),
            temperature.is_none_or(roundpen_core::Sampling::is_temperature),
            "0, or from 0.001 to 100",
        ),
        (
            format!("{table}.top_p"),
            top_p.is_none_or(|p| p > 0.0 && p <= 1.0),
            "above 0 and at most 1",
        ),
    ]
}

/// For the keys that environments and sources both have.
fn of_tasks(table: &str, held_out: Option<HeldOut>, min_share: Option<f64>) -> [Rule; 2] {
    [
        (
            format!("{table}.held_out"),
            !matches!(held_out, Some(HeldOut::Share(share)) if !(0.0..1.0).contains(&share)),
            "a whole number of rows, or a share below 1",
        ),
        (format!("{table}.min_share"), min_share.is_none_or(is_share), SHARE),
    ]
}

pub(super) fn of_env(file: &RunFile, index: usize, env: &EnvConfig) -> Vec<Rule> {
    let thinking = env.thinking_penalty.unwrap_or_default();
    let budget = file.sampling.max_new_tokens;
    let own = [
        (
            "length_penalty.probability",
            is_share(env.length_penalty.unwrap_or_default().probability),
            SHARE,
        ),
        ("thinking_penalty.alpha", (0.0..=1e6).contains(&thinking.alpha), "from 0 to 1e6"),
        ("thinking_penalty.power", (0.01..=16.0).contains(&thinking.power), "from 0.01 to 16"),
        ("thinking_penalty.min_score", is_share(thinking.min_score), SHARE),
        (
            "curriculum.start_tokens",
            env.curriculum.start_tokens.is_none_or(|start| start <= budget),
            "at most `sampling.max_new_tokens`, which it grows to",
        ),
    ];
    let mut rules: Vec<_> =
        own.map(|(key, holds, remedy)| (format!("env.{index}.{key}"), holds, remedy)).into();
    rules.extend(of_tasks(&format!("env.{index}"), env.held_out, env.min_share));
    for (place, source) in env.source.iter().enumerate() {
        let table = format!("env.{index}.source.{place}");
        rules.extend(of_tasks(&table, source.held_out, source.min_share));
        let is_weight = source.weight.is_none_or(|weight| weight.is_finite() && weight >= 0.0);
        rules.push((format!("{table}.weight"), is_weight, "0 or more"));
    }
    for (place, set) in env.eval.iter().enumerate() {
        let table = format!("env.{index}.eval.{place}");
        rules.extend(sampling(&table, set.temperature, set.top_p));
        let is_few = set.samples.is_none_or(|samples| samples.get() <= 4096);
        rules.push((format!("{table}.samples"), is_few, "at most 4096"));
    }
    rules
}
