//! Gives a finished component a larger stack in its linear memory, for which componentize-py has no option.

use anyhow::{Context, Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, GlobalSection, MemorySection};
use wasmparser::{BinaryReader, ExportSectionReader, GlobalSectionReader, MemorySectionReader};

use crate::sections::{EXPORTS, GLOBALS, MEMORIES, MODULE, first, replace};

const PAGE: u64 = 1 << 16;

/// Appends `bytes` to the memory of the first core module, and moves the stack there.
pub(crate) fn enlarge(component: &[u8], bytes: usize) -> Result<Vec<u8>> {
    let module = first(component, MODULE)?;
    let reader = |id| anyhow::Ok(BinaryReader::new(first(module, id)?, 0));
    let mut memory = MemorySectionReader::new(reader(MEMORIES)?)?
        .into_iter()
        .next()
        .context("the interpreter has no memory")??;
    let low = memory.initial * PAGE;
    memory.initial += (bytes as u64).div_ceil(PAGE);
    let high = memory.initial * PAGE;

    let mut moved = Vec::new();
    for export in ExportSectionReader::new(reader(EXPORTS)?)? {
        let export = export?;
        match export.name {
            "__stack_pointer" | "__stack_high" => moved.push((export.index, high)),
            "__stack_low" => moved.push((export.index, low)),
            _ => {}
        }
    }
    ensure!(moved.len() == 3, "the interpreter's stack is not where it is expected");
    let mut globals = GlobalSection::new();
    for (index, global) in (0..).zip(GlobalSectionReader::new(reader(GLOBALS)?)?) {
        let global = global?;
        match moved.iter().find(|(at, _)| *at == index) {
            Some(&(_, address)) => {
                _ = globals
                    .global(global.ty.try_into()?, &ConstExpr::i32_const(address.try_into()?))
            }
            None => RoundtripReencoder.parse_global(&mut globals, global)?,
        }
    }
    let module = replace(module, MEMORIES, MemorySection::new().memory(memory.into()))?;
    replace(component, MODULE, &replace(&module, GLOBALS, &globals)?[..])
}
