//! The files that a build depends on, and their digest.
//!
//! Runs, replies and notes often sit beside a plugin's code, and must not trigger a rebuild. So a
//! file other than code counts only if the code names it or its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::{Language, has_extension};
use crate::embedded;

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;
const IGNORED_DIRS: [&str; 4] = ["__pycache__", "node_modules", "runs", "target"];
/// What marks a virtual environment, a build's folder and a run's folder.
const MARKER_FILES: [&str; 3] = ["pyvenv.cfg", "CACHEDIR.TAG", "metrics.jsonl"];

/// Each file's content, by its path from the project's folder.
pub(super) type Files = BTreeMap<PathBuf, Vec<u8>>;

impl Language {
    pub(super) fn is_code(self, path: &Path) -> bool {
        let (extensions, names): (&[&str], &[&str]) = match self {
            Self::Rust => (&["rs"], &["Cargo.toml", "Cargo.lock"]),
            Self::Python => (&["py"], &["requirements.txt", "pyproject.toml"]),
            Self::Js => (
                &["js", "mjs", "cjs", "ts", "mts", "cts"],
                &["package.json", "package-lock.json", "tsconfig.json"],
            ),
            Self::C => (&["c", "h"], &["compile_flags.txt"]),
        };
        extensions.iter().any(|extension| has_extension(path, extension))
            || names.iter().any(|name| path.ends_with(name))
    }
}

/// The code below `folder`, and the other files that it names.
pub(super) fn read(folder: &Path, language: Language) -> Result<Files> {
    let (code, others) = list(folder, usize::MAX)?.into_iter().partition(|it| language.is_code(it));
    let mut files = Files::new();
    add(&mut files, folder, code)?;
    add_named(&mut files, folder, others)?;
    Ok(files)
}

/// The paths from `folder` of the files below it.
pub(super) fn list(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_ignored = || {
            IGNORED_DIRS.contains(&&*name)
                || MARKER_FILES.iter().any(|it| entry.path().join(it).exists())
        };
        !(name.starts_with('.') || (entry.file_type().is_dir() && is_ignored()))
    };
    let entries = WalkDir::new(folder).min_depth(1).max_depth(depth).follow_links(true).into_iter();
    let files = entries.filter_entry(wanted).flatten().filter(|entry| entry.file_type().is_file());
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
    let paths: Vec<_> = paths.take(MAX_FILES + 1).collect();
    ensure!(
        paths.len() <= MAX_FILES,
        "{} holds over {MAX_FILES} files; give the plugin a folder of its own",
        folder.display()
    );
    Ok(paths)
}

pub(super) fn add(files: &mut Files, folder: &Path, paths: Vec<PathBuf>) -> Result<()> {
    let mut bytes: u64 = files.values().map(|content| content.len() as u64).sum();
    for path in paths {
        let whole = folder.join(&path);
        let unreadable = || format!("cannot read {}", whole.display());
        bytes += whole.metadata().with_context(unreadable)?.len();
        ensure!(
            bytes <= MAX_BYTES,
            "with {} the plugin's files are over 256 MiB; move large data elsewhere, and grant its folder",
            whole.display()
        );
        files.insert(path, std::fs::read(&whole).with_context(unreadable)?);
    }
    Ok(())
}

/// Adds those of `paths` whose name, or whose folder's, is a quoted path or a part of one in the code.
pub(super) fn add_named(files: &mut Files, folder: &Path, mut paths: Vec<PathBuf>) -> Result<()> {
    let quoted: std::collections::HashSet<&[u8]> =
        (files.values()).flat_map(|code| code.split(|byte| b"\"'`/<>".contains(byte))).collect();
    paths.retain(|path| {
        !has_extension(path, "wasm")
            && path.iter().any(|name| quoted.contains(name.as_encoded_bytes()))
    });
    add(files, folder, paths)
}

/// A digest of the files, and of all in this program that a build of them depends on.
pub(super) fn fingerprint<'a>(
    language: Language,
    name: &str,
    sources: impl IntoIterator<Item = &'a Files>,
) -> String {
    let mut digest = Sha256::new();
    let mut take = |piece: &[u8]| {
        digest.update(piece.len().to_le_bytes());
        digest.update(piece);
    };
    take(name.as_bytes());
    take(env!("BUILDER_DIGEST").as_bytes());
    for (_, text) in
        embedded::files("wit").chain(embedded::files(&format!("sdk/{}", language.name())))
    {
        take(text.as_bytes());
    }
    for (path, content) in sources.into_iter().flatten() {
        take(path.as_os_str().as_encoded_bytes());
        take(content);
    }
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
