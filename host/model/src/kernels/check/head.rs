//! The cases of the LM head. Its logits are exact in both sets, so the sampled tokens must match.

use std::ops::Range;

use anyhow::Result;
use candle_core::{Device, Tensor};
use rand::RngExt;
use roundpen_core::Sampling;

use super::Trial;
use crate::grammar::Allowed;
use crate::kernels::{LmHead, LogitRow, LossGrads};
use crate::sample::SampleRow;

const HIDDEN: usize = 8;
/// Vocabulary sizes at which each thread loops several times, as with a real vocabulary.
const LARGE: Range<usize> = 17_000..26_000;

/// An LM head with many tied logits, its vocabulary size, and one mask of each kind.
fn random_head(
    trial: &mut Trial<'_>,
    sizes: Range<usize>,
) -> Result<(Box<dyn LmHead>, usize, [Allowed; 3])> {
    let vocabulary = trial.within(sizes);
    let head = trial.kernels.lm_head(&trial.values((vocabulary, HIDDEN))?.round()?)?;
    let bits = (0..vocabulary.div_ceil(32)).map(|_| trial.random.random::<u32>() | 1).collect();
    let few =
        Allowed::Few((0..vocabulary as u32).step_by(vocabulary / trial.within(10..90)).collect());
    Ok((head, vocabulary, [Allowed::Any, Allowed::Many(bits), few]))
}

pub(super) fn sample(trial: &mut Trial<'_>, is_large: bool) -> Result<Vec<Tensor>> {
    // With many likely tokens, rounding could shift a sample to the next token.
    let (sizes, scale) = if is_large { (LARGE, 2.0) } else { (300..3000, 0.5) };
    let (head, _, masks) = random_head(trial, sizes)?;
    let finite = (trial.activations((2, HIDDEN))?.round()? * scale)?;
    let hidden = Tensor::cat(&[&finite, &(finite.narrow(0, 0, 1)? * f64::NAN)?], 0)?;
    let samplings = [
        (1.0, 0, 1.0),
        (0.0, 3, 0.5),
        (2.0, 40, 1.0),
        (0.7, 0, 0.9),
        (1.0, 200, 0.3),
        (0.5, 1, 1e-9),
    ];
    let samplings = samplings.map(|(temperature, top_k, top_p)| Sampling {
        temperature,
        top_k,
        top_p,
        ..Sampling::default()
    });
    let (mut tokens, mut stats) = (Vec::new(), Vec::new());
    for allowed in &masks {
        let rows = samplings.iter().zip([0, 1].into_iter().cycle()).chain([(&samplings[0], 2)]);
        let requests = rows.map(|(sampling, row)| SampleRow {
            row,
            allowed,
            sampling,
            uniform: trial.random.random(),
        });
        for sampled in head.sample(&hidden, &Vec::from_iter(requests))? {
            tokens.push(sampled.map_or(-1.0, |it| it.token as f32));
            stats.extend(sampled.map_or([0.0; 2], |it| [it.logprob, it.entropy]));
        }
    }
    let column = |values: Vec<f32>| Tensor::new(values, &Device::Cpu)?.unsqueeze(1);
    Ok(vec![column(tokens)?, column(stats)?])
}

pub(super) fn logprobs(trial: &mut Trial<'_>, goes_backward: bool) -> Result<Vec<Tensor>> {
    let ((head, vocabulary, [any, many, few]), mut results) =
        (random_head(trial, LARGE)?, Vec::new());
    for masks in [[&any, &many, &any], [&few; 3]] {
        let rows = masks.map(|allowed| {
            let tokens = Vec::from_iter((0..vocabulary as u32).filter(|&it| allowed.contains(it)));
            let count = trial.within(1..4);
            LogitRow {
                allowed,
                targets: (0..count).map(|_| tokens[trial.within(0..tokens.len())]).collect(),
            }
        });
        let hidden = (trial.activations((rows.len(), HIDDEN))? * 0.25)?;
        let weight_grad = trial.floats((vocabulary, HIDDEN))?.zeros_like()?;
        let found = head.logprobs(&hidden, &rows, 0.7, Some(&weight_grad))?;
        let stats = Vec::from_iter(found.tokens.iter().flat_map(|it| [it.logprob, it.entropy]));
        if goes_backward {
            let dloss_dlogprob = &trial.values(found.tokens.len())?.to_vec1()?;
            let hidden_grad = (found.backward)(LossGrads { dloss_dlogprob, dloss_dentropy: 1.5 })?;
            results.extend([hidden_grad, weight_grad.t()?]);
        } else {
            results.push(Tensor::new(stats, &Device::Cpu)?.unsqueeze(1)?);
        }
    }
    Ok(results)
}
