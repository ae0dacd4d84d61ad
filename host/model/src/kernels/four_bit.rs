//! Weights in GGML's Q4_1: each block of 32 along the input has a scale and a minimum in f16.
//! Candle has CUDA kernels for it, and widths need not be multiples of 256.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, Tensor};

pub(super) const Q4_BLOCK: usize = 32;
pub(crate) const BITS_PER_WEIGHT: usize = 5;

pub(super) struct FourBit {
    /// `[out, in]`, padded to a whole block by repeating the last column.
    pub blocks: QTensor,
    pub inputs: usize,
}

impl FourBit {
    /// From an `[out, in]` weight on the CPU.
    pub fn new(weight: &Tensor, device: &Device) -> Result<Self> {
        let inputs = weight.dim(1)?;
        let padded = weight.pad_with_same(1, 0, inputs.next_multiple_of(Q4_BLOCK) - inputs)?;
        Ok(Self { blocks: QTensor::quantize_onto(&padded, GgmlDType::Q4_1, device)?, inputs })
    }

    /// The blocks in GGML's layout, five words each.
    pub fn words(&self) -> Result<Vec<u32>> {
        Ok(self.blocks.data()?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }

    pub fn dequantize(&self) -> Result<Tensor> {
        self.blocks.dequantize(&self.blocks.device())?.narrow(1, 0, self.inputs)?.contiguous()
    }
}

/// `weight` after a round trip through 4 bits, in f32.
pub(crate) fn rounded_to_4_bits(weight: &Tensor) -> Result<Tensor> {
    FourBit::new(weight, &Device::Cpu)?.dequantize()
}
