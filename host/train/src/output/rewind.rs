//! Sets aside what a run wrote after the checkpoint that it resumes from. Each move is idempotent,
//! so a kill in between does no harm.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{METRICS, step_of_traces};
use crate::checkpoint::{saved_steps, step_folder};

pub(super) fn rewind(run: &Path, metrics: &File, checkpoint: Option<u64>) -> Result<()> {
    let is_kept = |step: u64| checkpoint.is_some_and(|last| step <= last);
    let lines = fs::read(run.join(METRICS))?;
    let step_of = |line: &[u8]| {
        serde_json::from_slice::<Value>(line.strip_suffix(b"\n")?).ok()?["step"].as_u64()
    };
    let kept = lines
        .split_inclusive(|&byte| byte == b'\n')
        .take_while(|line| step_of(line).is_some_and(is_kept));
    let kept: usize = kept.map(<[u8]>::len).sum();
    // Checkpoints go first: none may outlast the metrics of its steps.
    let later = saved_steps(run).into_iter().rev().filter(|&step| !is_kept(step));
    let mut moved: Vec<_> = later.map(|step| step_folder(Path::new(""), step)).collect();
    for entry in run.join("traces").read_dir()? {
        let name = entry?.file_name();
        if name.to_str().and_then(step_of_traces).is_some_and(|step| !is_kept(step)) {
            moved.push(PathBuf::from("traces").join(name));
        }
    }
    if kept == lines.len() && moved.is_empty() {
        return Ok(());
    }
    let mut candidates = (1..).map(|number| run.join(format!("replaced/{number}")));
    let aside = candidates.find(|path| !path.exists()).unwrap_or_default();
    fs::create_dir_all(&aside)?;
    for path in moved {
        fs::create_dir_all(aside.join(path.parent().unwrap_or(&path)))?;
        fs::rename(run.join(&path), aside.join(path))?;
    }
    fs::write(aside.join(METRICS), &lines[kept..])?;
    metrics.set_len(kept as u64)?;
    let from = checkpoint
        .map_or("the start, since it has no checkpoint".into(), |step| format!("step {step}"));
    tracing::warn!(
        "the run continues from {from}; what it had written after that is now in {}",
        aside.display()
    );
    Ok(())
}
