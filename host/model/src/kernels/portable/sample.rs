//! Samples tokens on the device, which hands back four numbers for each. It finds the tokens that
//! `SampleRow::sample` finds, without sorting: candle sorts only rows that fit one block of threads.

use candle_core::{DType, Result, Tensor};

use super::to_f32;
use crate::grammar::masked;
use crate::sample::{SampleRow, SampledToken};

/// A token is found in two moves: its run of so many, and its place in that.
const RUN: usize = 512;
/// How far below the largest a logit may be and still be sampled.
const DEPTH: f64 = 64.0;
/// After so many halvings, a step is the least that f32 can add to `DEPTH`.
const HALVINGS: i32 = 24;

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
    // A masked logit is minus infinity, whose product with its weight of 0 is no number.
    let surprise = ((&weights * shifted.maximum(f32::MIN)?)?.sum_keepdim(1)? / &total)?;

    let from = |least: &Tensor| to_f32(&shifted.broadcast_ge(least)?);
    let mut kept =
        (weights * from(&column(&|request| if request.is_greedy() { 0.0 } else { -DEPTH })?)?)?;
    let bound = |is_set: bool, value: f64| if is_set { value } else { f64::INFINITY };
    if requests.iter().any(|request| request.sampling.top_k > 0) {
        let counts =
            column(&|request| bound(request.sampling.top_k > 0, request.sampling.top_k as f64))?;
        kept = (kept * from(&highest(&counts, from)?)?)?;
    }
    if requests.iter().any(|request| request.sampling.top_p < 1.0) {
        let shares =
            column(&|request| bound(request.sampling.top_p < 1.0, request.sampling.top_p))?;
        let least = highest(&(shares * kept.sum_keepdim(1)?)?, |least| &kept * from(least)?)?;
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

/// For each row, the highest logit from which on `amounts` add up to what is `wanted`.
fn highest(wanted: &Tensor, amounts: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    (1..=HALVINGS).try_fold((wanted.zeros_like()? - DEPTH)?, |least, halvings| {
        let higher = (&least + DEPTH * 0.5f64.powi(halvings))?;
        amounts(&higher)?.sum_keepdim(1)?.ge(wanted)?.where_cond(&higher, &least)
    })
}

/// The column at which each row's running sum passes its share of the whole. The running sums are
/// products, and in f64, since those in f32 may be rounded to TF32.
fn pick(weights: &Tensor, shares: &Tensor) -> Result<Tensor> {
    let (rows, width) = weights.dims2()?;
    let (runs, exact) = (width.div_ceil(RUN), |x: &Tensor| x.to_dtype(DType::F64));
    let by_run = weights.pad_with_zeros(1, 0, runs * RUN - width)?.reshape((rows * runs, RUN))?;
    let sums = exact(&by_run.sum(1)?.reshape((rows, runs))?)?;
    let (run, rest) = passing(&sums, &(sums.sum_keepdim(1)? * exact(shares)?)?)?;
    let firsts = (Tensor::arange(0.0, rows as f64, weights.device())? * runs as f64)?;
    let chosen = (firsts + run.squeeze(1)?)?.to_dtype(DType::U32)?;
    let (place, _) = passing(&exact(&by_run.index_select(&chosen, 0)?)?, &rest)?;
    (run * RUN as f64)? + place
}

/// The first column of some weight at which the running sum passes `point`, or else the last, and
/// how far into its weight the point lies.
fn passing(weights: &Tensor, point: &Tensor) -> Result<(Tensor, Tensor)> {
    let (width, running) = (weights.dim(1)? as f64, weights.cumsum(1)?);
    let places = Tensor::arange(0.0, width, weights.device())?.unsqueeze(0)?;
    let possible = weights.gt(0.0)?.to_dtype(DType::F64)?;
    let past = (running.broadcast_gt(point)?.to_dtype(DType::F64)? * &possible)?;
    let first = past.affine(-width, width)?.broadcast_add(&places)?.min_keepdim(1)?;
    let place = first.minimum(&possible.broadcast_mul(&places)?.max_keepdim(1)?)?;
    let before = (running - weights)?.gather(&place.to_dtype(DType::U32)?, 1)?;
    Ok((place, (point - before)?))
}
