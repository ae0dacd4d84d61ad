//! The one core module that the others are added to.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use anyhow::{Context, Result, bail};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, EntityType,
    ExportKind, ExportSection, Function, FunctionSection, GlobalSection, ImportSection,
    Instruction, MemorySection, Module, RefType, TableSection, TableType, TypeSection,
};
use wasmparser::{ExternalKind, FuncType, Operator, Parser, Payload, TypeRef};

/// The table through which the host is called. It is the module's first.
pub(super) const HOST_TABLE: &str = "host-table";
const HOST_TABLE_TYPE: TableType = TableType {
    element_type: RefType::FUNCREF,
    table64: false,
    minimum: 256,
    maximum: Some(256),
    shared: false,
};

#[derive(Clone, Copy)]
pub(super) enum Item {
    /// By its index in the fused module.
    Own(u32),
    /// A function of the host, by its index in the component.
    Host(u32),
}

pub(super) struct HostFunction {
    pub index: u32,
    kind: u32,
}

#[derive(Default)]
pub(super) struct Fused {
    pub host_functions: Vec<HostFunction>,
    signatures: Vec<FuncType>,
    types: TypeSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    globals: GlobalSection,
    /// What each global starts as, if it is an i32.
    values: Vec<Option<i32>>,
    exports: ExportSection,
    exported: HashSet<String>,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
}

/// From the indices of one module to those of the fused one.
#[derive(Default)]
struct Renumbering {
    /// By `ExternalKind`.
    items: [Vec<u32>; 6],
    /// Of the module's own globals.
    values: Vec<Option<i32>>,
    /// The globals that hold the address of a symbol. They are mutable only for the linker's sake.
    addresses: HashSet<u32>,
    first_type: u32,
    first_element: u32,
    first_data: u32,
}

impl Fused {
    /// Adds an instance of a module that has no start function, and returns its exports.
    pub fn add<'a>(
        &mut self,
        module: &'a [u8],
        import: impl Fn(&str, &str) -> Option<Item>,
    ) -> Result<HashMap<&'a str, Item>> {
        if self.tables.is_empty() {
            self.tables.table(HOST_TABLE_TYPE);
        }
        let mut new = Renumbering {
            first_type: self.types.len(),
            first_element: self.elements.len(),
            first_data: self.data.len(),
            ..Renumbering::default()
        };
        let mut exports = HashMap::new();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(types) => {
                    self.signatures.extend(
                        types.clone().into_iter_err_on_gc_types().collect::<Result<Vec<_>, _>>()?,
                    );
                    new.parse_type_section(&mut self.types, types)?;
                }
                Payload::ImportSection(imports) => {
                    for wanted in imports.into_imports() {
                        let wanted = wanted?;
                        if wanted.module.starts_with("GOT.") {
                            new.addresses.insert(new.values.len() as u32);
                        }
                        self.link(
                            &mut new,
                            wanted.ty,
                            import(wanted.module, wanted.name).context("an import of nothing")?,
                        )?;
                    }
                }
                Payload::FunctionSection(functions) => {
                    new.define(ExternalKind::Func, self.functions.len(), functions.count());
                    new.parse_function_section(&mut self.functions, functions)?;
                }
                Payload::TableSection(tables) => {
                    new.define(ExternalKind::Table, self.tables.len(), tables.count());
                    new.parse_table_section(&mut self.tables, tables)?;
                }
                Payload::MemorySection(memories) => {
                    new.define(ExternalKind::Memory, self.memories.len(), memories.count());
                    new.parse_memory_section(&mut self.memories, memories)?;
                }
                Payload::GlobalSection(globals) => {
                    new.define(ExternalKind::Global, self.globals.len(), globals.count());
                    for global in globals {
                        let global = global?;
                        let value = new.evaluate(&global.init_expr);
                        new.values.push(value);
                        self.values.push(value);
                        new.parse_global(&mut self.globals, global)?;
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        let export = export?;
                        exports.insert(
                            export.name,
                            Item::Own(new.items[export.kind as usize][export.index as usize]),
                        );
                    }
                }
                Payload::ElementSection(elements) => {
                    new.parse_element_section(&mut self.elements, elements)?
                }
                Payload::DataSection(data) => new.parse_data_section(&mut self.data, data)?,
                Payload::CodeSectionEntry(body) => new.parse_function_body(&mut self.code, body)?,
                Payload::StartSection { .. } | Payload::TagSection(_) => {
                    bail!("a module has a start function or tags")
                }
                _ => {}
            }
        }
        Ok(exports)
    }

    fn link(&mut self, new: &mut Renumbering, wanted: TypeRef, item: Item) -> Result<()> {
        let (kind, index) = match (wanted, item) {
            (TypeRef::Func(kind), Item::Host(index)) => (
                ExternalKind::Func,
                self.call_host(HostFunction { index, kind: new.first_type + kind }),
            ),
            (TypeRef::Func(_), Item::Own(index)) => (ExternalKind::Func, index),
            (TypeRef::Table(_), Item::Own(index)) => (ExternalKind::Table, index),
            (TypeRef::Memory(_), Item::Own(index)) => (ExternalKind::Memory, index),
            (TypeRef::Global(_), Item::Own(index)) => {
                new.values.push(self.values[index as usize]);
                (ExternalKind::Global, index)
            }
            _ => bail!("a module has an import that cannot be fused"),
        };
        new.define(kind, index, 1);
        Ok(())
    }

    /// Adds a function that passes its arguments on to the host.
    fn call_host(&mut self, target: HostFunction) -> u32 {
        let mut body = Function::new([]);
        let mut code = body.instructions();
        for parameter in 0..self.signatures[target.kind as usize].params().len() {
            code.local_get(parameter as u32);
        }
        code.i32_const(self.host_functions.len() as i32).call_indirect(0, target.kind).end();
        self.functions.function(target.kind);
        self.code.function(&body);
        self.host_functions.push(target);
        self.functions.len() - 1
    }

    /// Returns the name that an item is exported under.
    pub fn export(&mut self, kind: ExportKind, index: u32) -> String {
        let name = format!("{kind:?}{index}");
        if self.exported.insert(name.clone()) {
            self.exports.export(&name, kind, index);
        }
        name
    }

    /// The fused module, and one that fills its table from the instance `host`.
    pub fn finish(mut self) -> [Module; 2] {
        let mut fused = Module::new();
        fused
            .section(&self.types)
            .section(&self.functions)
            .section(&self.tables)
            .section(&self.memories)
            .section(&self.globals);
        fused
            .section(self.exports.export(HOST_TABLE, ExportKind::Table, 0))
            .section(&self.elements);
        fused
            .section(&DataCountSection { count: self.data.len() })
            .section(&self.code)
            .section(&self.data);

        let mut imports = ImportSection::new();
        for (slot, function) in self.host_functions.iter().enumerate() {
            imports.import("host", &slot.to_string(), EntityType::Function(function.kind));
        }
        let mut elements = ElementSection::new();
        elements.active(
            None,
            &ConstExpr::i32_const(0),
            Elements::Functions((0..imports.len()).collect()),
        );
        let mut filler = Module::new();
        filler
            .section(&self.types)
            .section(imports.import(HOST_TABLE, HOST_TABLE, HOST_TABLE_TYPE))
            .section(&elements);
        [fused, filler]
    }
}

