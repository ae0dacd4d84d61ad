//! Returns a core module spare pages of memory, which its first `memory.grow` takes without the host.
//!
//! Rust's allocator starts with no heap. Growing a memory, and shrinking it for the next instance,
//! are system calls that stop every other core, so fresh instances would not scale.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, Function, FunctionSection, GlobalSection, GlobalType,
    Instruction, MemorySection, Module, TypeSection, ValType,
};
use wasmparser::{
    CodeSectionReader, FunctionSectionReader, GlobalSectionReader, MemorySectionReader, MemoryType,
    Operator, TypeSectionReader, Validator,
};

const SPARE_PAGES: u64 = 4;

/// The module behaves as before, but for the memory that it starts with.
pub(crate) fn add_pages(module: &[u8]) -> Result<Vec<u8>> {
    let types = Validator::new().validate_all(module)?;
    let types = types.as_ref();
    ensure!(types.memory_count() == 1, "it must have one memory");
    let mut rewrite = Rewrite {
        memory: types.memory_at(0),
        grow_type: types.core_type_count_in_module(),
        grow: types.function_count(),
        size: types.global_count(),
    };
    let mut rewritten = Module::new();
    rewrite.parse_core_module(&mut rewritten, wasmparser::Parser::new(0), module)?;
    Ok(rewritten.finish())
}

/// The new items come last, so that no index changes.
struct Rewrite {
    memory: MemoryType,
    grow_type: u32,
    /// The function that stands in for `memory.grow`.
    grow: u32,
    /// The global that stands in for `memory.size`.
    size: u32,
}

impl Rewrite {
    fn grow_function(&self) -> Function {
        let (wanted, spare) = (0, 1);
        let mut function = Function::new([(1, ValType::I32)]);
        let mut code = function.instructions();
        code.memory_size(0).global_get(self.size).i32_sub().local_tee(spare);
        code.local_get(wanted).i32_lt_u().if_(BlockType::Empty);
        code.local_get(wanted).local_get(spare).i32_sub().memory_grow(0);
        code.i32_const(-1).i32_eq().if_(BlockType::Empty).i32_const(-1).return_().end();
        code.end().global_get(self.size);
        code.global_get(self.size).local_get(wanted).i32_add().global_set(self.size).end();
        function
    }
}

impl Reencode for Rewrite {
    type Error = Infallible;

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        match operator {
            Operator::MemoryGrow { .. } => Ok(Instruction::Call(self.grow)),
            Operator::MemorySize { .. } => Ok(Instruction::GlobalGet(self.size)),
            other => utils::instruction(self, other),
        }
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: TypeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_type_section(self, types, section)?;
        types.ty().function([ValType::I32], [ValType::I32]);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_function_section(self, functions, section)?;
        functions.function(self.grow_type);
        Ok(())
    }

    fn parse_memory_section(
        &mut self,
        memories: &mut MemorySection,
        _: MemorySectionReader<'_>,
    ) -> Result<(), Error> {
        let MemoryType { initial, maximum, .. } = self.memory;
        let initial = (initial + SPARE_PAGES).min(maximum.unwrap_or(u64::MAX));
        memories.memory(MemoryType { initial, ..self.memory }.into());
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        section: GlobalSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_global_section(self, globals, section)?;
        let size = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(size, &ConstExpr::i32_const(self.memory.initial as i32));
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_code_section(self, code, section)?;
        code.function(&self.grow_function());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use wasmtime::{Engine, Instance, Module, Store};

    const GROWER: &str = r#"(module
        (memory (export "memory") 2 10)
        (global (mut i32) (i32.const 0))
        (func (export "grow") (param i32) (result i32 i32) local.get 0 memory.grow memory.size))"#;

    /// What each growth gives, the size that the module then sees, and the real one.
    fn grow(module: &[u8], steps: &[i32]) -> (Vec<(i32, i32)>, Vec<u64>) {
        let mut store = Store::new(&Engine::default(), ());
        let module = Module::new(store.engine(), module).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let grow = instance.get_typed_func::<i32, (i32, i32)>(&mut store, "grow").unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        steps.iter().map(|&by| (grow.call(&mut store, by).unwrap(), memory.size(&store))).unzip()
    }

    #[test]
    fn a_module_sees_the_same_sizes_while_the_first_pages_are_already_there() {
        let plain = wat::parse_str(GROWER).unwrap();
        let steps = [0, 1, -1, 9, 2, 3, 3, 2, 1];
        let (seen, real) = grow(&super::add_pages(&plain).unwrap(), &steps);
        assert_eq!(seen, grow(&plain, &steps).0);
        assert_eq!(real, [6, 6, 6, 6, 6, 8, 8, 10, 10]);
    }
}
