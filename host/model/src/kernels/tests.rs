//! Each tuned operation against its portable reference. `tests/` checks both against PyTorch.

use candle_core::{DType, Device, Tensor};
use rand::RngExt;
use roundpen_core::Sampling;

use super::portable::Portable;
use super::tuned::Tuned;
use super::*;
use crate::tree::Tree;

const HEADS: Heads = Heads { query: 6, key_value: 2, width: 10 };

fn random(seed: u64, rows: usize, columns: usize) -> Tensor {
    let mut generator = roundpen_core::seed::generator(seed);
    let values = (0..rows * columns).map(|_| generator.random_range(-2.0f32..2.0));
    Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu).unwrap()
}

fn assert_sets_agree(operation: impl Fn(&dyn Ops) -> Result<Vec<Tensor>>) {
    let portable = operation(&Portable { device: Device::Cpu, dtype: DType::F32 }).unwrap();
    for (index, (tuned, portable)) in
        operation(&Tuned::default()).unwrap().iter().zip(&portable).enumerate()
    {
        let largest = |x: &Tensor| x.abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap();
        let (gap, size) = (largest(&(tuned - portable).unwrap()), largest(portable));
        assert!(size > 0.0 && gap < 1e-5 * size, "result {index} differs by {gap} in {size}");
    }
}

#[test]
fn products_agree() {
    assert_sets_agree(|kernels| {
        let frozen = kernels.freeze(&random(1, 70, 45))?;
        Ok(vec![
            frozen.forward(&random(2, 13, 45))?,
            frozen.backward(&random(3, 13, 70))?,
            kernels.freeze_in_4_bits(&random(1, 70, 45))?.forward(&random(2, 13, 45))?,
            kernels.freeze_in_4_bits(&random(1, 70, 45))?.backward(&random(3, 13, 70))?,
            kernels.add_product(random(4, 2100, 5), &random(5, 3, 2100).t()?, &random(6, 3, 5))?,
            frozen.select(&[3, 20, 69])?.forward(&random(2, 13, 45))?,
            frozen.select(&[3, 20, 69])?.backward(&random(3, 13, 3))?,
            kernels.add_product(
                random(4, 300, 5),
                &random(5, 400, 300).t()?,
                &random(6, 400, 5),
            )?,
            kernels.add_product(random(7, 9, 50), &random(8, 9, 5), &random(9, 50, 5).t()?)?,
        ])
    });
}

#[test]
fn operations_on_rows_agree() {
    let x = random(1, 7, 60);
    let y = random(2, 7, 60);
    let grad = random(3, 7, 60);
    let weight = random(4, 1, 20).squeeze(0).unwrap();
    let targets = [vec![0], vec![2099, 5, 2099], vec![7, 8]];
    let rows = targets.map(|targets| LogitRow { allowed: &Allowed::Any, targets });
    assert_sets_agree(|kernels| {
        let [gate_grad, up_grad] = kernels.swiglu_backward(&x, &y, &grad)?;
        let logprobs = kernels.logprobs(random(8, 3, 2100), &rows, 0.7)?;
        let by_logprob = logprobs.tokens.iter().zip(0u8..);
        let by_logprob =
            Vec::from_iter(by_logprob.map(|(it, at)| it.logprob + it.entropy + f32::from(at)));
        let cache = random(7, 9, 60);
        kernels.store(&cache, &Tensor::new(&[8u32, 0, 3, 4, 5, 1, 7], &Device::Cpu)?, &x)?;
        Ok(vec![
            kernels.rms_norm(&x, &weight, 1e-5)?,
            kernels.rms_norm_backward(&x, &weight, 1e-5, &grad)?,
            kernels.rotate(&x, &Rotation { cos: random(5, 7, 5), sin: random(6, 7, 5) })?,
            kernels.swiglu(&x, &y)?,
            kernels.swiglu(&random(1, 2100, 3), &random(2, 2100, 3))?,
            gate_grad,
            up_grad,
            cache,
            (logprobs.backward)(LossGrads { dloss_dlogprob: &by_logprob, dloss_dentropy: 30.0 })?,
        ])
    });
}

