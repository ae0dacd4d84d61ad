//! Makes the Python objects of a snapshot immortal, for which CPython has no call of its own.
//!
//! Merely using an object writes to its reference count, and each page that a program writes to must
//! be reset after it. The count of an immortal object is never written.

use anyhow::{Context, Result, bail};
use wasm_encoder::{ConstExpr, DataSection};
use wasmparser::{BinaryReader, DataKind, DataSectionReader, Operator};

use crate::sections::{DATA, DATA_COUNT, MODULE, first, replace};

/// `_Py_IMMORTAL_INITIAL_REFCNT` of CPython 3.14 on 32 bits. Counts from `1 << 30` are immortal.
const IMMORTAL: u32 = 5 << 28;

/// `addresses` are those of live objects, as little-endian words.
pub(crate) fn immortalise(component: &[u8], addresses: &[u8]) -> Result<Vec<u8>> {
    let module = first(component, MODULE)?;
    let mut memory = Vec::new();
    for segment in DataSectionReader::new(BinaryReader::new(first(module, DATA)?, 0))? {
        let segment = segment?;
        let DataKind::Active { offset_expr, .. } = segment.kind else {
            bail!("the snapshot has passive data")
        };
        let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
            bail!("the snapshot's data has no fixed place")
        };
        let place = value as usize..value as usize + segment.data.len();
        memory.resize(memory.len().max(place.end), 0);
        memory[place].copy_from_slice(segment.data);
    }
    for address in addresses.as_chunks().0 {
        let at = u32::from_le_bytes(*address) as usize;
        let count = memory
            .get_mut(at..)
            .and_then(<[u8]>::first_chunk_mut)
            .context("an object lies outside the snapshot")?;
        if u32::from_le_bytes(*count) < 1 << 30 {
            *count = IMMORTAL.to_le_bytes();
        }
    }
    let module =
        replace(module, DATA, DataSection::new().active(0, &ConstExpr::i32_const(0), memory))?;
    let module = if first(&module, DATA_COUNT).is_ok() {
        replace(&module, DATA_COUNT, &[1][..])?
    } else {
        module
    };
    replace(component, MODULE, &module[..])
}
