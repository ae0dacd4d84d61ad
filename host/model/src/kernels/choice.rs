//! Builds the kernel set that a placement asks for, falling back to the portable one.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::portable::Portable;
use super::tuned::Tuned;
use super::unfused::Unfused;
use super::{Cuda, KernelShape, Kernels, Sources, compare};
use crate::placement::{KernelSet, Placement};

/// Records the chosen set in `placement`.
pub(crate) fn choose(placement: &mut Placement, shape: KernelShape) -> Result<Box<dyn Kernels>> {
    if placement.kernels == KernelSet::Cuda {
        let sources = Sources::find()?;
        let made = match Cuda::unsupported(shape, &sources) {
            Some(why) => Err(anyhow::anyhow!("the CUDA kernels cannot run it: {why}")),
            None => Cuda::new(&placement.device, shape, &sources),
        };
        let made = match made {
            // The emulator was asked for explicitly, so do not fall back.
            Err(error) if placement.device.is_cpu() => return Err(error),
            made => made.and_then(|kernels| checked(kernels, shape, &sources)),
        };
        match made {
            Ok(kernels) => return Ok(Box::new(kernels)),
            Err(why) => {
                // After an illegal access, the GPU rejects all further work from this process.
                ensure!(
                    placement.device.synchronize().is_ok(),
                    "the CUDA kernels have stopped the card ({why:#}); set `model.kernels = \"portable\"`"
                );
                tracing::warn!(
                    "the portable kernels are used in place of the faster CUDA kernels: {why:#}"
                );
            }
        }
        placement.kernels = KernelSet::Portable;
    }
    Ok(Box::new(Unfused(match placement.kernels {
        KernelSet::Tuned { in_bf16 } => Arc::new(Tuned { in_bf16 }),
        _ => Arc::new(Portable { device: placement.device.clone(), dtype: placement.dtype }),
    })))
}

fn checked(kernels: Cuda, shape: KernelShape, sources: &Sources) -> Result<Cuda> {
    let comparisons = if sources.tuning.check { compare(&kernels, shape, 0) } else { Vec::new() };
    if let Some(failed) = comparisons.iter().find(|comparison| !comparison.passed) {
        bail!(
            "in the check at the start, {}. To see all: roundpen kernels check --head-dim {} --group {}{}",
            failed.describe(),
            shape.heads.width,
            shape.heads.group(),
            if kernels.stream().is_some_and(|it| it.device().is_cpu()) {
                " --emulated"
            } else {
                ""
            }
        );
    }
    if let Some(stream) = kernels.stream().filter(|_| sources.tuning.profile) {
        stream.start_profile();
    }
    Ok(kernels)
}
