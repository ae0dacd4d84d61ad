//! Plugins out of core modules, for C and for languages without an SDK.

use anyhow::{Context, Result, bail, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::{ComponentEncoder, StringEncoding};

/// A component out of a core module that implements a world of the contract, such as
/// `reward-plugin`. The module may import WASI preview 1.
pub fn component(module: &[u8], world: &str) -> Result<Vec<u8>> {
    ensure!(!Parser::is_component(module), "it is a component already, and needs no building");
    ensure!(Parser::is_core_wasm(module), "it is not a WebAssembly module in binary form");
    let (contract, id) = contract_world(world)?;
    ensure!(
        !is_command(module).context("the module is damaged")?,
        "it is a program with a `main`, whose runtime would never be started; build it as a \
         library (`-mexec-model=reactor` for clang, `-buildmode=c-shared` for Go)"
    );
    let mut module = module.to_vec();
    wit_component::embed_component_metadata(&mut module, &contract, id, StringEncoding::UTF8)?;
    let encode = || {
        ComponentEncoder::default()
            .module(&module)?
            .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
            .validate(true)
            .encode()
    };
    encode().with_context(|| format!("the module does not fit the world `{world}`"))
}

/// The contract, and one of its worlds.
pub(super) fn contract_world(name: &str) -> Result<(Resolve, WorldId)> {
    let (path, text) = crate::embedded::files("wit")
        .find(|(path, _)| *path == "plugin.wit")
        .context("this program holds no contract")?;
    let mut contract = Resolve::default();
    let package = contract.push_str(path, text)?;
    let worlds = &contract.packages[package].worlds;
    let for_plugins = || worlds.iter().filter(|(_, id)| !contract.worlds[**id].exports.is_empty());
    let Some((_, &id)) = for_plugins().find(|(known, _)| *known == name) else {
        let names: Vec<_> = for_plugins().map(|(known, _)| known.as_str()).collect();
        bail!("there is no world `{name}` for a plugin; choose one of {}", names.join(", "));
    };
    Ok((contract, id))
}

fn is_command(module: &[u8]) -> Result<bool> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::ExportSection(exports) = payload? {
            for export in exports {
                names.push(export?.name);
            }
        }
    }
    Ok(names.contains(&"_start") && !names.contains(&"_initialize"))
}
