//! Compares the CUDA kernels with the portable ones in f32 on the CPU. Each run does this at
//! startup, since the kernels may never have been tested on its kind of GPU.

mod attention;
mod head;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Shape, Tensor};
use rand::RngExt;
use roundpen_core::seed;
use serde::Serialize;

use super::cuda::split_columns;
use super::portable::Portable;
use super::unfused::Unfused;
use super::{KernelShape, Kernels};
use crate::architecture::Heads;
use crate::tensor_files::first_line;

/// The tolerance for results that pass through bf16, which has 8 significant bits.
const IN_BF16: f64 = 0.02;
const IN_F32: f64 = 1e-4;

/// Runs on one set of kernels, and returns what they have computed.
type Case = fn(&mut Trial<'_>) -> Result<Vec<Tensor>>;

/// Name, case and tolerance.
const CASES: [(&str, Case, f64); 16] = [
    ("rms_norm", rows::rms_norm, IN_BF16),
    ("swiglu", rows::swiglu, IN_BF16),
    ("gather_and_scatter", rows::gather_and_scatter, IN_F32),
    ("linear", |trial| rows::linear(trial, false), IN_BF16),
    ("linear_4bit", |trial| rows::linear(trial, true), IN_BF16),
    ("adamw", rows::adamw, IN_F32),
    ("rotation", attention::rotation, IN_F32),
    ("rope", attention::rope, IN_BF16),
    ("tree_attention", attention::tree, 2.0 * IN_BF16),
    ("prefill_attention", attention::prefill, IN_BF16),
    ("window_attention", attention::windows, IN_BF16),
    ("decode_graph", |trial| attention::decode(trial, Ok), IN_BF16),
    ("sample", |trial| head::sample(trial, false), IN_F32),
    ("sample_large", |trial| head::sample(trial, true), IN_F32),
    ("logprobs", |trial| head::logprobs(trial, false), IN_F32),
    ("logprobs_backward", |trial| head::logprobs(trial, true), IN_BF16),
];

/// How one kernel, or a few that work together, compare with the portable reference.
#[derive(Serialize)]
pub struct Comparison {
    /// The name of the case.
    pub case: &'static str,
    /// The seed of its shapes and values.
    pub seed: u64,
    /// Whether `error` is within `bound`.
    pub passed: bool,
    /// The relative error of the worst row.
    pub error: f64,
    /// The tolerance: the largest error that rounding can explain.
    pub bound: f64,
    /// The error message, if the case failed to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Comparison {
    pub(crate) fn describe(&self) -> String {
        let differs = || format!("differs from its portable twin by {:.1e}", self.error);
        format!(
            "`{}` {}",
            self.case,
            self.fault.as_ref().map_or_else(differs, |it| format!("fails: {it}"))
        )
    }
}

/// `seed` decides the values and the ragged shapes.
pub(crate) fn compare(kernels: &dyn Kernels, shape: KernelShape, seed: u64) -> Vec<Comparison> {
    let set_small_grids = |on| kernels.stream().into_iter().for_each(|it| it.set_small_grids(on));
    set_small_grids(true);
    let comparisons = CASES.map(|case| compare_case(kernels, shape, seed, case));
    set_small_grids(false);
    comparisons.into()
}

fn compare_case(
    kernels: &dyn Kernels,
    shape: KernelShape,
    seed: u64,
    (case, run, bound): (&'static str, Case, f64),
) -> Comparison {
    let reference = Unfused(Arc::new(Portable { device: Device::Cpu, dtype: DType::F32 }));
    // Two KV heads are enough to expose a wrong offset.
    let key_value = shape.heads.key_value.min(2);
    let heads = Heads { query: key_value * shape.heads.group(), key_value, ..shape.heads };
    let on = |kernels: &dyn Kernels| {
        let (shape, random) = (KernelShape { heads, ..shape }, seed::generator(seed));
        run(&mut Trial { kernels, shape, random })
    };
    let compare = || {
        let (found, wanted) = (on(kernels)?, on(&reference)?);
        ensure!(
            found.len() == wanted.len(),
            "it has {} results, not {}",
            found.len(),
            wanted.len()
        );
        let errors = found.iter().zip(&wanted).map(|(found, wanted)| worst_row(found, wanted));
        Ok(errors.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, worse))
    };
    let (error, fault) = match compare() {
        Ok(error) => (f64::from(error), None),
        Err(error) => (f64::NAN, Some(first_line(&error))),
    };
    Comparison { case, seed, passed: error <= bound, error, bound, fault }
}

/// The maximum, propagating NaN.
fn worse(a: f32, b: f32) -> f32 {
    if a.is_nan() || a > b { a } else { b }
}

/// The largest relative error of any row, since an off-by-one mask changes only a few. Rows near 0
/// are measured against the mean row norm.
fn worst_row(found: &Tensor, wanted: &Tensor) -> Result<f32> {
    ensure!(found.shape() == wanted.shape(), "a result has the shape {:?}", found.shape());
    let found = found.contiguous()?.to_device(&Device::Cpu)?.to_dtype(DType::F32)?;
    let norms = |x: &Tensor| x.sqr()?.sum(1)?.sqrt()?.to_vec1::<f32>();
    let (errors, sizes) = (norms(&(found - wanted)?)?, norms(wanted)?);
    let mean_size = sizes.iter().sum::<f32>() / sizes.len() as f32;
    Ok(errors.iter().zip(sizes).map(|(error, size)| error / size.max(mean_size)).fold(0.0, worse))
}

/// Generates identical inputs for both sets of kernels. All are exact in bf16.
struct Trial<'a> {
    kernels: &'a dyn Kernels,
    shape: KernelShape,
    random: seed::Generator,
}

impl Trial<'_> {
    fn device(&self) -> &Device {
        self.kernels.ops().activations().0
    }

    fn within(&mut self, range: std::ops::Range<usize>) -> usize {
        self.random.random_range(range)
    }

    /// In f32 on the CPU: multiples of 1/32 from -2 to 2, whose products add up without rounding.
    fn values(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let values =
            (0..shape.elem_count()).map(|_| f32::from(self.random.random_range(-64i8..=64)) / 32.0);
        Ok(Tensor::from_vec(values.collect(), shape, &Device::Cpu)?)
    }

    fn floats(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        Ok(self.values(shape)?.to_device(self.device())?)
    }

    fn activations(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        Ok(self.floats(shape)?.to_dtype(self.kernels.ops().activations().1)?)
    }

    fn side_by_side<const N: usize>(
        &mut self,
        rows: usize,
        widths: [usize; N],
    ) -> Result<[Tensor; N]> {
        split(self.kernels, &self.activations((rows, widths.iter().sum::<usize>()))?, widths)
    }

    fn indices(&mut self, count: usize, end: usize) -> Vec<u32> {
        (0..count).map(|_| self.within(0..end) as u32).collect()
    }

    fn upload(&self, words: &[u32]) -> Result<Tensor> {
        Ok(Tensor::new(words, self.device())?)
    }
}

/// Splits like a linear layer's outputs: for the CUDA kernels, into adjacent views of one buffer.
fn split<const N: usize>(
    kernels: &dyn Kernels,
    whole: &Tensor,
    widths: [usize; N],
) -> Result<[Tensor; N]> {
    let mut views = split_columns(whole, &widths)?;
    if kernels.stream().is_none() {
        views = views.iter().map(Tensor::contiguous).collect::<Result<_, _>>()?;
    }
    Ok(std::array::from_fn(|at| views[at].clone()))
}
