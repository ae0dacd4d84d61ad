//! Links the core modules of a finished component into one.
//!
//! Python comes as a dozen shared libraries. Wasmtime fills a table that several modules share entry
//! by entry for every instance, which costs more than a short program does. The table of a single
//! module is filled lazily, and its calls and globals are direct.

mod module;

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, Component, ComponentAliasSection, ExportKind, InstanceSection, ModuleArg, ModuleSection,
    RawSection,
};
use wasmparser::{
    BinaryReader, CanonicalFunction, ComponentAlias, ComponentAliasSectionReader,
    ComponentCanonicalSectionReader, ExternalKind, Instance, InstanceSectionReader,
};

use crate::sections::{self, ALIASES, CANONICAL, CORE_INSTANCES, MODULE};
use module::{Fused, HOST_TABLE, Item};

/// The index spaces of the component's core items, as items of the fused module.
#[derive(Default)]
struct IndexSpaces<'a> {
    modules: Vec<&'a [u8]>,
    instances: Vec<HashMap<&'a str, Item>>,
    /// By `ExternalKind`.
    items: [Vec<Item>; 6],
    fused: Fused,
}

/// Every index of the component stays valid: the fused module is its first core instance, the other
/// instances are left empty, and each alias is redirected to the first.
pub(crate) fn fuse(component: &[u8]) -> Result<Vec<u8>> {
    let mut spaces = IndexSpaces::default();
    let mut rest = Component::new();
    for section in sections::all(component)? {
        let (id, data) = (section.id, &component[section.content]);
        match id {
            MODULE => spaces.modules.push(data),
            CORE_INSTANCES => _ = rest.section(&spaces.instantiate(data)?),
            ALIASES => _ = rest.section(&spaces.alias(data)?),
            // Custom sections hold names, by indices that have changed.
            0 => {}
            _ => {
                if id == CANONICAL {
                    spaces.lower(data)?;
                }
                rest.section(&RawSection { id, data });
            }
        }
    }

    // The host's functions need the fused module's memory, so they are handed to it afterwards.
    let names: Vec<_> =
        (0..spaces.fused.host_functions.len()).map(|slot| slot.to_string()).collect();
    let functions = names
        .iter()
        .zip(&spaces.fused.host_functions)
        .map(|(name, function)| (name.as_str(), ExportKind::Func, function.index));
    let mut instances = InstanceSection::new();
    instances.export_items(functions.collect::<Vec<_>>());
    let host = ModuleArg::Instance(spaces.instances.len() as u32);
    instances.instantiate(1, [("host", host), (HOST_TABLE, ModuleArg::Instance(0))]);
    rest.section(&instances);

    let mut fused = Component::new();
    for module in spaces.fused.finish() {
        fused.section(&ModuleSection(&module));
    }
    Ok([&fused.finish()[..], &rest.finish()[sections::HEADER..]].concat())
}

impl<'a> IndexSpaces<'a> {
    fn instantiate(&mut self, section: &'a [u8]) -> Result<InstanceSection> {
        let mut rewritten = InstanceSection::new();
        for instance in InstanceSectionReader::new(BinaryReader::new(section, 0))? {
            let exports = match instance? {
                Instance::Instantiate { module_index, args } => {
                    let import = |module: &str, name: &str| {
                        let argument = args.iter().find(|argument| argument.name == module)?;
                        self.instances[argument.index as usize].get(name).copied()
                    };
                    self.fused.add(self.modules[module_index as usize], import)?
                }
                Instance::FromExports(exports) => exports
                    .iter()
                    .map(|it| (it.name, self.items[it.kind as usize][it.index as usize]))
                    .collect(),
            };
            if self.instances.is_empty() {
                rewritten.instantiate(0, [] as [(&str, _); 0]);
            } else {
                rewritten.export_items([] as [(&str, _, _); 0]);
            }
            self.instances.push(exports);
        }
        Ok(rewritten)
    }

    fn alias(&mut self, section: &'a [u8]) -> Result<ComponentAliasSection> {
        let mut rewritten = ComponentAliasSection::new();
        for alias in ComponentAliasSectionReader::new(BinaryReader::new(section, 0))? {
            let alias = alias?;
            let ComponentAlias::CoreInstanceExport { kind, instance_index, name } = alias else {
                rewritten.alias(RoundtripReencoder.component_alias(alias)?);
                continue;
            };
            let item = *self.instances[instance_index as usize]
                .get(name)
                .context("an alias of nothing")?;
            let Item::Own(index) = item else { bail!("an alias of a host function") };
            self.items[kind as usize].push(item);
            rewritten.alias(Alias::CoreInstanceExport {
                instance: 0,
                kind: kind.into(),
                name: &self.fused.export(kind.into(), index),
            });
        }
        Ok(rewritten)
    }

    /// All canonical definitions but a lift make a core function.
    fn lower(&mut self, section: &[u8]) -> Result<()> {
        let functions = &mut self.items[ExternalKind::Func as usize];
        for definition in ComponentCanonicalSectionReader::new(BinaryReader::new(section, 0))? {
            if !matches!(definition?, CanonicalFunction::Lift { .. }) {
                functions.push(Item::Host(functions.len() as u32));
            }
        }
        Ok(())
    }
}
