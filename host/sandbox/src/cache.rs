//! Compiled plugins on disk.
//!
//! A compiled plugin is native code that nothing validates. So it is only read from a folder that
//! no other user can write to, and only if it still has the checksum that it was written with.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::Source;

#[derive(Clone)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// Without a usable folder, every load compiles.
    pub fn new(folder: Option<PathBuf>) -> Self {
        let usable = |folder: &PathBuf| {
            let warn = |error: &io::Error| {
                tracing::warn!(
                    "compiled plugins are not kept in {}: {error}; set ROUNDPEN_CACHE to a folder of your own",
                    folder.display()
                );
            };
            create_private(folder).inspect_err(warn).is_ok()
        };
        Self { folder: folder.filter(usable) }
    }

    pub fn compile(&self, engine: &Engine, source: &Source) -> wasmtime::Result<Component> {
        let Some(folder) = &self.folder else {
            return Component::from_binary(engine, source.bytes());
        };
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        let path = folder.join(format!("{}-{:016x}.cwasm", source.sha256(), compiler.finish()));
        if let Some(component) = read(engine, &path) {
            return Ok(component);
        }
        let component = Component::from_binary(engine, source.bytes())?;
        if let Err(error) = write(folder, &path, &component.serialize()?) {
            tracing::warn!("cannot keep a compiled plugin in {}: {error}", folder.display());
        }
        Ok(component)
    }
}

fn read(engine: &Engine, path: &Path) -> Option<Component> {
    let stored = std::fs::read(path).ok()?;
    let (code, checksum) = stored.split_last_chunk::<32>()?;
    if Sha256::digest(code)[..] != checksum[..] {
        return None;
    }
    // SAFETY: these bytes are what `write` stored from `Component::serialize`: the folder is ours
    // alone, and the checksum rules out damage.
    unsafe { Component::deserialize(engine, code) }.ok()
}

fn write(folder: &Path, path: &Path, code: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&Sha256::digest(code))?;
    file.persist(path)?;
    Ok(())
}

#[cfg(unix)]
fn create_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = folder.metadata()?;
    let us = tempfile::tempfile_in(folder)?.metadata()?.uid();
    if found.uid() != us || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(())
}

#[cfg(not(unix))]
fn create_private(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}
