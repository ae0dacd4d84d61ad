//! TensorFiles in GGML's Q4_1: each run of 32 along the input has a step and a least value in f16.
//! Candle has kernels for it on CUDA, and it needs no width to be a multiple of 256.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, Tensor};

pub(super) const RUN: usize = 32;
pub(crate) const BITS_A_WEIGHT: usize = 5;

pub(super) struct FourBit {
    /// `[out, in]`, with the last column repeated up to a whole run.
    pub runs: QTensor,
    pub inputs: usize,
}

impl FourBit {
    /// From an `[out, in]` weight on the CPU.
    pub fn new(weight: &Tensor, device: &Device) -> Result<Self> {
        let inputs = weight.dim(1)?;
        let padded = weight.pad_with_same(1, 0, inputs.next_multiple_of(RUN) - inputs)?;
        Ok(Self { runs: QTensor::quantize_onto(&padded, GgmlDType::Q4_1, device)?, inputs })
    }

    /// Its runs as GGML stores them, in five words each.
    pub fn words(&self) -> Result<Vec<u32>> {
        Ok(self.runs.data()?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }

    /// In f32.
    pub fn expand(&self) -> Result<Tensor> {
        self.runs.dequantize(&self.runs.device())?.narrow(1, 0, self.inputs)?.contiguous()
    }
}

/// What a 4-bit model has in the place of `weight`, in f32.
pub(crate) fn rounded_to_4_bits(weight: &Tensor) -> Result<Tensor> {
    FourBit::new(weight, &Device::Cpu)?.expand()
}
