//! `roundpen kernels`.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

use anyhow::anyhow;
use clap::{Args, Subcommand, ValueEnum};
use roundpen_model::kernel_tools::{self, Bench, Variant};
use serde_json::json;

use crate::{CliError, print};

#[derive(Subcommand)]
pub enum Kernels {
    /// Compare each kernel with its portable twin, and print a line of JSON for each case.
    #[command(after_help = "Example:\n  roundpen kernels check --emulated --head-dim 64 --group 7")]
    Check {
        #[command(flatten)]
        heads: Heads,
        #[command(flatten)]
        options: KernelOptions,
        /// How many sets of shapes and values are tried.
        #[arg(long, default_value = "1")]
        seeds: NonZeroU16,
    },
    /// Compile the kernels with NVRTC, and fail if one spills registers. It needs no card.
    #[command(after_help = "Example:\n  roundpen kernels compile --capability 90")]
    Compile {
        #[command(flatten)]
        heads: Heads,
        /// The compute capability: 80 for an A100, 90 for an H100.
        #[arg(long, default_value_t = 90)]
        capability: u32,
    },
    /// Time a decoding pass or an update on made-up tokens, in all and by kernel.
    #[command(
        after_help = "Example:\n  roundpen kernels bench decode Qwen/Qwen2.5-1.5B --reply-tokens 512"
    )]
    Bench(BenchOptions),
    /// Write the sources and tile sizes into a folder, which ROUNDPEN_KERNELS can then name.
    #[command(after_help = "Example:\n  roundpen kernels export my-kernels")]
    Export {
        /// A new folder.
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct Heads {
    /// The width of an attention head.
    #[arg(long, default_value_t = 128)]
    head_dim: usize,
    /// The query heads to a key head.
    #[arg(long, default_value_t = 6)]
    group: usize,
}

#[derive(Args)]
pub struct KernelOptions {
    /// Run the kernels on the CPU, under the emulator.
    #[arg(long)]
    emulated: bool,
    /// LoRA's rank.
    #[arg(long, default_value = "16")]
    rank: NonZeroU16,
}

#[derive(Clone, Copy, ValueEnum)]
enum Phase {
    Decode,
    Update,
}

#[derive(Args)]
pub struct BenchOptions {
    /// What is timed.
    phase: Phase,
    /// A folder, or a name on the Hugging Face hub.
    model: String,
    #[command(flatten)]
    options: KernelOptions,
    /// The number of groups.
    #[arg(long, default_value = "16")]
    prompts: NonZeroU16,
    /// The replies to each prompt.
    #[arg(long, default_value = "8")]
    group_size: NonZeroU16,
    /// The length of a prompt.
    #[arg(long, default_value = "300")]
    prompt_tokens: NonZeroU16,
    /// The length of a reply; in decoding, so far.
    #[arg(long, default_value = "1024")]
    reply_tokens: NonZeroU16,
    /// The passes that are timed, after one to warm up.
    #[arg(long, default_value_t = 3)]
    repeats: u16,
}

impl From<Heads> for Variant {
    fn from(Heads { head_dim, group }: Heads) -> Self {
        Self { head_dim, group }
    }
}

fn count(number: NonZeroU16) -> usize {
    number.get().into()
}

impl Kernels {
    pub fn run(self) -> Result<(), CliError> {
        match self {
            Self::Check { heads, options, seeds } => {
                let (rank, seeds) = (count(options.rank), seeds.get().into());
                let all = kernel_tools::check(heads.into(), rank, seeds, options.emulated)?;
                all.iter().try_for_each(|comparison| print(json!(comparison)))?;
                let failed = all.iter().filter(|comparison| !comparison.passed);
                expect_none(
                    failed.count(),
                    "of the comparisons failed; a run would use the portable kernels",
                )
            }
            Self::Compile { heads, capability } => {
                let all = kernel_tools::compile(heads.into(), capability)?;
                all.iter().try_for_each(|kernel| print(json!(kernel)))?;
                let spilling = all.iter().filter(|it| it.spilled_bytes + it.stack_bytes > 0);
                expect_none(
                    spilling.count(),
                    "of the kernels would use local memory; choose smaller tiles",
                )
            }
            Self::Bench(bench) => bench.run(),
            Self::Export { folder } => {
                kernel_tools::export(&folder)?;
                print(folder.display())
            }
        }
    }
}

fn expect_none(count: usize, what: &str) -> Result<(), CliError> {
    if count == 0 { Ok(()) } else { Err(CliError::Work(anyhow!("{count} {what}"))) }
}

impl BenchOptions {
    fn run(self) -> Result<(), CliError> {
        let bench =
            Bench::new(self.model, NonZeroUsize::from(self.options.rank), self.options.emulated)?;
        let lengths = [self.prompt_tokens, self.reply_tokens].map(count);
        let sequences = bench.sequences(count(self.prompts), count(self.group_size), lengths)?;
        let timing = match self.phase {
            Phase::Decode => bench.decode(&sequences, self.repeats.into()),
            Phase::Update => bench.update(&sequences, self.repeats.into()),
        };
        print(json!(timing.map_err(CliError::Work)?))
    }
}
