//! AdamW as PyTorch has it, with clipping and the schedule of the learning rate. Candle's own keeps
//! its state private, so a run could not be resumed with it.

use anyhow::Result;
use candle_core::{DType, Tensor};
use rayon::prelude::*;
use roundpen_model::Parameters;

use crate::run_file::{Schedule, TrainConfig};

pub(crate) struct AdamW {
    /// The running mean of each gradient.
    pub exp_avg: Vec<Tensor>,
    /// The running mean of its square.
    pub exp_avg_sq: Vec<Tensor>,
    pub updates: u64,
}

impl AdamW {
    pub fn new(parameters: &Parameters) -> Result<Self> {
        let zeros =
            parameters.tensors().iter().map(Tensor::zeros_like).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { exp_avg: zeros.clone(), exp_avg_sq: zeros, updates: 0 })
    }

    /// `norm` is that of all `gradients` together.
    pub fn update(
        &mut self,
        parameters: &mut Parameters,
        gradients: Vec<Tensor>,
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
        let unbias = |beta: f64| (1.0 - beta.powf(self.updates as f64)).recip();
        let (step_size, spread_scale) = (rate * unbias(beta1), unbias(beta2).sqrt());
        let (moments, share) =
            (self.exp_avg.par_iter_mut().zip(&mut self.exp_avg_sq), share(&gradients));
        let all = parameters.tensors_mut().par_iter_mut().zip(gradients).zip(moments);
        all.with_min_len(share).try_for_each(|((weight, gradient), (mean, square))| {
            *mean = ((&*mean * beta1)? + (&gradient * (clip * (1.0 - beta1)))?)?;
            *square = ((&*square * beta2)? + (gradient.sqr()? * (clip * clip * (1.0 - beta2)))?)?;
            let change =
                ((&*mean * step_size)? / square.sqrt()?.affine(spread_scale, adam_epsilon)?)?;
            *weight = ((&*weight * (1.0 - rate * weight_decay))? - change)?;
            Ok(())
        })
    }
}

/// The fewest tensors for one core. Only small ones on the CPU are shared out, since each under way
/// takes several times its size.
fn share(tensors: &[Tensor]) -> usize {
    let is_small = |it: &Tensor| it.device().is_cpu() && it.elem_count() <= 1 << 20;
    if tensors.iter().all(is_small) { 1 } else { tensors.len() }
}

/// Rows are summed in f32 and the rest in f64, since a sum of millions would drift.
pub(crate) fn norm(gradients: &[Tensor]) -> Result<f64> {
    let squares = gradients
        .par_iter()
        .with_min_len(share(gradients))
        .map(|gradient| gradient.sqr()?.sum(gradient.rank() - 1)?.to_dtype(DType::F64)?.sum_all())
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Tensor::stack(&squares, 0)?.to_vec1::<f64>()?.into_iter().sum::<f64>().sqrt())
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
