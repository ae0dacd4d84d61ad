//! Makes endless recursion in QuickJS end as it does in any other guest.
//!
//! QuickJS keeps an unchecked 1 MiB shadow stack in linear memory, whose overflow would look like a
//! crash. So it is enlarged, and reaching its end triggers a native stack overflow.

use anyhow::{Context, Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, Function, FunctionSection, RawSection, Section, TypeSection,
};
use wasmparser::{
    BinaryReader, CodeSectionReader, FunctionSectionReader, ImportSectionReader, Operator, TypeRef,
    TypeSectionReader,
};

use crate::sections::{HEADER, IMPORTS, MODULE, all, first, replace};
use crate::stack::{PAGE, enlarge};

const TYPES: u8 = 1;
const FUNCTIONS: u8 = 3;
const COMPONENT: u8 = 4;
const CODE: u8 = 10;

const POINTER: &str = "__stack_pointer";
/// Enough for the 10,000 calls that Node allows.
const STACK_BYTES: usize = 8 << 20;

/// `component` as componentize-qjs made it, with a larger stack that is checked.
pub(super) fn guard(component: &[u8]) -> Result<Vec<u8>> {
    let (inner, low) = enlarge(first(component, COMPONENT)?, STACK_BYTES, &[POINTER])?;

    let sections = all(&inner)?;
    let modules = sections.iter().filter(|section| section.id == MODULE);
    // The engine is the largest module that uses the stack, and the only one that recurses.
    let engine = modules
        .filter(|module| stack_pointer(&inner[module.content.clone()]).is_ok())
        .max_by_key(|module| module.content.len())
        .context("it holds no engine")?;
    // The margin is for leaf functions, which use the stack without moving the pointer.
    let checked = check(&inner[engine.content.clone()], (low + PAGE).try_into()?)?;

    let mut guarded = inner[..HEADER].to_vec();
    for section in &sections {
        let is_engine = section.content == engine.content;
        let data = if is_engine { &checked } else { &inner[section.content.clone()] };
        RawSection { id: section.id, data }.append_to(&mut guarded);
    }
    replace(component, COMPONENT, &guarded[..])
}

fn reader(module: &[u8], id: u8) -> Result<BinaryReader<'_>> {
    Ok(BinaryReader::new(first(module, id)?, 0))
}

/// The index of the global as which a module imports the pointer.
fn stack_pointer(module: &[u8]) -> Result<u32> {
    let imports = ImportSectionReader::new(reader(module, IMPORTS)?)?.into_imports().flatten();
    let mut globals = imports.filter(|import| matches!(import.ty, TypeRef::Global(_)));
    Ok(globals.position(|import| import.name == POINTER).context("it uses no stack")?.try_into()?)
}

/// Adds a function that calls itself, and calls that wherever the pointer falls below `limit`.
fn check(module: &[u8], limit: i32) -> Result<Vec<u8>> {
    let pointer = stack_pointer(module)?;
    let imports = ImportSectionReader::new(reader(module, IMPORTS)?)?.into_imports().flatten();
    let imported = imports.filter(|import| matches!(import.ty, TypeRef::Func(_))).count();

    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    RoundtripReencoder
        .parse_type_section(&mut types, TypeSectionReader::new(reader(module, TYPES)?)?)?;
    let declared = FunctionSectionReader::new(reader(module, FUNCTIONS)?)?;
    RoundtripReencoder.parse_function_section(&mut functions, declared)?;
    let overflow = u32::try_from(imported)? + functions.len();
    functions.function(types.len());
    types.ty().function([], []);

    let (mut code, mut checks) = (CodeSection::new(), 0);
    for body in CodeSectionReader::new(reader(module, CODE)?)? {
        let body = body?;
        let mut function = RoundtripReencoder.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let moves_pointer = operator == Operator::GlobalSet { global_index: pointer };
            function.instruction(&RoundtripReencoder.instruction(operator)?);
            if moves_pointer {
                let mut then = function.instructions();
                then.global_get(pointer).i32_const(limit).i32_lt_s();
                then.if_(BlockType::Empty).call(overflow).end();
                checks += 1;
            }
        }
        code.function(&function);
    }
    ensure!(checks > 0, "its engine never moves the stack");
    let mut endless = Function::new([]);
    endless.instructions().call(overflow).end();
    code.function(&endless);

    let module = replace(&replace(module, TYPES, &types)?, FUNCTIONS, &functions)?;
    replace(&module, CODE, &code)
}
