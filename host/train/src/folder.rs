//! A run's folder: its settings, plugins, metrics and traces.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::{Group, Trace, blob};
use roundpen_sandbox::Plugin;
use serde_json::Value;

use crate::run_file::{FORMAT, changes};
use crate::standing::Standing;
use crate::{Environments, Metrics, RunFile};

pub(crate) const SETTINGS: &str = "run.toml";
const METRICS: &str = "metrics.jsonl";
const DIAGNOSTICS: &str = "diagnostics.json";
const EARLIER_SETTINGS: &str = "run-until-step-";

/// The step of a file of traces, by its name.
pub(crate) fn step_of_traces(name: &str) -> Option<u64> {
    name.strip_prefix("step-")?.split('-').next()?.parse().ok()
}

/// The last step of settings that a resumed run has changed, by the name of their file.
pub(crate) fn last_step_of_settings(name: &str) -> Option<u64> {
    name.strip_prefix(EARLIER_SETTINGS)?.strip_suffix(".toml")?.parse().ok()
}

/// Where a run will be written. Nothing is written until all checks have passed.
pub struct Destination {
    pub(crate) path: PathBuf,
    /// Held from the start if the folder has a run, so that two processes cannot both resume it.
    lock: Option<File>,
}

impl Destination {
    /// A folder that is empty or does not exist or, with `resume`, one that holds a run.
    pub fn new(path: PathBuf, resume: bool) -> Result<Self> {
        let shown = path.display();
        if !path.exists() || path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            if resume {
                tracing::warn!("{shown} holds no run to resume, so one is started");
            }
            return Ok(Self { path, lock: None });
        }
        let holds_run = path.join(SETTINGS).is_file() && path.join(METRICS).is_file();
        ensure!(
            holds_run,
            "{shown} already exists, and is never overwritten; name a new folder with --out"
        );
        ensure!(
            resume,
            "{shown} already holds a run, which is never overwritten; name a new folder with --out, or, if it is a training run, go on with --resume"
        );
        let lock = lock(&path, File::options().append(true))?;
        Ok(Self { path, lock: Some(lock) })
    }

    /// `checkpoint` is the step that the run goes on from. What was written after it is set aside.
    pub(crate) fn open(
        self,
        file: &RunFile,
        envs: &Environments,
        checkpoint: Option<u64>,
    ) -> Result<RunFolder> {
        let Self { path, lock: held } = self;
        let shown = path.display().to_string();
        let open = || -> Result<RunFolder> {
            for folder in ["traces", "plugins"] {
                fs::create_dir_all(path.join(folder))?;
            }
            let resumed = held.is_some();
            let metrics = held
                .map_or_else(|| lock(&path, File::options().append(true).create_new(true)), Ok)?;
            let folder = RunFolder { path, metrics };
            if resumed {
                folder.rewind(checkpoint)?;
            }
            for source in envs.plugins().map(Plugin::source) {
                folder.write_whole(&format!("plugins/{}.wasm", source.sha256()), source.bytes())?;
            }
            folder.write_settings(&file.to_toml()?, checkpoint.unwrap_or_default())?;
            Ok(folder)
        };
        open().with_context(|| format!("cannot set up the run folder {shown}"))
    }
}

