//! Where the model runs, in which type, and on which kernels.

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use roundpen_gpu::{Card, card_count, open_card};

use crate::ModelConfig;
use crate::config::{DeviceChoice, KernelChoice};
use crate::kernels::{MAX_GRAPH_ROWS, has_bf16};

/// Ampere's compute capability. Earlier cards have no bf16.
const FIRST_WITH_BF16: u32 = 80;

#[derive(Clone)]
pub(crate) struct Placement {
    pub device: Device,
    /// Of the activations.
    pub dtype: DType,
    pub kernels: KernelSet,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KernelSet {
    /// `in_bf16` applies to matmuls with frozen weights. All else is in f32.
    Tuned {
        in_bf16: bool,
    },
    Portable,
    /// On the CPU, they run under the emulator.
    Cuda,
}

impl KernelSet {
    /// Whether a row gets the same bits in any batch, and so in the sampler and the trainer.
    pub fn is_batch_invariant(self) -> bool {
        matches!(self, Self::Tuned { .. })
    }

    /// Whether a failed allocation is an error, and not the end of the process.
    pub fn survives_out_of_memory(self) -> bool {
        !matches!(self, Self::Tuned { .. })
    }

    /// Rows of logits that are materialised at once. Each is as long as the vocabulary.
    pub fn logit_rows(self) -> usize {
        if self == Self::Cuda { 2048 } else { 256 }
    }

    /// The chunked-prefill limit in tokens, which bounds a sampling pass's activations.
    pub fn prefill_rows(self) -> usize {
        if self == Self::Cuda { 8192 } else { 1024 }
    }

    /// The most replies that are sampled at once.
    pub fn max_replies(self) -> usize {
        if self == Self::Cuda { MAX_GRAPH_ROWS } else { usize::MAX }
    }
}

impl Placement {
    pub fn place(&self, tensor: &Tensor, dtype: DType) -> candle_core::Result<Tensor> {
        tensor.to_device(&self.device)?.to_dtype(dtype)
    }
}

impl ModelConfig {
    pub(crate) fn placement(&self) -> Result<Placement> {
        let device = self.open_device()?;
        let (dtype, kernels) = match Card::of(&device)? {
            Some(card) => self.on_card(card.capability),
            None => self.on_cpu()?,
        };
        // TF32 holds every 16-bit value exactly, and lets tensor cores do the sums that need f32.
        #[cfg(feature = "cuda")]
        candle_core::cuda::set_gemm_reduced_precision_f32(dtype != DType::F32);
        Ok(Placement { device, dtype, kernels })
    }

    /// The dtype and kernels that it would use on a recent GPU, unless it is pinned to the CPU.
    pub(crate) fn on_recent_card(&self) -> Option<(DType, KernelSet)> {
        (!matches!(self.device, DeviceChoice::Cpu)).then(|| self.on_card(FIRST_WITH_BF16))
    }

    fn on_card(&self, capability: u32) -> (DType, KernelSet) {
        let has_bf16 = capability >= FIRST_WITH_BF16;
        let dtype = self.dtype.given().unwrap_or(if has_bf16 { DType::BF16 } else { DType::F16 });
        let use_cuda = has_bf16 && dtype == DType::BF16 && self.kernels != KernelChoice::Portable;
        (dtype, if use_cuda { KernelSet::Cuda } else { KernelSet::Portable })
    }

    fn on_cpu(&self) -> Result<(DType, KernelSet)> {
        let dtype = self.dtype.given();
        Ok(match self.kernels {
            KernelChoice::Emulated => {
                ensure!(
                    dtype.is_none_or(|it| it == DType::BF16),
                    "the CUDA kernels compute in bf16; set `model.dtype = \"bf16\"`, or remove `model.kernels`"
                );
                (DType::BF16, KernelSet::Cuda)
            }
            KernelChoice::Auto if dtype != Some(DType::F16) => {
                (DType::F32, KernelSet::Tuned { in_bf16: dtype == Some(DType::BF16) && has_bf16() })
            }
            _ => (dtype.unwrap_or(DType::F32), KernelSet::Portable),
        })
    }

    fn open_device(&self) -> Result<Device> {
        let is_emulated = self.kernels == KernelChoice::Emulated;
        let index = match self.device {
            DeviceChoice::Cpu => return Ok(Device::Cpu),
            DeviceChoice::Auto if is_emulated || !cfg!(feature = "cuda") => return Ok(Device::Cpu),
            DeviceChoice::Auto => match card_count() {
                Ok(visible @ 1..) => own_card(self.local_rank, visible)?,
                none => {
                    let why =
                        none.map_or_else(|error| error.to_string(), |_| "none is visible".into());
                    tracing::warn!("running on the CPU, since no GPU can be opened ({why})");
                    return Ok(Device::Cpu);
                }
            },
            DeviceChoice::Cuda(first) => first + self.local_rank,
        };
        ensure!(
            !is_emulated,
            "`model.kernels = \"emulated\"` runs on the CPU; remove it, or remove `model.device`"
        );
        ensure!(
            cfg!(feature = "cuda"),
            "`model.device` asks for a GPU, but this build has no CUDA; build with `--features cuda`"
        );
        open_card(index).with_context(|| {
            format!(
                "`model.device`: cannot open cuda:{index}; check `nvidia-smi`, or set it to \"cpu\""
            )
        })
    }
}

/// A launcher may expose one GPU to each process. Clashes are checked once all ranks are open.
fn own_card(local_rank: usize, visible: usize) -> Result<usize> {
    ensure!(
        visible == 1 || local_rank < visible,
        "this machine has more ranks than the {visible} GPUs that it shows; start one rank for each GPU"
    );
    Ok(if visible == 1 { 0 } else { local_rank })
}

#[test]
fn a_rank_takes_the_card_of_its_place_or_the_only_one_that_it_sees() {
    let cards =
        [(0, 4), (3, 4), (3, 1), (4, 4)].map(|(rank, visible)| own_card(rank, visible).ok());
    assert_eq!(cards, [Some(0), Some(3), Some(0), None]);
}
