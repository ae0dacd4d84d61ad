//! Log-probabilities and entropies, and their gradient with respect to the logits.

use candle_core::{Result, Tensor};

use super::to_f32;
use crate::kernels::{LogitRow, Logprobs, LossGrads};
use crate::sample::SampledToken;

pub(super) fn logprobs<'a>(
    logits: Tensor,
    rows: &'a [LogitRow<'a>],
    temperature: f32,
) -> Result<Logprobs<'a>> {
    let (shape, dtype, device) = (logits.dims2()?, logits.dtype(), logits.device().clone());
    let of_rows = rows.iter().enumerate();
    let targets: Vec<_> =
        of_rows.flat_map(|(row, own)| own.targets.iter().map(move |&it| (row, it))).collect();
    let places = targets.iter().map(|&(row, token)| (row * shape.1) as u32 + token);
    let places = Tensor::from_iter(places, &device)?;
    let logprobs = {
        let scaled = (to_f32(&logits)? / f64::from(temperature))?;
        let shifted = scaled.broadcast_sub(&scaled.max_keepdim(1)?)?;
        shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)?
    };
    let picked = logprobs.flatten_all()?.gather(&places, 0)?.to_vec1::<f32>()?;
    // A masked logit is -inf, and -inf times its probability of 0 would be NaN.
    let (probs, logprobs) = (logprobs.exp()?, logprobs.maximum(f32::MIN)?);
    let entropy = (&probs * &logprobs)?.sum_keepdim(1)?.neg()?;
    let entropies = entropy.flatten_all()?.to_vec1::<f32>()?;
    let tokens = targets.iter().zip(picked);
    let tokens = tokens.map(|(&(row, token), logprob)| SampledToken {
        token,
        logprob,
        entropy: entropies[row],
    });
    let tokens = tokens.collect();

    let backward = move |LossGrads { dloss_dlogprob, dloss_dentropy }: LossGrads<'_>| {
        let column = |values: Vec<f32>| Tensor::from_vec(values, (shape.0, 1), &device);
        let by_logit: Vec<_> = dloss_dlogprob.iter().map(|it| it / temperature).collect();
        let mut totals = vec![0.0; shape.0];
        targets.iter().zip(&by_logit).for_each(|(&(row, _), own)| totals[row] -= own);
        let grad = probs.broadcast_mul(&column(totals)?)?.flatten_all()?;
        let mut grad =
            grad.index_add(&places, &Tensor::new(by_logit, &device)?, 0)?.reshape(shape)?;
        if dloss_dentropy != 0.0 {
            let factors =
                rows.iter().map(|it| it.targets.len() as f32 * dloss_dentropy / temperature);
            let by_entropy = (&probs * logprobs.broadcast_add(&entropy)?)?;
            grad = (grad - by_entropy.broadcast_mul(&column(factors.collect())?)?)?;
        }
        grad.to_dtype(dtype)
    };
    Ok(Logprobs { tokens, backward: Box::new(backward) })
}
