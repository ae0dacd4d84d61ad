//! Gives a finished component a larger stack in its linear memory, for which componentize-py has no option.

use anyhow::{Context, Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, Encode, GlobalSection, MemorySection};
use wasmparser::{BinaryReader, ExportSectionReader, GlobalSectionReader, MemorySectionReader};

const HEADER: usize = 8;
const PAGE: u64 = 1 << 16;
// Section ids: one of a component, and three of a core module.
const MODULE: u8 = 1;
const MEMORIES: u8 = 5;
const GLOBALS: u8 = 6;
const EXPORTS: u8 = 7;

/// Appends `bytes` to the memory of the first core module, and moves the stack there.
pub(crate) fn enlarge(component: &[u8], bytes: usize) -> Result<Vec<u8>> {
    let module = section(component, MODULE)?;
    let reader = |id| anyhow::Ok(BinaryReader::new(section(module, id)?, 0));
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

/// The first section with this id: where its size is written, and its content.
fn find(binary: &[u8], id: u8) -> Result<(usize, std::ops::Range<usize>)> {
    let mut reader = BinaryReader::new(&binary[HEADER..], HEADER);
    loop {
        let (found, size_at) = (reader.read_u8()?, reader.original_position());
        let size = reader.read_var_u32()? as usize;
        reader.read_bytes(size)?;
        if found == id {
            return Ok((size_at, reader.original_position() - size..reader.original_position()));
        }
    }
}

fn section(binary: &[u8], id: u8) -> Result<&[u8]> {
    Ok(&binary[find(binary, id)?.1])
}

fn replace(binary: &[u8], id: u8, content: &(impl Encode + ?Sized)) -> Result<Vec<u8>> {
    let (size_at, old) = find(binary, id)?;
    let mut replaced = binary[..size_at].to_vec();
    content.encode(&mut replaced);
    replaced.extend(&binary[old.end..]);
    Ok(replaced)
}
