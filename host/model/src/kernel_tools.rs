//! What `roundpen kernels` does: check, compile, time and export the CUDA kernels.

mod bench;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use roundpen_gpu::Stream;
use serde::Serialize;

pub use bench::{Bench, Timing};

use crate::ModelConfig;
use crate::architecture::Heads;
use crate::config::KernelChoice;
pub use crate::kernels::Comparison;
use crate::kernels::{Cuda, KERNELS, KernelShape, Kernels, Sources, compare};
use crate::placement::KernelSet;

/// What the kernels are specialised for.
#[derive(Clone, Copy)]
pub struct Variant {
    /// The width of an attention head.
    pub head_dim: usize,
    /// Query heads per KV head.
    pub group: usize,
}

impl Variant {
    fn shape(self, lora_rank: usize, sources: &Sources) -> Result<KernelShape> {
        let Self { head_dim: width, group } = self;
        ensure!(width > 0 && width.is_multiple_of(2), "--head-dim must be even, and above 0");
        ensure!(group > 0, "--group must be above 0");
        let heads = Heads { query: group.saturating_mul(2), key_value: 2, width };
        let shape = KernelShape {
            hidden: heads.query.saturating_mul(width).min(4096),
            heads,
            tower_head: Some(width),
            lora_rank,
        };
        Cuda::unsupported(shape, sources)
            .map_or(Ok(shape), |why| bail!("the kernels cannot run it: {why}"))
    }
}

/// The config that selects the CUDA kernels: on the first GPU, or under the emulator.
fn cuda_config(is_emulated: bool) -> Result<ModelConfig> {
    ensure!(
        is_emulated || cfg!(feature = "cuda"),
        "this build has no CUDA; pass --emulated, or build with `--features cuda`"
    );
    let kernels = if is_emulated { KernelChoice::Emulated } else { KernelChoice::Auto };
    let config = ModelConfig { kernels, ..ModelConfig::default() };
    ensure!(
        config.placement()?.kernels == KernelSet::Cuda,
        "the kernels need a card from Ampere on; pass --emulated to run them on the CPU"
    );
    Ok(config)
}

/// Compares each kernel with its portable reference, once for each seed.
pub fn check(
    variant: Variant,
    lora_rank: usize,
    seeds: u64,
    is_emulated: bool,
) -> Result<Vec<Comparison>> {
    let (device, sources) = (cuda_config(is_emulated)?.placement()?.device, Sources::find()?);
    let shape = variant.shape(lora_rank, &sources)?;
    let kernels = Cuda::new(&device, shape, &sources)?;
    kernels.stream().into_iter().for_each(Stream::start_profile);
    let all = Vec::from_iter((0..seeds).flat_map(|seed| compare(&kernels, shape, seed)));
    let has_passed = all.iter().all(|comparison| comparison.passed);
    let launched = kernels.stream().map(Stream::take_profile).unwrap_or_default();
    let missed = KERNELS.iter().find(|name| has_passed && !launched.contains_key(*name));
    missed.map_or(Ok(all), |name| bail!("no case has launched the kernel `{name}`"))
}

/// The compiler's resource report for one kernel.
#[derive(Serialize)]
pub struct Resources {
    /// Its name.
    pub kernel: &'static str,
    /// Registers per thread.
    pub registers: u32,
    /// Bytes per thread that spill from registers to local memory.
    pub spilled_bytes: u32,
    /// All of a thread's local memory.
    pub stack_bytes: u32,
}

/// Compiles with NVRTC for a compute capability such as 90. It needs no card.
pub fn compile(variant: Variant, capability: u32) -> Result<Vec<Resources>> {
    let sources = Sources::find()?;
    let log =
        roundpen_gpu::compile_log(&sources.program(variant.shape(0, &sources)?.heads), capability)?;
    let resources = |&kernel: &&'static str| {
        let (_, own) = log.split_once(&format!("Function properties for {kernel}\n"))?;
        let before =
            |unit: &str| own.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok();
        let stack_bytes = before("bytes stack frame")?;
        let spilled_bytes = before("bytes spill stores")?;
        Some(Resources { kernel, registers: before("registers")?, spilled_bytes, stack_bytes })
    };
    let all = KERNELS.iter().map(resources).collect::<Option<_>>();
    all.with_context(|| format!("NVRTC's log lacks a kernel:\n{log}"))
}

/// Writes the sources and `tuning.toml` into a new folder.
pub fn export(folder: &Path) -> Result<()> {
    ensure!(
        folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none()),
        "{} already exists, and is never overwritten; name a new folder",
        folder.display()
    );
    let sources = Sources::find()?;
    let write = || sources.export(std::fs::create_dir_all(folder).map(|()| folder)?);
    write().with_context(|| format!("cannot write {}", folder.display()))
}
