//! AdamW as PyTorch has it, with gradient clipping and the learning-rate schedule. Candle's own keeps
//! its state private, so a run could not be resumed with it.

use anyhow::Result;
use roundpen_model::{AdamWStep, Decoder, FlatTensors, Parameters};

use crate::run_file::{Schedule, TrainConfig};

pub(crate) struct AdamW {
    /// The running mean of each gradient.
    pub exp_avg: FlatTensors,
    /// The running mean of its square.
    pub exp_avg_sq: FlatTensors,
    pub updates: u64,
}

impl AdamW {
    pub fn new(parameters: &Parameters) -> Result<Self> {
        let zeros = || parameters.values().zeros_like();
        Ok(Self { exp_avg: zeros()?, exp_avg_sq: zeros()?, updates: 0 })
    }

    /// `norm` is the global norm of `grads`.
    pub fn step(
        &mut self,
        decoder: &Decoder,
        parameters: &mut Parameters,
        grads: FlatTensors,
        norm: f64,
        rate: f64,
        config: &TrainConfig,
    ) -> Result<()> {
        let TrainConfig {
            adam_beta1: beta1,
            adam_beta2: beta2,
            adam_epsilon,
            weight_decay,
            max_grad_norm,
            ..
        } = *config;
        let clip = if max_grad_norm > 0.0 { (max_grad_norm / (norm + 1e-6)).min(1.0) } else { 1.0 };
        self.updates += 1;
        let bias_correction = |beta: f64| (1.0 - beta.powf(self.updates as f64)).recip();
        let step = AdamWStep {
            first: [beta1, clip * (1.0 - beta1)].map(|it| it as f32),
            second: [beta2, clip * clip * (1.0 - beta2)].map(|it| it as f32),
            step_size: (rate * bias_correction(beta1)) as f32,
            denominator: [bias_correction(beta2).sqrt(), adam_epsilon].map(|it| it as f32),
            decay: (1.0 - rate * weight_decay) as f32,
        };
        let moments = [&mut self.exp_avg, &mut self.exp_avg_sq];
        *parameters = decoder.adamw(&step, parameters, grads, moments)?;
        Ok(())
    }
}

/// The rate of a step, counted from 1. Transformers starts its warm-up at 0, which wastes a step.
pub(crate) fn learning_rate(config: &TrainConfig, step: u64) -> f64 {
    if step <= config.warmup_steps {
        return config.learning_rate * step as f64 / config.warmup_steps as f64;
    }
    let progress =
        (step - 1 - config.warmup_steps) as f64 / (config.steps - config.warmup_steps) as f64;
    config.learning_rate
        * match config.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - progress,
            Schedule::Cosine => 0.5 * (1.0 + (std::f64::consts::PI * progress).cos()),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_and_then_falls() {
        let rates = |schedule| {
            let config = TrainConfig {
                learning_rate: 100.0,
                warmup_steps: 2,
                steps: 6,
                schedule,
                ..TrainConfig::default()
            };
            [1, 2, 3, 4, 5, 6].map(|step| learning_rate(&config, step).round())
        };
        assert_eq!(rates(Schedule::Constant), [50.0, 100.0, 100.0, 100.0, 100.0, 100.0]);
        assert_eq!(rates(Schedule::Linear), [50.0, 100.0, 100.0, 75.0, 50.0, 25.0]);
        assert_eq!(rates(Schedule::Cosine), [50.0, 100.0, 100.0, 85.0, 50.0, 15.0]);
    }
}
