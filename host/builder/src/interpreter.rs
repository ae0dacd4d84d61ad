//! CPython as a component, with `interpreter/` loaded and the standard library compiled.

use anyhow::{Context, Result};
use componentize_py::Ctx;
use wasmtime::component::Linker;

use crate::componentize::{App, stub_import};
use crate::{fuse, immortal, stack};

/// A level of recursion through `lru_cache` takes up to 1.6 KB, and programs go 100,000 deep.
pub const INTERPRETER_STACK: usize = 256 << 20;

macro_rules! sources {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../interpreter/", $path)))),*] };
}

const SOURCES: &[(&str, &str)] = sources![
    "interpreter.wit",
    "roundpen_app.py",
    "roundpen_guest/__init__.py",
    "roundpen_guest/appended.py",
    "roundpen_guest/arrays.py",
    "roundpen_guest/calls.py",
    "roundpen_guest/changes.py",
    "roundpen_guest/discovery.py",
    "roundpen_guest/errors.py",
    "roundpen_guest/event_loop.py",
    "roundpen_guest/guard.py",
    "roundpen_guest/handle.py",
    "roundpen_guest/imports.py",
    "roundpen_guest/judge.py",
    "roundpen_guest/leetcode.py",
    "roundpen_guest/names.py",
    "roundpen_guest/native.py",
    "roundpen_guest/operations.py",
    "roundpen_guest/operators.py",
    "roundpen_guest/oracles.py",
    "roundpen_guest/patches.py",
    "roundpen_guest/peer.py",
    "roundpen_guest/prepare.py",
    "roundpen_guest/program.py",
    "roundpen_guest/pytest_runner.py",
    "roundpen_guest/scope.py",
    "roundpen_guest/serve.py",
    "roundpen_guest/snapshot.py",
    "roundpen_guest/syntax.py",
    "roundpen_guest/untrusted.py",
    "roundpen_guest/values.py",
];

/// Everything that [`interpreter`] depends on. Two builds behave alike but differ in their bytes,
/// so a cache must be keyed on these inputs.
pub fn interpreter_inputs() -> impl Iterator<Item = &'static str> {
    let recipe = [
        include_str!("interpreter.rs"),
        include_str!("componentize.rs"),
        include_str!("immortal.rs"),
        include_str!("deterministic_wasi.rs"),
        include_str!("stack.rs"),
        include_str!("fuse.rs"),
        include_str!("fuse/module.rs"),
        include_str!("../Cargo.toml"),
    ];
    SOURCES.iter().map(|(_, text)| *text).chain(recipe)
}

/// Builds the interpreter, which takes some tens of seconds. It blocks.
pub fn interpreter() -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let sources = folder.path();
    std::fs::create_dir_all(sources.join("roundpen_guest"))?;
    for (path, text) in SOURCES {
        std::fs::write(sources.join(path), text)?;
    }
    let app = App {
        wit: sources.join("interpreter.wit"),
        world: "interpreter",
        sources: sources.into(),
        link,
    };
    let component =
        immortal::immortalise(&app.componentize()?, &std::fs::read(sources.join("objects"))?)?;
    let globals = ["__stack_pointer", "__stack_high", "__stack_low"];
    fuse::fuse(&stack::enlarge(&component, INTERPRETER_STACK, &globals)?.0)
}

fn link(linker: &mut Linker<Ctx>) -> Result<()> {
    let imports = SOURCES[0]
        .1
        .lines()
        .filter_map(|line| line.trim().strip_prefix("import ")?.split(':').next());
    for name in imports {
        stub_import(&mut linker.root(), name)?;
    }
    Ok(())
}
