//! Enlarges a finished component's stack in linear memory, for which neither componentize-py nor
//! componentize-qjs has an option.

use anyhow::{Context, Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, GlobalSection, MemorySection};
use wasmparser::{BinaryReader, ExportSectionReader, GlobalSectionReader, MemorySectionReader};

use crate::sections::{EXPORTS, GLOBALS, MEMORIES, MODULE, first, replace};

pub(crate) const PAGE: u64 = 1 << 16;

/// Moves the stack of a component's first core module to `bytes` of new memory. The module must
/// export each of the `globals` that locate the stack. Also returns the stack's lowest address.
pub(crate) fn enlarge(component: &[u8], bytes: usize, globals: &[&str]) -> Result<(Vec<u8>, u64)> {
    let module = first(component, MODULE)?;
    let reader = |id| anyhow::Ok(BinaryReader::new(first(module, id)?, 0));
    let memories = MemorySectionReader::new(reader(MEMORIES)?)?;
    let mut memory = memories.into_iter().next().context("it has no memory")??;
    let low = memory.initial * PAGE;
    memory.initial += (bytes as u64).div_ceil(PAGE);
    let high = memory.initial * PAGE;

    let mut moved = Vec::new();
    for export in ExportSectionReader::new(reader(EXPORTS)?)? {
        let export = export?;
        if globals.contains(&export.name) {
            moved.push((export.index, if export.name == "__stack_low" { low } else { high }));
        }
    }
    ensure!(moved.len() == globals.len(), "its stack is not where it is expected");
    let mut section = GlobalSection::new();
    for (index, global) in (0..).zip(GlobalSectionReader::new(reader(GLOBALS)?)?) {
        let global = global?;
        if let Some(&(_, address)) = moved.iter().find(|(at, _)| *at == index) {
            section.global(global.ty.try_into()?, &ConstExpr::i32_const(address.try_into()?));
        } else {
            RoundtripReencoder.parse_global(&mut section, global)?;
        }
    }
    let module = replace(module, MEMORIES, MemorySection::new().memory(memory.into()))?;
    Ok((replace(component, MODULE, &replace(&module, GLOBALS, &section)?[..])?, low))
}
