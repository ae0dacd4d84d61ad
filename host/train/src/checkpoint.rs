//! What training has made so far: a PEFT adapter, and all that resuming needs.
//!
//! No random state is stored, since all randomness is keyed by the seed and the step.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roundpen_core::text;
use roundpen_model::{Adapter, ModelFiles};
use serde::{Deserialize, Serialize};

use crate::optimizer::AdamW;
use crate::prompts::Prompts;
use crate::run_file::FORMAT;

const STATE: &str = "state.json";
const EXP_AVG: &str = "optimizer_exp_avg.safetensors";
const EXP_AVG_SQ: &str = "optimizer_exp_avg_sq.safetensors";

pub(crate) struct Checkpoint {
    pub adapter: Adapter,
    pub optimizer: AdamW,
    pub progress: Progress,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Progress {
    /// The last step that is done.
    pub step: u64,
    pub num_tokens: u64,
    #[serde(flatten)]
    pub prompts: Prompts,
}

#[derive(Deserialize, Serialize)]
struct State {
    format: u32,
    updates: u64,
    #[serde(flatten)]
    progress: Progress,
}

impl Checkpoint {
    pub fn first(adapter: Adapter) -> Result<Self> {
        Ok(Self { optimizer: AdamW::new(&adapter)?, adapter, progress: Progress::default() })
    }

    /// The last checkpoint of a run, if it has one.
    pub fn latest(run: &Path, model: &ModelFiles) -> Result<Option<Self>> {
        let names = run
            .join("checkpoints")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let last =
            names.filter_map(|name| name.to_str()?.strip_prefix("step-")?.parse().ok()).max();
        let read = |folder: PathBuf| {
            let remedy = || {
                format!(
                    "cannot resume from {} (check that `model.name` is the run's own; if the folder is damaged, move it away to go on from the one before it)",
                    folder.display()
                )
            };
            Self::read(&folder, model).with_context(remedy)
        };
        last.map(|step| read(Self::folder(run, step))).transpose()
    }

    pub fn folder(run: &Path, step: u64) -> PathBuf {
        run.join(format!("checkpoints/step-{step}"))
    }

    fn read(folder: &Path, model: &ModelFiles) -> Result<Self> {
        let state: serde_json::Value = text::read_json(&folder.join(STATE))?;
        ensure!(
            state["format"] == FORMAT,
            "it has format {}, and this release reads format {FORMAT}; upgrade roundpen",
            state["format"]
        );
        let State { updates, progress, .. } = State::deserialize(state)?;
        let adapter = Adapter::load(model, folder)?;
        let (exp_avg, exp_avg_sq) = (
            adapter.read_alike(&folder.join(EXP_AVG))?,
            adapter.read_alike(&folder.join(EXP_AVG_SQ))?,
        );
        Ok(Self { adapter, optimizer: AdamW { exp_avg, exp_avg_sq, updates }, progress })
    }

    /// The folder gets its name only once it is whole.
    pub fn save(&self, run: &Path, model: &str) -> Result<()> {
        let (partial, folder) =
            (run.join("checkpoints/.partial"), Self::folder(run, self.progress.step));
        let save = || -> Result<()> {
            fs::create_dir_all(&partial)?;
            self.adapter.save(&partial, model)?;
            self.adapter.write_alike(&self.optimizer.exp_avg, &partial.join(EXP_AVG))?;
            self.adapter.write_alike(&self.optimizer.exp_avg_sq, &partial.join(EXP_AVG_SQ))?;
            let state = State {
                format: FORMAT,
                updates: self.optimizer.updates,
                progress: self.progress.clone(),
            };
            fs::write(partial.join(STATE), serde_json::to_string_pretty(&state)? + "\n")?;
            for entry in partial.read_dir()? {
                fs::File::open(entry?.path())?.sync_all()?;
            }
            Ok(fs::rename(&partial, &folder)?)
        };
        save().with_context(|| format!("cannot save {}", folder.display()))
    }
}