impl Renumbering {
    fn define(&mut self, kind: ExternalKind, first: u32, count: u32) {
        self.items[kind as usize].extend(first..first + count);
    }

    /// A shared library's addresses are sums of its base and an offset.
    fn evaluate(&self, expression: &wasmparser::ConstExpr<'_>) -> Option<i32> {
        expression.get_operators_reader().into_iter().try_fold(0i32, |sum, operator| match operator
            .ok()?
        {
            Operator::I32Const { value } => Some(sum.wrapping_add(value)),
            Operator::GlobalGet { global_index } => {
                Some(sum.wrapping_add(self.values[global_index as usize]?))
            }
            Operator::I32Add | Operator::End => Some(sum),
            _ => None,
        })
    }
}

impl Reencode for Renumbering {
    type Error = Infallible;

    fn const_expr(&mut self, expression: wasmparser::ConstExpr<'_>) -> Result<ConstExpr, Error> {
        match self.evaluate(&expression) {
            Some(value) => Ok(ConstExpr::i32_const(value)),
            None => wasm_encoder::reencode::utils::const_expr(self, expression),
        }
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        if let Operator::GlobalGet { global_index } = operator
            && self.addresses.contains(&global_index)
            && let Some(address) = self.values[global_index as usize]
        {
            return Ok(Instruction::I32Const(address));
        }
        wasm_encoder::reencode::utils::instruction(self, operator)
    }

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.items[ExternalKind::Func as usize][index as usize])
    }

    fn table_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.items[ExternalKind::Table as usize][index as usize])
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.items[ExternalKind::Memory as usize][index as usize])
    }

    fn global_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.items[ExternalKind::Global as usize][index as usize])
    }

    fn type_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_type + index)
    }

    fn element_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_element + index)
    }

    fn data_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_data + index)
    }
}
