//! Which files of a project go into its component, and with which flags.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use roundpen_core::text;

use crate::plugin::{has_extension, sources};

/// One flag a line. Editors read the same file.
const FLAGS_FILE: &str = "compile_flags.txt";

pub(super) struct Sources {
    /// From the project's folder, so that messages and the component hold no path of this machine.
    pub files: Vec<PathBuf>,
    pub compile_flags: Vec<String>,
    pub link_flags: Vec<String>,
}

impl Sources {
    pub fn find(project: &Path) -> Result<Self> {
        let mut files = sources::list(project, usize::MAX)?;
        files.retain(|path| has_extension(path, "c") && !path.iter().any(is_excluded));
        files.sort();
        ensure!(
            !files.is_empty(),
            "{} holds no .c file but tests; put the plugin into plugin.c",
            project.display()
        );
        let (link_flags, compile_flags) = flags(&project.join(FLAGS_FILE))?
            .into_iter()
            .partition(|flag| ["-l", "-L", "-Wl,"].iter().any(|start| flag.starts_with(start)));
        Ok(Self { files, compile_flags, link_flags })
    }
}

/// A test, or a folder of tests or of another build's output.
fn is_excluded(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let stem = name.strip_suffix(".c").unwrap_or(&name);
    name == "build"
        || matches!(stem, "test" | "tests")
        || stem.starts_with("test_")
        || stem.ends_with("_test")
}

fn flags(path: &Path) -> Result<Vec<String>> {
    let text = if path.exists() { text::read(path)? } else { String::new() };
    Ok(text::non_blank_lines(&text).map(|(_, line)| line.into()).collect())
}