#[test]
fn the_same_tokens_are_sampled() {
    // Rounded, so that many tie, as they do in 16 bits.
    let logits = (random(1, 3, 1300) * 30.0).unwrap().round().unwrap().affine(0.1, 0.0).unwrap();
    let broken = Tensor::full(f32::NAN, (1, 1300), &Device::Cpu).unwrap();
    let logits = Tensor::cat(&[logits, broken], 0).unwrap();
    let mut generator = roundpen_core::seed::generator(2);
    let masks = [Allowed::Any, Allowed::Many((0..41).map(|_| generator.random()).collect())];
    let ways = [(1.0, 0, 1.0), (0.0, 0, 1.0), (0.0, 3, 0.5), (0.5, 1, 1.0), (2.0, 40, 1.0)];
    let ways = ways.into_iter().chain([(0.7, 0, 0.9), (1.0, 300, 0.3), (1.0, 5000, 1e-9)]);
    let ways: Vec<_> = ways
        .map(|(temperature, top_k, top_p)| Sampling {
            temperature,
            top_k,
            top_p,
            ..Sampling::default()
        })
        .collect();
    let mut request = |at: usize| SampleRow {
        row: at % 4,
        allowed: &masks[at / 4 % 2],
        sampling: &ways[at / 8 % ways.len()],
        uniform: [0.0, generator.random(), generator.random()][at / 64],
    };
    let requests: Vec<_> = (0..192).map(&mut request).collect();
    let portable =
        Portable { device: Device::Cpu, dtype: DType::F32 }.sample(&logits, &requests).unwrap();
    for (at, pair) in
        Tuned::default().sample(&logits, &requests).unwrap().into_iter().zip(portable).enumerate()
    {
        match pair {
            (Some(tuned), Some(portable)) if at % 4 < 3 => {
                assert_eq!(tuned.token, portable.token, "request {at}");
                assert!((tuned.logprob - portable.logprob).abs() < 1e-4, "request {at}");
                assert!((tuned.entropy - portable.entropy).abs() < 1e-4, "request {at}");
            }
            (None, None) if at % 4 == 3 => {}
            other => panic!("request {at}: {other:?}"),
        }
    }
}

#[test]
fn attention_over_a_tree_agrees() {
    let trunk: Vec<u32> = (0..300).collect();
    let branch = |at: usize, tail: &[u32]| [&trunk[..at], tail].concat();
    let owned = [
        trunk.clone(),
        branch(40, &[900, 901]),
        branch(40, &[902, 903]),
        branch(7, &[904]),
        branch(0, &[905]),
    ];
    let tree = Tree::new(&owned.each_ref().map(Vec::as_slice));
    let rows = tree.blocks.last().unwrap().rows.end;
    let qkv = [random(1, rows, 60), random(2, rows, 20), random(3, rows, 20)];
    assert_sets_agree(|kernels| {
        let attention = kernels.attention(&tree.blocks, HEADS)?;
        let output = attention.forward(&qkv)?;
        let mut results = attention.backward(&qkv, &output, &random(4, rows, 60))?.to_vec();
        results.push(output.values);
        Ok(results)
    });
}

#[test]
fn updates_of_adamw_agree() {
    let (first, second, denominator) = ([0.9, 0.07], [0.99, 0.005], [3.0, 1e-3]);
    let step = AdamWStep { first, second, step_size: 0.2, denominator, decay: 0.95 };
    assert_sets_agree(|kernels| {
        let [weights, grads, m, v] =
            [1, 2, 3, 4].map(|it| random(it, 1, 40_001).squeeze(0).unwrap());
        let v = v.abs()?;
        kernels.adamw(&step, &weights, &grads, [&m, &v])?;
        Ok(vec![grads, m, v])
    });
}

#[test]
fn the_operations_of_a_tower_agree() {
    let [queries, keys, values] = [1, 2, 3].map(|seed| random(seed, 250, 60));
    let [weight, bias] = [4, 5].map(|seed| random(seed, 1, 60).flatten_all().unwrap());
    assert_sets_agree(|kernels| {
        let windows = [0..1, 1..37, 37..73, 73..250];
        Ok(vec![
            kernels.layer_norm(&queries, &weight, &bias, 1e-6)?,
            kernels.gelu_tanh((&queries * 4.0)?)?,
            kernels.window_attention(&windows, 3, [&queries, &keys, &values])?,
            kernels.freeze(&random(6, 60, 60))?.forward_with_bias(&queries, &bias)?,
        ])
    });
}

#[test]
fn a_tuned_row_has_the_same_bits_in_any_batch() {
    let (queries, keys, values) = (random(1, 50, 60), random(2, 50, 20), random(3, 50, 20));
    let frozen = Tuned::default().freeze(&random(4, 33, 60)).unwrap();
    let last_row = |blocks: &[QueryBlock], queries: &Tensor| {
        let attn_output = Tuned::default()
            .attention(blocks, HEADS)
            .unwrap()
            .forward(&[queries, &keys, &values].map(Tensor::clone))
            .unwrap()
            .values;
        frozen.forward(&attn_output).unwrap().to_vec2::<f32>().unwrap().pop()
    };
    let together = last_row(&[QueryBlock { rows: 0..50, keys: vec![0..20, 20..50] }], &queries);
    let alone = last_row(
        &[QueryBlock { rows: 0..1, keys: vec![0..7, 7..49, 49..50] }],
        &queries.narrow(0, 49, 1).unwrap(),
    );
    assert_eq!(together, alone);
}
