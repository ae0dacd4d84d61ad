//! The kernels' sources and tile sizes. The folder that `ROUNDPEN_KERNELS` names may replace any of
//! them, so that tuning needs no Rust build.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::config::{explain, suggest};
use roundpen_core::text;
use roundpen_gpu::{PRELUDE, Program, Source, source};
use serde::{Deserialize, Serialize};

use super::MAX_NORM_WIDTH;
use crate::architecture::Heads;

const TUNING: &str = "tuning.toml";

const FILES: [Source; 10] = [
    source!("../../../kernels", "rows.cu"),
    source!("../../../kernels", "linear.cu"),
    source!("../../../kernels", "rope.cu"),
    source!("../../../kernels", "tiles.cuh"),
    source!("../../../kernels", "attention.cu"),
    source!("../../../kernels", "attention_backward.cu"),
    source!("../../../kernels", "softmax.cuh"),
    source!("../../../kernels", "logprobs.cu"),
    source!("../../../kernels", "sample.cu"),
    source!("../../../kernels", "adamw.cu"),
];

pub(crate) const KERNELS: &[&str] = &[
    "adamw",
    "attention",
    "attention_key_grad",
    "attention_key_grad_sum",
    "attention_merge",
    "attention_query_grad",
    "dequantize",
    "dropout",
    "gather_rows",
    "list_slots",
    "logprobs",
    "logprobs_backward",
    "qk_norm_backward",
    "rms_norm",
    "rms_norm_backward",
    "rope",
    "rope_backward",
    "rotation_table",
    "sample",
    "scatter_add_rows",
    "sum_squares",
    "swiglu",
    "swiglu_backward",
    "transpose_factor",
    "zero_rows",
];

roundpen_core::with_defaults! {
    /// docs/kernels.md says what each means.
    #[derive(Clone, Copy, Deserialize, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub(crate) struct Tuning {
        pub attention_warps: usize = 4,
        pub key_tile: usize = 64,
        pub query_tile: usize = 32,
        pub row_threads: usize = 256,
        pub softmax_threads: usize = 1024,
        pub decode_blocks: usize = 4,
        pub decode_split: usize = 256,
        pub shared_keys: usize = 64,
        pub backward_blocks: usize = 8,
        pub check: bool = true,
        pub profile: bool = false,
    }
}

impl Tuning {
    /// The queries, or the keys, that a block of attention owns.
    pub fn block_rows(&self) -> usize {
        16 * self.attention_warps
    }

    fn read(path: &Path) -> Result<Self> {
        let tuning: Self = toml::from_str(&text::read(path)?)
            .map_err(|error| anyhow::anyhow!("{}", explain(error.to_string().trim_end())))?;
        let ranges = [
            ("attention_warps", tuning.attention_warps, 1..=8),
            ("key_tile", tuning.key_tile, 32..=128),
            ("query_tile", tuning.query_tile, 16..=128),
            ("row_threads", tuning.row_threads, 128..=1024),
            ("softmax_threads", tuning.softmax_threads, 128..=1024),
            ("decode_blocks", tuning.decode_blocks, 1..=64),
            ("decode_split", tuning.decode_split, 32..=1 << 20),
            ("shared_keys", tuning.shared_keys, 1..=1 << 20),
            ("backward_blocks", tuning.backward_blocks, 1..=64),
        ];
        for (name, value, range) in ranges {
            let (least, most) = (range.start(), range.end());
            ensure!(
                range.contains(&value) && value.is_power_of_two(),
                "`{name}` is {value}; set it to a power of two from {least} to {most}"
            );
        }
        for (name, tile) in [("key_tile", tuning.key_tile), ("query_tile", tuning.query_tile)] {
            ensure!(
                tile <= 32 * tuning.attention_warps,
                "`{name}` is {tile}; lower it to 32 for each warp, or raise `attention_warps`"
            );
        }
        Ok(tuning)
    }
}

pub(crate) struct Sources {
    files: Vec<Source>,
    pub tuning: Tuning,
}

impl Sources {
    pub fn find() -> Result<Self> {
        let mut found = Self { files: [&PRELUDE[..], &FILES].concat(), tuning: Tuning::default() };
        let named = std::env::var_os("ROUNDPEN_KERNELS").filter(|path| !path.is_empty());
        let Some(folder) = named.map(PathBuf::from) else { return Ok(found) };
        ensure!(
            folder.is_dir(),
            "ROUNDPEN_KERNELS names {}, which is no folder; make one with `roundpen kernels export`, or unset it",
            folder.display()
        );
        let mut edited = Vec::new();
        for entry in folder.read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let path = folder.join(&name);
            if let Some(file) = found.files.iter_mut().find(|file| file.name == name) {
                let text = text::read(&path)?;
                edited.extend((text != file.text).then_some(file.name));
                file.text = text.into();
            } else if !name.starts_with('.') && (name.ends_with(".cu") || name.ends_with(".cuh")) {
                let remedy = suggest(&name, found.files.iter().map(|file| file.name));
                bail!("{} replaces none of the kernels' files; {remedy}", path.display());
            }
        }
        let edited = if edited.is_empty() { "none".into() } else { edited.join(", ") };
        tracing::info!("ROUNDPEN_KERNELS names {}; edited files: {edited}", folder.display());
        let path = folder.join(TUNING);
        if path.exists() {
            found.tuning = Tuning::read(&path).with_context(|| path.display().to_string())?;
        }
        Ok(found)
    }

    /// Writes all files into an existing folder.
    pub fn export(&self, folder: &Path) -> Result<()> {
        for file in &self.files {
            std::fs::write(folder.join(file.name), &*file.text)?;
        }
        Ok(std::fs::write(folder.join(TUNING), toml::to_string(&self.tuning)?)?)
    }

    pub fn program(&self, heads: Heads) -> Program {
        let constants = vec![
            ("HEAD_DIM", heads.width),
            ("GROUP", heads.group()),
            ("MAX_NORM_WIDTH", MAX_NORM_WIDTH),
            ("ATTENTION_WARPS", self.tuning.attention_warps),
            ("KEY_TILE", self.tuning.key_tile),
            ("QUERY_TILE", self.tuning.query_tile),
            ("ROW_THREADS", self.tuning.row_threads),
            ("SOFTMAX_THREADS", self.tuning.softmax_threads),
        ];
        Program { sources: self.files.clone(), constants, kernels: KERNELS }
    }
}
