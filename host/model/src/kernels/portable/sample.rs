//! Samples on the device, and downloads four numbers per token. It picks the same tokens as
//! `SampleRow::sample`, without sorting: candle only sorts rows that fit one thread block.

use candle_core::{DType, Result, Tensor};

use super::to_f32;
use crate::grammar::masked;
use crate::sample::{SampleRow, SampledToken};

/// The search has two levels: first a chunk of this many tokens, then the token within it.
const CHUNK: usize = 512;
/// How far below the largest a logit may be and still be sampled.
const LOGIT_RANGE: f64 = 64.0;
/// After this many bisections, the step is the smallest that f32 can add to `LOGIT_RANGE`.
const BISECTIONS: i32 = 24;

pub(super) fn sample(
    logits: &Tensor,
    requests: &[SampleRow<'_>],
) -> Result<Vec<Option<SampledToken>>> {
    let device = logits.device();
    let column = |of: &dyn Fn(&SampleRow<'_>) -> f64| {
        Tensor::from_iter(requests.iter().map(|request| of(request) as f32), device)?.unsqueeze(1)
    };
    let own = Tensor::from_iter(requests.iter().map(|request| request.row as u32), device)?;
    let allowed: Vec<_> = requests.iter().map(|request| request.allowed).collect();
    let logits = to_f32(&masked(logits.index_select(&own, 0)?, &allowed)?)?;
    let shifted = logits
        .broadcast_sub(&logits.max_keepdim(1)?)?
        .broadcast_div(&column(&|request| request.temperature().into())?)?;
    let weights = shifted.exp()?;
    let total = weights.sum_keepdim(1)?;
    // A masked logit is -inf, and -inf times its weight of 0 would be NaN.
    let surprise = ((&weights * shifted.maximum(f32::MIN)?)?.sum_keepdim(1)? / &total)?;

    let from = |least: &Tensor| to_f32(&shifted.broadcast_ge(least)?);
    let mut kept = (weights
        * from(&column(&|request| if request.is_greedy() { 0.0 } else { -LOGIT_RANGE })?)?)?;
    let bound = |is_set: bool, value: f64| if is_set { value } else { f64::INFINITY };
    if requests.iter().any(|request| request.sampling.top_k > 0) {
        let counts =
            column(&|request| bound(request.sampling.top_k > 0, request.sampling.top_k as f64))?;
        kept = (kept * from(&threshold(&counts, from)?)?)?;
    }
    if requests.iter().any(|request| request.sampling.top_p < 1.0) {
        let shares =
            column(&|request| bound(request.sampling.top_p < 1.0, request.sampling.top_p))?;
        let least = threshold(&(shares * kept.sum_keepdim(1)?)?, |least| &kept * from(least)?)?;
        kept = (kept * from(&least)?)?;
    }
    let tokens =
        pick(&kept, &column(&|request| if request.is_greedy() { 0.0 } else { request.uniform })?)?;

    let log_total = total.log()?;
    let logprobs = (shifted.gather(&tokens.to_dtype(DType::U32)?, 1)? - &log_total)?;
    let found = Tensor::cat(&[to_f32(&tokens)?, logprobs, (log_total - surprise)?, total], 1)?;
    let sampled = |row: Vec<f32>| {
        row[3].is_finite().then(|| SampledToken {
            token: row[0] as u32,
            logprob: row[1],
            entropy: row[2],
        })
    };
    Ok(found.to_vec2()?.into_iter().map(sampled).collect())
}

/// Bisects, for each row, for the highest logit threshold at which `amounts` sum to `wanted`.
fn threshold(wanted: &Tensor, amounts: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    (1..=BISECTIONS).try_fold((wanted.zeros_like()? - LOGIT_RANGE)?, |least, halvings| {
        let higher = (&least + LOGIT_RANGE * 0.5f64.powi(halvings))?;
        amounts(&higher)?.sum_keepdim(1)?.ge(wanted)?.where_cond(&higher, &least)
    })
}

/// Inverse-CDF sampling: the column where each row's cumulative sum passes its share of the total.
/// Candle computes those sums as matmuls, so they are in f64: f32 may be rounded to TF32.
fn pick(weights: &Tensor, shares: &Tensor) -> Result<Tensor> {
    let (rows, width) = weights.dims2()?;
    let (chunks, exact) = (width.div_ceil(CHUNK), |x: &Tensor| x.to_dtype(DType::F64));
    let by_chunk =
        weights.pad_with_zeros(1, 0, chunks * CHUNK - width)?.reshape((rows * chunks, CHUNK))?;
    let sums = exact(&by_chunk.sum(1)?.reshape((rows, chunks))?)?;
    let (chunk, rest) = search_cumsum(&sums, &(sums.sum_keepdim(1)? * exact(shares)?)?)?;
    let firsts = (Tensor::arange(0.0, rows as f64, weights.device())? * chunks as f64)?;
    let chosen = (firsts + chunk.squeeze(1)?)?.to_dtype(DType::U32)?;
    let (place, _) = search_cumsum(&exact(&by_chunk.index_select(&chosen, 0)?)?, &rest)?;
    (chunk * CHUNK as f64)? + place
}

/// The first nonzero column whose cumulative sum exceeds `point`, or else the last one, and the
/// offset of `point` within that column's weight.
fn search_cumsum(weights: &Tensor, point: &Tensor) -> Result<(Tensor, Tensor)> {
    let (width, running) = (weights.dim(1)? as f64, weights.cumsum(1)?);
    let places = Tensor::arange(0.0, width, weights.device())?.unsqueeze(0)?;
    let possible = weights.gt(0.0)?.to_dtype(DType::F64)?;
    let past = (running.broadcast_gt(point)?.to_dtype(DType::F64)? * &possible)?;
    let first = past.affine(-width, width)?.broadcast_add(&places)?.min_keepdim(1)?;
    let place = first.minimum(&possible.broadcast_mul(&places)?.max_keepdim(1)?)?;
    let before = (running - weights)?.gather(&place.to_dtype(DType::U32)?, 1)?;
    Ok((place, (point - before)?))
}
