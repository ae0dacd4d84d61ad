//! AdamW in one pass over flat buffers.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::VALUES_PER_TASK;
use super::math::vectorised;
use super::storage::{Borrowed, modify};
use crate::kernels::AdamWStep;

pub(super) fn update(
    step: &AdamWStep,
    weights: &Tensor,
    grads: &Tensor,
    [exp_avg, exp_avg_sq]: [&Tensor; 2],
) -> Result<()> {
    let weights = Borrowed::new(weights);
    let weights = weights.values()?.par_chunks(VALUES_PER_TASK);
    modify(grads, |grads| {
        modify(exp_avg, |exp_avg| {
            modify(exp_avg_sq, |exp_avg_sq| {
                let [grads, exp_avg, exp_avg_sq] =
                    [grads, exp_avg, exp_avg_sq].map(|it| it.par_chunks_mut(VALUES_PER_TASK));
                let parts = (weights, grads, exp_avg, exp_avg_sq).into_par_iter();
                parts.for_each(|(weights, grads, m, v)| update_part(step, weights, grads, m, v));
            })
        })?
    })?
}

fn update_part(
    step: &AdamWStep,
    weights: &[f32],
    grads: &mut [f32],
    exp_avg: &mut [f32],
    exp_avg_sq: &mut [f32],
) {
    let AdamWStep { first, second, step_size, denominator, decay } = *step;
    vectorised!({
        for (((weight, grad), m), v) in weights.iter().zip(grads).zip(exp_avg).zip(exp_avg_sq) {
            *m = *m * first[0] + *grad * first[1];
            *v = *v * second[0] + *grad * *grad * second[1];
            *grad = weight * decay - *m * step_size / (v.sqrt() * denominator[0] + denominator[1]);
        }
    });
}
