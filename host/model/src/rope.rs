//! Rotary position embeddings, with the scalings that transformers defines.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

/// M-RoPE's time, row and column. All three are equal for text.
pub(crate) type Position = [usize; 3];

#[derive(Clone, Debug)]
pub(crate) struct Rope {
    /// Radians for each position, one for each pair of a head's channels.
    frequencies: Vec<f32>,
    /// The axis of a [`Position`] that rotates each pair.
    axes: Vec<usize>,
    pub amplitude: f32,
}

/// The rotation of each row of a batch: `[rows, head width / 2]` in f32.
#[derive(Clone)]
pub(crate) struct Rotation {
    pub cos: Tensor,
    pub sin: Tensor,
}

impl Rope {
    /// Also returns the context length, which scaling may extend.
    pub fn from_config(
        config: &Value,
        width: usize,
        max_positions: usize,
    ) -> Result<(Self, usize)> {
        let scaling = scaling(config);
        let optional = |key: &str| {
            [scaling, &config["rope_parameters"], config]
                .into_iter()
                .find_map(|table| table[key].as_f64())
        };
        let required =
            |key: &str| optional(key).with_context(|| format!("the RoPE scaling lacks `{key}`"));
        if optional("partial_rotary_factor").is_some_and(|share| share != 1.0) {
            bail!("`partial_rotary_factor` is not supported");
        }
        let theta = optional("rope_theta").unwrap_or(10_000.0);
        let original = optional("original_max_position_embeddings").unwrap_or(max_positions as f64);
        let plain = (0..width / 2).map(|pair| theta.powf(-2.0 * pair as f64 / width as f64));
        // `kept` is the share of a frequency that scaling leaves alone.
        let blend =
            |frequency: f64, factor: f64, kept: f64| frequency * (kept + (1.0 - kept) / factor);

        let (mut amplitude, mut context) = (1.0, max_positions);
        let frequencies: Vec<f64> = match scaling["rope_type"]
            .as_str()
            .or(scaling["type"].as_str())
            .unwrap_or("default")
        {
            // Dynamic scaling only sets in past `max_positions`.
            "default" | "mrope" | "dynamic" => plain.collect(),
            "linear" => {
                let factor = required("factor")?;
                plain.map(|frequency| frequency / factor).collect()
            }
            "llama3" => {
                let factor = required("factor")?;
                let low = required("low_freq_factor")?;
                let high = required("high_freq_factor")?;
                let kept = |frequency: f64| {
                    ((original * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0)
                };
                plain.map(|frequency| blend(frequency, factor, kept(frequency))).collect()
            }
            "yarn" => {
                let factor = optional("factor").unwrap_or(max_positions as f64 / original);
                let gain = |scale: f64| 1.0 + 0.1 * scale * factor.ln().max(0.0);
                amplitude = optional("attention_factor").unwrap_or(
                    match (optional("mscale"), optional("mscale_all_dim")) {
                        (Some(scale), Some(all)) if scale != 0.0 && all != 0.0 => {
                            gain(scale) / gain(all)
                        }
                        _ => gain(1.0),
                    },
                );
                context = context.max((original * factor) as usize);
                let pair_turning = |turns: f64| {
                    width as f64 * (original / (turns * TAU)).ln() / (2.0 * theta.ln())
                };
                let mut first = pair_turning(optional("beta_fast").unwrap_or(32.0));
                let mut last = pair_turning(optional("beta_slow").unwrap_or(1.0));
                if scaling["truncate"] != false {
                    (first, last) = (first.floor(), last.ceil());
                }
                let (first, last) = (first.max(0.0), last.min(width as f64 - 1.0));
                let span = if last == first { 0.001 } else { last - first };
                let kept = |pair: usize| 1.0 - ((pair as f64 - first) / span).clamp(0.0, 1.0);
                plain
                    .enumerate()
                    .map(|(pair, frequency)| blend(frequency, factor, kept(pair)))
                    .collect()
            }
            other => bail!(
                "the RoPE scaling `{other}` is not supported; `linear`, `dynamic`, `llama3` and `yarn` are"
            ),
        };
        let frequencies = frequencies.into_iter().map(|frequency| frequency as f32).collect();
        Ok((Self { frequencies, axes: vec![0; width / 2], amplitude: amplitude as f32 }, context))
    }

    /// Qwen's M-RoPE, in which each section of the pairs follows a different position axis.
    pub fn with_axes(self, config: &Value) -> Result<Self> {
        let sections = Option::<Vec<u16>>::deserialize(&scaling(config)["mrope_section"]);
        let sections = sections.context("`mrope_section`")?.unwrap_or(vec![16, 24, 24]);
        let pairs = self.frequencies.len();
        ensure!(
            sections.iter().copied().map(usize::from).sum::<usize>() == pairs,
            "`mrope_section` must add up to {pairs}, half the width of a head"
        );
        let axes = (0..3).cycle().zip(sections).flat_map(|(axis, count)| vec![axis; count.into()]);
        Ok(Self { axes: axes.collect(), ..self })
    }

    /// 2-D RoPE for image patches: half of the pairs follow the row, and half the column.
    pub fn for_image_grid(width: usize, theta: f64) -> Self {
        let pairs = width / 4;
        let half = (0..pairs).map(|pair| theta.powf(-(pair as f64) / pairs as f64) as f32);
        Self {
            frequencies: half.clone().chain(half).collect(),
            axes: [vec![1; pairs], vec![2; pairs]].concat(),
            amplitude: 1.0,
        }
    }

    /// Whether it uses the row and column axes.
    pub fn has_axes(&self) -> bool {
        self.axes.iter().any(|&axis| axis > 0)
    }

    /// The frequency and the position axis of each pair.
    pub fn pairs(&self) -> impl Iterator<Item = (f32, usize)> {
        self.frequencies.iter().copied().zip(self.axes.iter().copied())
    }

    pub fn at(&self, positions: &[Position], device: &Device) -> candle_core::Result<Rotation> {
        let angles = positions.iter().flat_map(|&position| {
            self.pairs().map(move |(frequency, axis)| position[axis] as f32 * frequency)
        });
        let (sin, cos): (Vec<f32>, Vec<f32>) = angles
            .map(f32::sin_cos)
            .map(|(sin, cos)| (sin * self.amplitude, cos * self.amplitude))
            .unzip();
        let shape = (positions.len(), self.frequencies.len());
        Ok(Rotation {
            cos: Tensor::from_vec(cos, shape, device)?,
            sin: Tensor::from_vec(sin, shape, device)?,
        })
    }
}

/// Transformers 5 writes `rope_parameters`, and earlier releases `rope_scaling` and `rope_theta`.
fn scaling(config: &Value) -> &Value {
    let tables = [&config["rope_scaling"], &config["rope_parameters"]];
    tables.into_iter().find(|table| table.is_object()).unwrap_or(&Value::Null)
}

impl Rotation {
    /// The inverse rotation, for the backward pass.
    pub fn reversed(&self) -> candle_core::Result<Self> {
        Ok(Self { cos: self.cos.clone(), sin: self.sin.neg()? })
    }
}
