//! What PyTorch cannot check: our own dropout masks, and a device that runs out of memory.

use candle_core::{Device, bail};

use super::*;
use crate::LoraConfig;
use crate::kernels::Frozen;
use crate::tests::{model, shifted};

/// The sum of the log-probabilities, but for the sequences from this one on.
struct SumBelow(usize);

impl TokenLoss for SumBelow {
    fn slope(&self, sequence: usize, _: usize, _: f32) -> f32 {
        (sequence < self.0).into()
    }

    fn entropy_slope(&self) -> f32 {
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

fn work<'a>(sequences: &'a [Sequence], tokens: usize, interrupt: &'a Interrupt) -> Work<'a> {
    Work {
        sequences,
        temperature: 1.0,
        budget: Budget { tokens, activations: tokens << 12 },
        seed: 3,
        interrupt,
    }
}

fn assert_close(found: &[Tensor], wanted: &[Tensor]) {
    let [found, wanted] = [found, wanted].map(|it| Parameters::flatten(it).unwrap());
    let size = wanted.iter().fold(0f32, |most, it| most.max(it.abs()));
    assert!(size > 0.0 && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-5 * size));
}

#[test]
fn with_dropout_the_gradient_is_the_slope_of_the_loss_in_any_micro_batches() {
    let ((_folder, files), interrupt) = (model("1MiB"), Interrupt::default());
    let (decoder, sequences) = (Decoder::load(&files).unwrap(), sequences(&[9, 7, 12]));
    let config = LoraConfig { dropout: 0.4, ..LoraConfig::default() };
    let mut adapter = shifted(Parameters::new_adapter(&files, &config, 1).unwrap(), 0.02);
    let together = work(&sequences, 99, &interrupt);
    let loss = |adapter: &Parameters| -> f64 {
        let readings = decoder.read(Some(adapter), together).unwrap().into_iter().flatten();
        readings.flat_map(|it| it.logprobs).map(f64::from).sum()
    };
    let (gradient, _) = decoder.gradient(&adapter, together, &SumBelow(3)).unwrap();
    let apart = decoder.gradient(&adapter, work(&sequences, 0, &interrupt), &SumBelow(3)).unwrap();
    assert_close(&apart.0, &gradient);

    for (at, own) in gradient.iter().enumerate() {
        let norm =
            f64::from(own.sqr().unwrap().sum_all().unwrap().to_scalar::<f32>().unwrap()).sqrt();
        let moved = |by: f64| {
            let mut moved = adapter.clone();
            moved.tensors_mut()[at] = (&adapter.tensors[at] + own * (by / norm)).unwrap();
            loss(&moved)
        };
        let slope = (moved(0.02) - moved(-0.02)) / 0.04;
        assert!((slope - norm).abs() < 0.01 * norm + 2e-4, "tensor {at}: {slope} against {norm}");
    }
    let with_dropout = loss(&adapter);
    adapter.set_dropout(0.0);
    assert!((with_dropout - loss(&adapter)).abs() > 1e-3);
}

/// A weight whose backward pass fails as CUDA does, above so many rows.
struct Cramped(Box<dyn Frozen>, usize);

impl Frozen for Cramped {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        self.0.forward(x)
    }

    fn backward(&self, grad: &Tensor) -> candle_core::Result<Tensor> {
        if grad.dim(0)? > self.1 {
            bail!("DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")");
        }
        self.0.backward(grad)
    }

    fn select(&self, outputs: &[u32]) -> candle_core::Result<Box<dyn Frozen>> {
        self.0.select(outputs)
    }
}

#[test]
fn what_runs_out_of_memory_is_split_and_only_what_never_fits_is_skipped() {
    let ((_folder, mut files), interrupt) = (model("1MiB"), Interrupt::default());
    files.placement.tuned = false;
    let (mut decoder, sequences) = (Decoder::load(&files).unwrap(), sequences(&[9, 7, 12, 30]));
    let adapter = Parameters::new_adapter(&files, &LoraConfig::default(), 1).unwrap();
    let (adapter, work) = (shifted(adapter, 0.02), work(&sequences, 99, &interrupt));
    let (wanted, _) = decoder.gradient(&adapter, work, &SumBelow(3)).unwrap();

    // The queries' weight comes late in the backward pass, when other gradients have been added to.
    let spare = decoder.kernels.freeze(&Tensor::zeros((1, 1), DType::F32, &Device::Cpu).unwrap());
    let weight = &mut decoder.base.layers[0].linears[0].weight.value;
    *weight = Box::new(Cramped(std::mem::replace(weight, spare.unwrap()), 15));
    let (found, readings) = decoder.gradient(&adapter, work, &SumBelow(4)).unwrap();
    assert_eq!(Vec::from_iter(readings.iter().map(Option::is_some)), [true, true, true, false]);
    assert_close(&found, &wanted);
}
