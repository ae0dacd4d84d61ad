//! Finding cards, and their memory. A build without CUDA has none.

use candle_core::{Device, Error, Result};

#[cfg(feature = "cuda")]
use crate::card;

/// A GPU.
pub struct Card {
    /// Such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// The same in every process, however `CUDA_VISIBLE_DEVICES` numbers the cards.
    pub uuid: String,
    /// Its compute capability, such as 90.
    pub capability: u32,
}

impl Card {
    /// `None` for the CPU.
    pub fn of(device: &Device) -> Result<Option<Self>> {
        match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => card::describe(device).map(Some),
            _ => Ok(None),
        }
    }
}

/// How many cards this process sees.
pub fn card_count() -> Result<usize> {
    #[cfg(feature = "cuda")]
    return card::count();
    #[cfg(not(feature = "cuda"))]
    Ok(0)
}

/// Candle's default device has one stream per thread, with no ordering between them. The trainer,
/// the sampler and the vision tower pass tensors to each other, so they share one stream.
pub fn open_card(index: usize) -> Result<Device> {
    let device = Device::new_cuda_with_stream(index)?;
    #[cfg(feature = "cuda")]
    card::prepare(device.as_cuda_device()?)?;
    Ok(device)
}

/// The bytes that this process could still allocate on a GPU. `None` for the CPU.
pub fn free_memory(device: &Device) -> Result<Option<usize>> {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(device) => card::free_memory(device).map(Some),
        _ => Ok(None),
    }
}

/// A failed allocation that neither the driver nor cuBLAS has reported in its own terms.
#[derive(Debug, thiserror::Error)]
#[error("the GPU is out of memory")]
pub struct OutOfMemory;

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::Cuda(Box::new(error))
    }
}

/// Whether an allocation failed, so that a smaller batch might succeed.
pub fn is_out_of_memory(error: &Error) -> bool {
    match error {
        Error::WithBacktrace { inner, .. } | Error::Context { inner, .. } => {
            is_out_of_memory(inner)
        }
        #[cfg(feature = "cuda")]
        Error::Cuda(error) if card::is_out_of_memory(&**error) => true,
        Error::Cuda(error) => error.is::<OutOfMemory>(),
        _ => false,
    }
}
