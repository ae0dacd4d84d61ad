//! Commands for WASI 0.2, out of core modules that were built for WASI preview 1.

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasm_encoder::ImportSection;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{BinaryReader, Import, ImportSectionReader};

use crate::sections::{self, IMPORTS};

/// Everything that [`command`] depends on besides its module, for use in a cache key.
pub const COMMAND_INPUTS: [&str; 2] = [include_str!("command.rs"), include_str!("../Cargo.toml")];

/// A component that runs `module`.
pub fn command(module: &[u8]) -> Result<Vec<u8>> {
    wit_component::ComponentEncoder::default()
        .module(&with_exit_status(module)?)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)?
        .encode()
}

/// Bypasses the adapter for `proc_exit`, since it turns every nonzero status into 1.
fn with_exit_status(module: &[u8]) -> Result<Vec<u8>> {
    let Ok(section) = sections::first(module, IMPORTS) else {
        return Ok(module.into());
    };
    let mut imports = ImportSection::new();
    for import in ImportSectionReader::new(BinaryReader::new(section, 0))?.into_imports() {
        let Import { module, name, ty } = import?;
        let is_exit = (module, name) == (WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, "proc_exit");
        let (module, name) =
            if is_exit { ("wasi:cli/exit@0.2.12", "exit-with-code") } else { (module, name) };
        imports.import(module, name, RoundtripReencoder.entity_type(ty)?);
    }
    sections::replace(module, IMPORTS, &imports)
}