fn lock(folder: &Path, options: &fs::OpenOptions) -> Result<File> {
    let file = options
        .open(folder.join(METRICS))
        .with_context(|| format!("cannot open {METRICS} in {}", folder.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(
            "another process is using {}; stop it, or name a new folder with --out",
            folder.display()
        ),
        // Some network file systems have no locks.
        _ => Ok(file),
    }
}

pub(crate) struct RunFolder {
    pub path: PathBuf,
    metrics: File,
}

impl RunFolder {
    pub fn append_metrics(&mut self, step: u64, metrics: &Metrics) -> Result<()> {
        let mut line =
            Metrics::from_iter([("step".into(), step.into()), ("format".into(), FORMAT.into())]);
        line.extend(metrics.clone());
        let written = self.metrics.write_all(format!("{}\n", Value::Object(line)).as_bytes());
        written.with_context(|| format!("cannot write {}", self.path.join(METRICS).display()))
    }

    /// Writes and logs what `find` gives, unless the folder has diagnostics already.
    pub fn diagnose(&self, find: impl FnOnce() -> Result<Option<Value>>) -> Result<()> {
        if !self.path.join(DIAGNOSTICS).exists()
            && let Some(found) = find()?
        {
            tracing::debug!("the first turn: {found:#}");
            self.write_whole(DIAGNOSTICS, format!("{found:#}\n").as_bytes())?;
        }
        Ok(())
    }

    /// `standings` are given for the groups of a training step, and not for an evaluation.
    pub fn append_traces(
        &self,
        step: u64,
        groups: &[Group],
        standings: Option<&[Vec<Standing>]>,
    ) -> Result<()> {
        let path = self.path.join(format!(
            "traces/step-{step:06}-{}.jsonl",
            if standings.is_some() { "train" } else { "eval" }
        ));
        let write = || -> Result<()> {
            let mut file = BufWriter::new(File::options().append(true).create(true).open(&path)?);
            for (place, group) in groups.iter().enumerate() {
                for (sample, episode) in group.episodes.iter().enumerate() {
                    episode.blobs().try_for_each(|bytes| blob::store(&self.path, bytes))?;
                    let mut trace = Trace::new(&group.env, episode);
                    (trace.group, trace.sample, trace.adapter_version) =
                        (group.index, sample, step);
                    trace.source = group.source.as_deref();
                    if let Some(standings) = standings {
                        let Standing { advantage, dropped } = standings[place][sample];
                        (trace.adapter_version, trace.advantage, trace.dropped) =
                            (step - 1, advantage, dropped);
                    }
                    serde_json::to_writer(&mut file, &trace)?;
                    file.write_all(b"\n")?;
                }
            }
            Ok(file.flush()?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Sets aside the metrics and traces of the steps that will be played again.
    fn rewind(&self, checkpoint: Option<u64>) -> Result<()> {
        let is_kept = |step: u64| checkpoint.is_some_and(|last| step <= last);
        let lines = fs::read(self.path.join(METRICS))?;
        let step_of = |line: &[u8]| serde_json::from_slice::<Value>(line).ok()?["step"].as_u64();
        let kept = lines
            .split_inclusive(|&byte| byte == b'\n')
            .take_while(|line| step_of(line).is_some_and(is_kept));
        let kept: usize = kept.map(<[u8]>::len).sum();
        let mut traces = self
            .path
            .join("traces")
            .read_dir()?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<Result<Vec<_>>>()?;
        traces.retain(|name| {
            name.to_str().and_then(step_of_traces).is_some_and(|step| !is_kept(step))
        });
        if kept == lines.len() && traces.is_empty() {
            return Ok(());
        }
        let aside = (1..)
            .map(|number| self.path.join(format!("replaced/{number}")))
            .find(|path| !path.exists())
            .unwrap_or_default();
        fs::create_dir_all(aside.join("traces"))?;
        fs::write(aside.join(METRICS), &lines[kept..])?;
        self.metrics.set_len(kept as u64)?;
        for name in traces {
            fs::rename(self.path.join("traces").join(&name), aside.join("traces").join(&name))?;
        }
        let from = checkpoint
            .map_or("the start, since it has no checkpoint".into(), |step| format!("step {step}"));
        tracing::warn!(
            "the run goes on from {from}; what it had written after that is now in {}",
            aside.display()
        );
        Ok(())
    }

    /// Settings that a resumed run changes are reported, and the earlier ones are kept beside them.
    fn write_settings(&self, settings: &str, step: u64) -> Result<()> {
        if let Some(before) =
            fs::read_to_string(self.path.join(SETTINGS)).ok().filter(|before| before != settings)
        {
            tracing::warn!(
                "the run goes on with changed settings: {}",
                changes(&before, settings).join(", ")
            );
            let earlier = format!("{EARLIER_SETTINGS}{step}.toml");
            if !self.path.join(&earlier).exists() {
                self.write_whole(&earlier, before.as_bytes())?;
            }
        }
        self.write_whole(SETTINGS, settings.as_bytes())
    }

    fn write_whole(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let partial = self.path.join(".partial");
        fs::write(&partial, bytes)?;
        Ok(fs::rename(partial, self.path.join(name))?)
    }
}
