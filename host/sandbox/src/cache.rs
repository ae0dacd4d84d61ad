//! Compiled components on disk.

use std::hash::{DefaultHasher, Hash, Hasher};

use roundpen_core::cache::Cache;
use wasmtime::Engine;
use wasmtime::component::Component;

/// The compiled component for `key`. On a cache miss, `make` supplies its Wasm. This blocks.
pub(crate) fn component<B: AsRef<[u8]>>(
    cache: &Cache,
    engine: &Engine,
    key: &str,
    make: impl FnOnce() -> anyhow::Result<B>,
) -> anyhow::Result<Component> {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let name = format!("{key}-{:016x}.cwasm", compiler.finish());
    // SAFETY: the file is what `put` stored from `Component::serialize`: the folder is ours
    // alone, the checksum rules out damage, and a file is replaced but never rewritten.
    let load = |path| unsafe { Component::deserialize_file(engine, path) }.ok();
    if let Some(component) = cache.path(&name).and_then(load) {
        return Ok(component);
    }
    let made = make()?;
    let wasm = made.as_ref();
    let component = roundpen_builder::on_own_threads(|| Component::from_binary(engine, wasm))??;
    cache.put(&name, &component.serialize()?);
    Ok(component)
}
