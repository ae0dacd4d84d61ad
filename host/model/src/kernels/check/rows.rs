//! The cases of the row kernels, the linear layers and the optimizer.

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::Trial;
use crate::FlatTensors;
use crate::kernels::{AdamWStep, DropoutMask, LinearWeight, Lora};

pub(super) fn rms_norm(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let (kernels, mut results) = (trial.kernels, Vec::new());
    for width in [trial.shape.hidden, trial.within(9..2500)] {
        let shape = (trial.within(2..7), width);
        let (x, weight, grad) =
            (trial.activations(shape)?, trial.floats(width)?, trial.activations(shape)?);
        results.extend([
            kernels.rms_norm(&x, &weight, 0.5)?,
            kernels.rms_norm_backward(&x, &weight, 0.5, &grad, Some(&trial.activations(shape)?))?,
            // Parallel to `x`, so that both terms of the gradient are equally large.
            kernels.rms_norm_backward(&x, &weight.ones_like()?, 0.5, &x, None)?,
        ]);
    }
    Ok(results)
}

pub(super) fn swiglu(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let mut results = Vec::new();
    for width in [8 * trial.within(4..60), trial.within(30..400)] {
        let rows = trial.within(1..20);
        let (gate_up, grad) =
            (trial.side_by_side(rows, [width; 2])?, trial.activations((rows, width))?);
        results.push(trial.kernels.swiglu(&gate_up)?);
        results.extend(trial.kernels.swiglu_backward(&gate_up, &grad)?);
    }
    Ok(results)
}

pub(super) fn gather_and_scatter(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let (shape, count) = ((trial.within(5..30), trial.within(1..100)), trial.within(1..60));
    let (table, sum, rows) =
        (trial.activations(shape)?, trial.floats(shape)?, trial.indices(count, shape.0));
    let gathered = trial.kernels.gather_rows(&table, &trial.upload(&rows)?)?;
    trial.kernels.scatter_add_rows(&sum, &rows, &trial.activations((count, shape.1))?)?;
    Ok(vec![gathered, sum])
}

/// Three projections, of which two have a bias and two an adapter; and one with a residual.
pub(super) fn linear(trial: &mut Trial<'_>, in_4_bits: bool) -> Result<Vec<Tensor>> {
    let outputs = [8 * trial.within(4..20), 32, 40];
    Ok([projections(trial, outputs, in_4_bits)?, projections(trial, [48], in_4_bits)?].concat())
}

fn projections<const N: usize>(
    trial: &mut Trial<'_>,
    outputs: [usize; N],
    in_4_bits: bool,
) -> Result<Vec<Tensor>> {
    let (kernels, rank) = (trial.kernels, trial.shape.lora_rank);
    // A multiple of 8 only if the model's width is, since cuBLASLt's code path depends on that.
    let (rows, inputs) = (trial.within(20..70), 8 * trial.within(5..20) + trial.shape.hidden % 8);
    let (mut weights, mut factors) = (Vec::new(), Vec::new());
    for (at, count) in outputs.into_iter().enumerate() {
        let bias = (at < 2).then(|| trial.activations(count)).transpose()?;
        weights.push(LinearWeight { weight: trial.values((count, inputs))?, bias });
        factors.extend([trial.floats((inputs, rank.max(1)))?, trial.floats((rank.max(1), count))?]);
    }
    let (linear, pool) = (kernels.linear(weights, in_4_bits)?, trial.activations((5, inputs))?);
    let (picks, adapted_rows) = (trial.indices(rows, 5), trial.indices(rows, 2));
    let (picks, adapted_rows) = (trial.upload(&picks)?, trial.upload(&adapted_rows)?);
    let mut results = Vec::new();
    for mode in
        ["base", "lora", "dropout", "some rows"].into_iter().take(if rank > 0 { 4 } else { 1 })
    {
        let lora = |at: usize| Lora {
            a: &factors[2 * at],
            b: &factors[2 * at + 1],
            scale: 0.25,
            index: 2 * at,
            id: [0, at],
            dropout: (mode == "dropout").then(|| DropoutMask { pool: &pool, picks: picks.clone() }),
            rows: (mode == "some rows").then_some(&adapted_rows),
        };
        let adapters =
            Vec::from_iter((0..N).map(|at| (mode != "base" && at != 1).then(|| lora(at))));
        linear.set_adapters(&adapters)?;
        // A norm's output has the spare LoRA columns that a linear layer needs.
        let x =
            kernels.rms_norm(&trial.activations((rows, inputs))?, &trial.floats(inputs)?, 1e-5)?;
        let residual = (N == 1).then(|| trial.activations((rows, outputs[0]))).transpose()?;
        let residual = residual.map(|it| it * 8.0).transpose()?;
        let output = linear.forward(&x, &adapters, residual.as_ref())?;
        results.extend(output.values);
        if mode == "some rows" {
            continue;
        }
        let output_grads = trial.side_by_side(rows, outputs)?;
        let grads =
            factors.iter().map(|it| trial.floats(it.shape())).collect::<Result<Vec<_>>>()?;
        results.push(linear.backward(&x, &adapters, &output.lora_hidden, &output_grads, &grads)?);
        // Flattened: a factor's row may be a single value, with a large relative rounding error.
        for grad in grads {
            results.push(grad.reshape((1, ()))?);
        }
        let sum = trial.floats((outputs[0], inputs))?;
        kernels.add_weight_grad(&sum, &output_grads[0], &x)?;
        results.push(sum);
    }
    Ok(results)
}

pub(super) fn adamw(trial: &mut Trial<'_>) -> Result<Vec<Tensor>> {
    let (first, second, denominator) = ([0.9, 0.07], [0.99, 0.005], [3.0, 1e-3]);
    let step = AdamWStep { first, second, step_size: 0.2, denominator, decay: 0.95 };
    let count = trial.within(17_000..23_000);
    let (weights, grads) = (trial.floats(count)?, trial.floats(count)?);
    let (exp_avg, exp_avg_sq) = (trial.floats(count)?, trial.floats(count)?.abs()?);
    let flat =
        FlatTensors::zeros(vec![count.into()], trial.device())?.with_buffer(grads.clone())?;
    let norm =
        Tensor::new(&[trial.kernels.grad_norm(&flat)?], trial.device())?.to_dtype(DType::F32)?;
    trial.kernels.adamw(&step, &weights, &grads, [&exp_avg, &exp_avg_sq])?;
    [norm, grads, exp_avg, exp_avg_sq].iter().map(|it| Ok(it.unsqueeze(0)?)).collect()
}
