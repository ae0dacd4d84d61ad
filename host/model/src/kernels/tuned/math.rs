//! Scalar code that the compiler turns into vector code. It uses only operations that round alike
//! on every instruction set.

use std::sync::LazyLock;

use pulp::Arch;

use crate::sample::SampledToken;

/// Sums keep this many partial results, whatever the width of a vector.
const LANES: usize = 16;

pub(super) fn arch() -> Arch {
    static BEST: LazyLock<Arch> = LazyLock::new(Arch::new);
    *BEST
}

/// The bound forces the closure to be `FnOnce` only. Any other closure is called through a shim
/// that is not inlined, and so is compiled for the baseline instruction set.
#[inline(always)]
pub(super) fn dispatch<T>(work: impl FnOnce() -> T) -> T {
    arch().dispatch(work)
}

/// Compiles a block for each instruction set, and runs the best that the machine has.
macro_rules! vectorised {
    ($body:block) => {
        $crate::kernels::tuned::math::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorised;

/// Within two units in the last place, and exactly 0 below -60, where products of the result
/// would otherwise become denormal and slow.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let clamped = x.clamp(-60.0, 60.0);
    let shifted = clamped * std::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    // ln 2 in two parts, of which the first multiplies exactly.
    let rest = clamped - power * (355.0 / 512.0) + power * 2.121_944_4e-4;
    let taylor = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = taylor.into_iter().fold(1.0 / 5040.0, |sum, coefficient| sum * rest + coefficient);
    let scale = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -60.0 { 0.0 } else { series * scale }
}

#[inline(always)]
pub(super) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// A masked logit is -inf, and -inf times its weight of 0 would be NaN.
#[inline(always)]
fn bounded(shifted: f32) -> f32 {
    if shifted < f32::MIN { f32::MIN } else { shifted }
}

/// A distribution over a row of logits.
pub(crate) struct Softmax {
    largest: f32,
    inv_temperature: f32,
    /// The sum of the weights.
    pub total: f32,
    /// In nats.
    entropy: f32,
}

impl Softmax {
    pub fn token(&self, token: u32, logit: f32) -> SampledToken {
        let logprob = (logit - self.largest) * self.inv_temperature - self.total.ln();
        SampledToken { token, logprob, entropy: self.entropy }
    }

    /// Overwrites `weights` with the gradient of the logits. `chosen` holds each target's index and
    /// `dloss_dlogprob`, and `dloss_dentropy` applies once per target.
    pub fn backward(&self, weights: &mut [f32], chosen: &[(usize, f32)], dloss_dentropy: f32) {
        let dloss_dlogprob: f32 = chosen.iter().map(|&(_, dloss_dlogprob)| dloss_dlogprob).sum();
        let dloss_dentropy = dloss_dentropy * chosen.len() as f32;
        let (factor, offset) = (-self.inv_temperature / self.total, self.entropy - self.total.ln());
        if dloss_dentropy == 0.0 {
            vectorised!({
                weights.iter_mut().for_each(|weight| *weight *= factor * dloss_dlogprob)
            });
        } else {
            for weight in weights.iter_mut().filter(|weight| **weight > 0.0) {
                *weight *= factor * (dloss_dlogprob + dloss_dentropy * (weight.ln() + offset));
            }
        }
        chosen.iter().for_each(|&(place, dloss_dlogprob)| {
            weights[place] += dloss_dlogprob * self.inv_temperature
        });
    }
}

/// Overwrites logits with unnormalised weights, of which the largest is 1. The sampler and the
/// trainer share this, so that their log-probabilities are bit-identical.
pub(crate) fn softmax(row: &mut [f32], temperature: f32) -> Softmax {
    let inv_temperature = temperature.recip();
    vectorised!({
        let (chunks, rest) = row.as_chunks_mut::<LANES>();
        let mut maxes = [f32::NEG_INFINITY; LANES];
        for chunk in chunks.iter() {
            for lane in 0..LANES {
                maxes[lane] = if chunk[lane] > maxes[lane] { chunk[lane] } else { maxes[lane] };
            }
        }
        let largest = maxes.iter().chain(&*rest).copied().fold(f32::NEG_INFINITY, f32::max);
        let (mut totals, mut surprises) = ([0.0; LANES], [0.0; LANES]);
        // Partial sums are folded into doubles now and then: 150,000 small terms would drift in f32.
        let (mut total, mut surprise) = (0.0, 0.0);
        for stretch in chunks.chunks_mut(64) {
            for chunk in stretch {
                for lane in 0..LANES {
                    let shifted = bounded((chunk[lane] - largest) * inv_temperature);
                    chunk[lane] = exp(shifted);
                    totals[lane] += chunk[lane];
                    surprises[lane] -= chunk[lane] * shifted;
                }
            }
            total += std::mem::take(&mut totals).into_iter().map(f64::from).sum::<f64>();
            surprise += std::mem::take(&mut surprises).into_iter().map(f64::from).sum::<f64>();
        }
        for logit in rest {
            let shifted = bounded((*logit - largest) * inv_temperature);
            *logit = exp(shifted);
            total += f64::from(*logit);
            surprise -= f64::from(*logit * shifted);
        }
        Softmax {
            largest,
            inv_temperature,
            total: total as f32,
            entropy: (total.ln() + surprise / total) as f32,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for step in -6000..=6000 {
            let x = step as f32 * 0.01;
            let error = (f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs();
            assert!(error < 2.0 * f64::from(f32::EPSILON), "exp({x}) is off by {error}");
        }
        assert_eq!((exp(0.0), exp(f32::NEG_INFINITY)), (1.0, 0.0));
        assert!(exp(f32::NAN).is_nan());
    }
}
