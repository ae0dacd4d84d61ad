//! Merges a checkpoint's adapter into its base model.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use roundpen_model::{LoraConfig, ModelConfig, ModelFiles, Parameters, Precision, Quantization};

use super::{Checkpoint, last_good, sync_folder};

/// Writes the model that `checkpoint` makes to the new folder `out`. A run's folder stands for its
/// last checkpoint. `base` replaces the model that it names.
pub fn merge(checkpoint: &Path, base: Option<String>, dtype: Precision, out: &Path) -> Result<()> {
    let shown = out.display();
    ensure!(
        !out.exists() || out.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
        "{shown} already exists, and is never overwritten; name a new folder with -o"
    );
    let saved = match last_good(checkpoint)? {
        None if Checkpoint::is_at(checkpoint) => Some(Checkpoint::open(checkpoint)?),
        found => found,
    };
    let folder = saved.as_ref().map_or(checkpoint, |saved| &saved.folder);
    let is_whole = Parameters::is_whole_model(folder);
    let quantization = saved.as_ref().map_or(Quantization::None, |it| it.model.quantization);
    let (name, revision) = match (base, &saved) {
        _ if is_whole => (folder.display().to_string(), None),
        (Some(name), _) => (name, None),
        (None, Some(Checkpoint { model, .. })) => (model.name.clone(), model.revision.clone()),
        (None, None) => {
            let why = || {
                format!(
                    "{} names no base model; give a run's checkpoint, or a PEFT adapter and --model",
                    folder.display()
                )
            };
            Parameters::base_of(folder).with_context(why)?
        }
    };
    let model = ModelFiles::find(&mut ModelConfig::named(name, revision, quantization))
        .context("the base model cannot be found; name it with --model")?;
    let adapter = match is_whole {
        true => Parameters::new_adapter(
            &model,
            &LoraConfig { rank: std::num::NonZeroUsize::MIN, ..LoraConfig::default() },
            0,
        )?,
        false => Parameters::load_adapter(&model, folder)?,
    };

    // The folder gets its name only once it is complete.
    let out = std::path::absolute(out)?.components().collect::<std::path::PathBuf>();
    let partial = out.with_added_extension(format!("partial-{}", std::process::id()));
    let write = || -> Result<()> {
        fs::create_dir_all(&partial)?;
        adapter.save_merged(&model, dtype, &partial)?;
        sync_folder(&partial)?;
        Ok(fs::rename(&partial, &out)?)
    };
    write()
        .inspect_err(|_| drop(fs::remove_dir_all(&partial)))
        .with_context(|| format!("cannot write {shown}"))
}
