//! Finds, sets up and runs a language's tools.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// How many lines are shown from each end of a tool's error output.
const SHOWN_LINES: usize = 25;

/// The tools that roundpen has set up, in a folder of the user's cache.
pub(super) struct ToolCache {
    folder: PathBuf,
}

impl ToolCache {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    /// A folder that lasts from build to build.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        std::fs::create_dir_all(&folder).with_context(|| {
            format!("cannot make {}; set ROUNDPEN_CACHE to a folder of your own", folder.display())
        })?;
        Ok(folder)
    }

    /// The folder `name`, which `install` fills once. Put a version into the name. Other processes
    /// wait meanwhile, and an install that was cut short starts again.
    pub fn installed(
        &self,
        name: &str,
        install: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let _lock = self.lock(name)?;
        let (folder, done) = (self.folder(name)?, self.folder.join(name).join(".installed"));
        if !done.exists() {
            std::fs::remove_dir_all(&folder)?;
            install(&self.folder(name)?)?;
            File::create(done)?;
        }
        Ok(folder)
    }

    /// Keeps other processes from `name` until it is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = File::create(self.folder("locks")?.join(name))?;
        file.lock()?;
        Ok(file)
    }
}

/// The first of these programs that is on `PATH`.
pub(super) fn find(names: &[&str]) -> Option<PathBuf> {
    names.iter().find_map(|name| which::which(name).ok())
}

/// Runs a tool, and returns its standard output. If it fails, the error holds what it said.
pub(super) fn run(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().to_owned();
    tracing::debug!("running {command:?}");
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let [printed, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    let said = if stderr.trim().is_empty() { &printed } else { &stderr };
    ensure!(output.status.success(), "{} says:\n{}", program.display(), shortened(said));
    Ok(printed)
}

fn shortened(text: &str) -> String {
    let mut lines: Vec<_> = text.trim_end().lines().collect();
    if lines.len() > 2 * SHOWN_LINES {
        lines.splice(SHOWN_LINES..lines.len() - SHOWN_LINES, ["…"]);
    }
    lines.join("\n")
}
