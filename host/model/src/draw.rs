//! Draws one token from a row of logits.

use roundpen_core::Sampling;

use crate::kernels::softmax;

pub(crate) struct Drawn {
    pub token: u32,
    /// At the sampling temperature, before `top_k` and `top_p`, as the trainer computes it. For
    /// greedy decoding it is that of temperature 1.
    pub logprob: f32,
    pub entropy: f32,
}

/// `uniform` is in `0..1`. Gives nothing if the logits are not finite.
pub(crate) fn draw(logits: &[f32], sampling: &Sampling, uniform: f64) -> Option<Drawn> {
    let greedy = sampling.temperature == 0.0;
    let mut weights = logits.to_vec();
    let softmax = softmax(&mut weights, if greedy { 1.0 } else { sampling.temperature as f32 });
    if !softmax.total.is_finite() {
        return None;
    }
    let token = if greedy {
        (0..logits.len())
            .reduce(|best, token| if logits[token] > logits[best] { token } else { best })?
    } else if sampling.top_k == 0 && sampling.top_p >= 1.0 {
        pick(weights.iter().copied().enumerate(), uniform * f64::from(softmax.total))?
    } else {
        let kept = likeliest(&weights, softmax.total, sampling);
        let total: f64 = kept.iter().map(|&(_, weight)| f64::from(weight)).sum();
        pick(kept.into_iter(), uniform * total)?
    };
    Some(Drawn {
        token: token as u32,
        logprob: softmax.logprob(logits[token]),
        entropy: softmax.entropy,
    })
}

/// The token at which the running sum of weights passes `point`, or else the last possible one.
fn pick(weights: impl Iterator<Item = (usize, f32)>, mut point: f64) -> Option<usize> {
    let mut last = None;
    for (token, weight) in weights.filter(|&(_, weight)| weight > 0.0) {
        point -= f64::from(weight);
        last = Some(token);
        if point < 0.0 {
            break;
        }
    }
    last
}

/// The `top_k` likeliest tokens, and of those the fewest that hold `top_p` of their weight.
fn likeliest(weights: &[f32], total: f32, sampling: &Sampling) -> Vec<(usize, f32)> {
    let limited = (1..weights.len()).contains(&sampling.top_k);
    // Tokens below this hold under `1 - top_p` together, so they need no sorting.
    let least =
        if limited { 0.0 } else { total * (1.0 - sampling.top_p as f32) / weights.len() as f32 };
    let mut kept: Vec<_> =
        weights.iter().copied().enumerate().filter(|&(_, weight)| weight >= least).collect();
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let mut total = f64::from(total);
    if limited {
        kept.select_nth_unstable_by(sampling.top_k, order);
        kept.truncate(sampling.top_k);
        total = kept.iter().map(|&(_, weight)| f64::from(weight)).sum();
    }
    kept.sort_unstable_by(order);
    let mut wanted = sampling.top_p * total;
    kept.retain(|&(_, weight)| {
        let needed = wanted > 0.0;
        wanted -= f64::from(weight);
        needed
    });
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 evenly spread draws each token gets.
    fn counts(sampling: Sampling) -> [usize; 4] {
        let logits = [0.1f32, 0.4, 0.2, 0.3].map(f32::ln);
        let mut counts = [0; 4];
        for step in 0..1000 {
            counts[draw(&logits, &sampling, (f64::from(step) + 0.5) / 1000.0).unwrap().token
                as usize] += 1;
        }
        counts
    }

    #[test]
    fn tokens_are_drawn_by_their_probability() {
        let plain = Sampling::default();
        assert_eq!(counts(plain.clone()), [100, 400, 200, 300]);
        assert_eq!(counts(Sampling { temperature: 0.5, ..plain.clone() }), [33, 534, 133, 300]);
        assert_eq!(counts(Sampling { temperature: 0.0, ..plain.clone() }), [0, 1000, 0, 0]);
        assert_eq!(counts(Sampling { top_k: 2, ..plain.clone() }), [0, 571, 0, 429]);
        assert_eq!(counts(Sampling { top_p: 0.75, ..plain.clone() }), [0, 444, 222, 334]);
        assert_eq!(counts(Sampling { top_k: 3, top_p: 0.75, ..plain }), [0, 571, 0, 429]);
    }

    #[test]
    fn logits_that_are_not_finite_give_no_token() {
        assert!(draw(&[0.0, f32::NAN], &Sampling::default(), 0.5).is_none());
    }
}
