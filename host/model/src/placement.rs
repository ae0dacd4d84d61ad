//! Where the model runs, in which type, and on which kernels.

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};

use crate::ModelConfig;
use crate::config::{DeviceChoice, KernelChoice};

#[derive(Clone)]
pub(crate) struct Placement {
    pub device: Device,
    /// Of the activations.
    pub dtype: DType,
    pub kernels: KernelSet,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KernelSet {
    /// With whether products with frozen weights are in bf16. All else is in f32.
    Tuned {
        in_bf16: bool,
    },
    Portable,
}

impl KernelSet {
    /// Whether a row has the same bits in any batch, and so in the sampler and the trainer.
    pub fn is_batch_invariant(self) -> bool {
        matches!(self, Self::Tuned { .. })
    }

    /// Whether a failed allocation is an error, and not the end of the process.
    pub fn survives_out_of_memory(self) -> bool {
        !matches!(self, Self::Tuned { .. })
    }
}

impl Placement {
    pub fn place(&self, tensor: &Tensor, dtype: DType) -> candle_core::Result<Tensor> {
        tensor.to_device(&self.device)?.to_dtype(dtype)
    }
}

impl ModelConfig {
    pub(crate) fn placement(&self) -> Result<Placement> {
        let device = match self.device {
            DeviceChoice::Cpu => Device::Cpu,
            DeviceChoice::Auto if !cfg!(feature = "cuda") => Device::Cpu,
            // A launcher may show each process only its own GPU.
            DeviceChoice::Auto => {
                open_gpu(self.local_rank).or_else(|_| open_gpu(0)).unwrap_or_else(|error| {
                    tracing::warn!("running on the CPU, since no GPU can be opened ({error})");
                    Device::Cpu
                })
            }
            DeviceChoice::Cuda(first) => {
                let index = first + self.local_rank;
                ensure!(
                    cfg!(feature = "cuda"),
                    "`model.device` requests for a GPU, but this build has no CUDA; build with `--features cuda`"
                );
                open_gpu(index).with_context(|| {
                    format!("`model.device`: cannot open cuda:{index}; check `nvidia-smi`")
                })?
            }
        };
        // Cards before Ampere have no bf16.
        let has_bf16 = || Tensor::ones(1, DType::BF16, &device).and_then(|one| one.exp()).is_ok();
        let dtype = self.dtype.given().unwrap_or_else(|| match device.is_cpu() {
            true => DType::F32,
            false if has_bf16() => DType::BF16,
            false => DType::F16,
        });
        // TF32 holds every 16-bit value exactly, and lets tensor cores do the sums that need f32.
        #[cfg(feature = "cuda")]
        candle_core::cuda::set_gemm_reduced_precision_f32(dtype != DType::F32);
        let tuned = device.is_cpu() && dtype != DType::F16 && self.kernels == KernelChoice::Auto;
        let in_bf16 = dtype == DType::BF16 && crate::kernels::has_bf16();
        Ok(match tuned {
            true => Placement { device, dtype: DType::F32, kernels: KernelSet::Tuned { in_bf16 } },
            false => Placement { device, dtype, kernels: KernelSet::Portable },
        })
    }
}

/// Candle's usual device has a stream for each thread, and nothing orders them. The trainer, the
/// sampler and the vision tower hand tensors to each other, so they share one.
fn open_gpu(index: usize) -> candle_core::Result<Device> {
    let device = Device::new_cuda_with_stream(index)?;
    #[cfg(feature = "cuda")]
    // SAFETY: the events only order several streams, and all work is on one.
    unsafe {
        device.as_cuda_device()?.disable_event_tracking();
    }
    Ok(device)
}
