//! What PyTorch cannot check: our own dropout masks, and a device that runs out of memory.

use roundpen_gpu::OutOfMemory;

use super::*;
use crate::LoraConfig;
use crate::block::{Block, SavedBlock};
use crate::linear::Linear;
use crate::placement::KernelSet;
use crate::tests::{model, shifted};

/// The sum of the log-probabilities of the sequences below this index.
struct SumBelow(usize);

impl TokenLoss for SumBelow {
    fn dloss_dlogprob(&self, sequence: usize, _: usize, _: f32) -> f32 {
        (sequence < self.0).into()
    }

    fn dloss_dentropy(&self) -> f32 {
        0.0
    }
}

fn sequences(lengths: &[u32]) -> Vec<Sequence> {
    let sequence = |(first, &length): (u32, &u32)| Sequence {
        tokens: (0..length).map(|at| (first + at * at) % 14).collect(),
        mask: (0..length).map(|at| (at > 1).into()).collect(),
        ..Sequence::default()
    };
    (1..).zip(lengths).map(sequence).collect()
}

fn batch<'a>(sequences: &'a [Sequence], tokens: usize, interrupt: &'a Interrupt) -> TrainBatch<'a> {
    TrainBatch {
        sequences,
        temperature: 1.0,
        budget: Budget { tokens, activations: tokens << 12 },
        seed: 3,
        interrupt,
    }
}

fn assert_close(found: &FlatTensors, wanted: &FlatTensors) {
    let [found, wanted] = [found, wanted].map(|it| it.to_vec().unwrap());
    let size = wanted.iter().fold(0f32, |most, it| most.max(it.abs()));
    assert!(size > 0.0 && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-5 * size));
}

#[test]
fn with_dropout_the_gradient_is_the_slope_of_the_loss_in_any_micro_batches() {
    let ((_folder, files), interrupt) = (model("1MiB"), Interrupt::default());
    let (decoder, sequences) = (Decoder::load(&files, 16).unwrap(), sequences(&[9, 7, 12]));
    let config = LoraConfig { dropout: 0.4, ..LoraConfig::default() };
    let mut adapter = shifted(Parameters::new_adapter(&files, &config, 1).unwrap(), 0.02);
    let together = batch(&sequences, 99, &interrupt);
    let loss = |adapter: &Parameters| -> f64 {
        let logprobs = decoder.logprobs(Some(adapter), together).unwrap().into_iter();
        logprobs.flat_map(|it| it.logprobs).map(f64::from).sum()
    };
    let (gradient, _) = decoder.gradient(&adapter, together, &SumBelow(3)).unwrap();
    let apart = decoder.gradient(&adapter, batch(&sequences, 0, &interrupt), &SumBelow(3)).unwrap();
    assert_close(&apart.0, &gradient);

    for (at, own) in gradient.views().iter().enumerate() {
        let norm =
            f64::from(own.sqr().unwrap().sum_all().unwrap().to_scalar::<f32>().unwrap()).sqrt();
        let moved = |by: f64| {
            let moved = adapter.values.with_values(adapter.values.to_vec().unwrap()).unwrap();
            moved.set(at, &(&moved.views()[at] + own * (by / norm)).unwrap()).unwrap();
            loss(&adapter.with_values(moved))
        };
        let slope = (moved(0.02) - moved(-0.02)) / 0.04;
        assert!((slope - norm).abs() < 0.01 * norm + 2e-4, "tensor {at}: {slope} against {norm}");
    }
    let with_dropout = loss(&adapter);
    adapter.set_dropout(0.0);
    assert!((with_dropout - loss(&adapter)).abs() > 1e-3);
}

/// A no-op block whose backward pass runs out of memory, as CUDA would, above this many rows.
#[derive(Clone, Copy)]
struct OutOfMemoryAbove(usize);

impl Block for OutOfMemoryAbove {
    fn forward(
        &self,
        _: &Pass<'_>,
        _: &Tensor,
        residual: &Tensor,
        _: &[Tensor],
    ) -> candle_core::Result<(Tensor, Box<dyn SavedBlock + '_>)> {
        Ok((residual.clone(), Box::new(*self)))
    }

    fn linears(&self) -> Vec<&Linear> {
        Vec::new()
    }
}

impl SavedBlock for OutOfMemoryAbove {
    fn backward(
        self: Box<Self>,
        _: &Pass<'_>,
        grad: &Tensor,
        _: &[Tensor],
    ) -> candle_core::Result<Tensor> {
        if grad.dim(0)? > self.0 {
            return Err(OutOfMemory.into());
        }
        grad.zeros_like()
    }
}

#[test]
fn what_runs_out_of_memory_is_split_and_what_never_fits_is_an_error() {
    let ((_folder, mut files), interrupt) = (model("1MiB"), Interrupt::default());
    files.placement.kernels = KernelSet::Portable;
    let (mut decoder, sequences) = (Decoder::load(&files, 16).unwrap(), sequences(&[9, 7, 12, 30]));
    let adapter = Parameters::new_adapter(&files, &LoraConfig::default(), 1).unwrap();
    let (adapter, batch) = (shifted(adapter, 0.02), batch(&sequences, 99, &interrupt));
    decoder.base.layers[0].mixer.block = Box::new(OutOfMemoryAbove(usize::MAX));
    let (wanted, _) = decoder.gradient(&adapter, batch, &SumBelow(3)).unwrap();

    // The mixer runs late in the backward pass, after other gradients have accumulated.
    decoder.base.layers[0].mixer.block = Box::new(OutOfMemoryAbove(15));
    let fitting = TrainBatch { sequences: &sequences[..3], ..batch };
    assert_close(&decoder.gradient(&adapter, fitting, &SumBelow(3)).unwrap().0, &wanted);
    let error = decoder.gradient(&adapter, batch, &SumBelow(4)).err().unwrap().to_string();
    assert!(
        error.contains(&format!("of {} tokens does not fit", sequences[3].tokens.len())),
        "{error}"
    );
}
