//! C functions that CPython calls with one argument more than they declare.
//!
//! That works natively, and Emscripten's CPython has trampolines for it. Ours would trap.

use std::collections::HashMap;
use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{CodeSection, ElementSection, Function, FunctionSection};
use wasmparser::{
    BinaryReader, CodeSectionReader, ElementSectionReader, FuncType, FunctionSectionReader,
    ImportSectionReader, TypeRef, TypeSectionReader, ValType,
};

use crate::sections::{CODE, ELEMENTS, FUNCTIONS, IMPORTS, TYPES, first, replace};

/// From the index of a function to that of its adapter.
struct Adapters(HashMap<u32, u32>);

impl Reencode for Adapters {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(*self.0.get(&index).unwrap_or(&index))
    }
}

/// Makes pointers to these functions point to adapters, which drop a last argument.
pub(super) fn adapt(module: &[u8], short: &[u32]) -> Result<Vec<u8>> {
    let reader = |id| anyhow::Ok(BinaryReader::new(first(module, id)?, 0));
    let types = TypeSectionReader::new(reader(TYPES)?)?.into_iter_err_on_gc_types();
    let types: Vec<_> = types.collect::<Result<_, _>>()?;
    let imports = ImportSectionReader::new(reader(IMPORTS)?)?.into_imports().flatten();
    let imported = imports.filter(|import| matches!(import.ty, TypeRef::Func(_))).count() as u32;
    let declared = FunctionSectionReader::new(reader(FUNCTIONS)?)?;
    let type_indices: Vec<_> = declared.clone().into_iter().collect::<Result<_, _>>()?;

    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    RoundtripReencoder.parse_function_section(&mut functions, declared)?;
    for body in CodeSectionReader::new(reader(CODE)?)? {
        code.raw(body?.as_bytes());
    }
    let mut adapters = Adapters(HashMap::new());
    for &function in short {
        let own = &types[type_indices[(function - imported) as usize] as usize];
        let longer =
            FuncType::new([own.params(), &[ValType::I32]].concat(), own.results().to_vec());
        let longer = types.iter().position(|it| *it == longer).context("it lacks a type")?;
        adapters.0.insert(function, imported + functions.len());
        functions.function(longer as u32);
        let mut body = Function::new([]);
        for parameter in 0..own.params().len() {
            body.instructions().local_get(parameter as u32);
        }
        body.instructions().call(function).end();
        code.function(&body);
    }
    let mut elements = ElementSection::new();
    adapters.parse_element_section(&mut elements, ElementSectionReader::new(reader(ELEMENTS)?)?)?;
    let module = replace(&replace(module, FUNCTIONS, &functions)?, CODE, &code)?;
    replace(&module, ELEMENTS, &elements)
}
