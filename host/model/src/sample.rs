//! Samples one token from a row of logits, on the host.

use roundpen_core::Sampling;

use crate::grammar::Allowed;
use crate::kernels::softmax;

/// One token to be sampled.
#[derive(Clone, Copy)]
pub(crate) struct SampleRow<'a> {
    /// Its row of the logits, which others may share.
    pub row: usize,
    /// Which columns may be sampled.
    pub allowed: &'a Allowed,
    pub sampling: &'a Sampling,
    /// A uniform random number in `0..1`, for inverse-CDF sampling in column order.
    pub uniform: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SampledToken {
    pub token: u32,
    /// At the sampling temperature, before `top_k` and `top_p`, as the trainer computes it. For
    /// greedy decoding it is that of temperature 1.
    pub logprob: f32,
    pub entropy: f32,
}

impl SampleRow<'_> {
    pub fn is_greedy(&self) -> bool {
        self.sampling.temperature == 0.0
    }

    pub fn temperature(&self) -> f32 {
        if self.is_greedy() { 1.0 } else { self.sampling.temperature as f32 }
    }

    /// Returns `None` if the logits are not finite. `weights` is scratch space.
    pub fn sample(&self, logits: &[f32], weights: &mut Vec<f32>) -> Option<SampledToken> {
        logits.clone_into(weights);
        if *self.allowed != Allowed::Any {
            let disallowed = (0..).zip(&mut *weights).filter(|&(at, _)| !self.allowed.contains(at));
            disallowed.for_each(|(_, logit)| *logit = f32::NEG_INFINITY);
        }
        let best = self.is_greedy().then(|| {
            (0..weights.len())
                .fold(0, |best, at| if weights[at] > weights[best] { at } else { best })
        });
        let softmax = softmax(weights, self.temperature());
        if !softmax.total.is_finite() {
            return None;
        }
        let token = best.or_else(|| {
            let (least, total) = truncate(weights, softmax.total, self.sampling);
            pick(weights, least, self.uniform * total)
        })?;
        Some(softmax.token(token as u32, logits[token]))
    }
}

/// The token at which the cumulative sum of weights of at least `least` passes `point`, or else the
/// last possible one.
fn pick(weights: &[f32], least: f32, mut point: f64) -> Option<usize> {
    let mut last = None;
    for (token, &weight) in weights.iter().enumerate().filter(|&(_, &it)| it >= least && it > 0.0) {
        point -= f64::from(weight);
        last = Some(token);
        if point < 0.0 {
            break;
        }
    }
    last
}

/// Applies `top_k` and then `top_p`. Returns the smallest weight that is kept, and the sum of the
/// kept weights. Tied tokens are kept or dropped together.
fn truncate(weights: &[f32], total: f32, sampling: &Sampling) -> (f32, f64) {
    let sum_from = |least: f32| -> f64 {
        weights.iter().filter(|&&it| it >= least).copied().map(f64::from).sum()
    };
    let (mut least, mut total) = (0.0, f64::from(total));
    if (1..weights.len()).contains(&sampling.top_k) {
        least =
            *weights.to_vec().select_nth_unstable_by(sampling.top_k - 1, |a, b| b.total_cmp(a)).1;
        total = sum_from(least);
    }
    if sampling.top_p < 1.0 {
        // Tokens below this hold under `1 - top_p` together, so they need no sorting.
        let floor = least.max((total * (1.0 - sampling.top_p) / weights.len() as f64) as f32);
        let mut likely: Vec<_> = weights.iter().copied().filter(|&it| it >= floor).collect();
        likely.sort_unstable_by(|a, b| b.total_cmp(a));
        let mut wanted = sampling.top_p * total;
        let fills = |&weight: &f32| {
            wanted -= f64::from(weight);
            wanted <= 0.0
        };
        least = likely.into_iter().find(fills).unwrap_or(floor);
        total = sum_from(least);
    }
    (least, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(logits: &[f32], sampling: &Sampling, uniform: f64) -> Option<SampledToken> {
        SampleRow { row: 0, allowed: &Allowed::Any, sampling, uniform }
            .sample(logits, &mut Vec::new())
    }

    /// How many of 1,000 evenly spread samples each token gets.
    fn counts(sampling: Sampling) -> [usize; 4] {
        let logits = [0.1f32, 0.4, 0.2, 0.3].map(f32::ln);
        let mut counts = [0; 4];
        for step in 0..1000 {
            counts[sample(&logits, &sampling, (f64::from(step) + 0.5) / 1000.0).unwrap().token
                as usize] += 1;
        }
        counts
    }

    #[test]
    fn tokens_are_sampled_by_their_probability() {
        let plain = Sampling::default();
        assert_eq!(counts(plain.clone()), [100, 400, 200, 300]);
        assert_eq!(counts(Sampling { temperature: 0.5, ..plain.clone() }), [33, 534, 133, 300]);
        assert_eq!(counts(Sampling { temperature: 0.0, ..plain.clone() }), [0, 1000, 0, 0]);
        assert_eq!(counts(Sampling { top_k: 2, ..plain.clone() }), [0, 571, 0, 429]);
        assert_eq!(counts(Sampling { top_p: 0.75, ..plain.clone() }), [0, 444, 223, 333]);
        assert_eq!(counts(Sampling { top_k: 3, top_p: 0.75, ..plain }), [0, 571, 0, 429]);
    }

    #[test]
    fn logits_that_are_not_finite_give_no_token() {
        assert!(sample(&[0.0, f32::NAN], &Sampling::default(), 0.5).is_none());
    }
}
