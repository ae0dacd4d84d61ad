//! CPython as a component, with `interpreter/` loaded and the standard library compiled.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use componentize_py::{ComponentGenerator, Ctx};
use wasmtime::component::Linker;

use crate::{fuse, immortal, repeatable, stack};

/// A level of recursion through `lru_cache` takes up to 1.6 KB, and programs go 100,000 deep.
pub const INTERPRETER_STACK: usize = 256 << 20;

macro_rules! sources {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../interpreter/", $path)))),*] };
}

const SOURCES: &[(&str, &str)] = sources![
    "interpreter.wit",
    "roundpen_app.py",
    "roundpen_guest/__init__.py",
    "roundpen_guest/errors.py",
    "roundpen_guest/guard.py",
    "roundpen_guest/handle.py",
    "roundpen_guest/imports.py",
    "roundpen_guest/judge.py",
    "roundpen_guest/native.py",
    "roundpen_guest/peer.py",
    "roundpen_guest/prepare.py",
    "roundpen_guest/program.py",
    "roundpen_guest/serve.py",
    "roundpen_guest/snapshot.py",
    "roundpen_guest/values.py",
];

/// All that [`interpreter`] depends on. Two builds behave alike but differ in their bytes, so a
/// cache must go by these.
pub fn interpreter_inputs() -> impl Iterator<Item = &'static str> {
    let recipe = [
        include_str!("interpreter.rs"),
        include_str!("immortal.rs"),
        include_str!("repeatable.rs"),
        include_str!("stack.rs"),
        include_str!("fuse.rs"),
        include_str!("fuse/module.rs"),
        include_str!("../Cargo.toml"),
    ];
    SOURCES.iter().map(|(_, text)| *text).chain(recipe)
}

/// Builds the interpreter, which takes some tens of seconds. It blocks.
pub fn interpreter() -> Result<Vec<u8>> {
    let builder = std::thread::Builder::new().stack_size(64 << 20).spawn(build)?;
    let component = builder.join().map_err(|_| anyhow!("componentize-py panicked"))??;
    fuse::fuse(&stack::enlarge(&component, INTERPRETER_STACK)?)
}

fn build() -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let (sources, output) = (folder.path().join("sources"), folder.path().join("python.wasm"));
    std::fs::create_dir_all(sources.join("roundpen_guest"))?;
    for (path, text) in SOURCES {
        std::fs::write(sources.join(path), text)?;
    }
    let generator = ComponentGenerator {
        wit_paths: &[&sources.join("interpreter.wit")],
        worlds: &["interpreter"],
        features: &[],
        all_features: false,
        world_module: None,
        python_path: &[sources.to_str().context("TMPDIR is not UTF-8")?],
        module_worlds: &[],
        app_name: "roundpen_app",
        output_path: &output,
        add_to_linker: Some(&link),
        stub_wasi: false,
        import_interface_names: &HashMap::new(),
        export_interface_names: &HashMap::new(),
        full_names: false,
        intersect_world: None,
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(generator.generate())?;
    immortal::immortalise(&std::fs::read(output)?, &std::fs::read(sources.join("objects"))?)
}

fn link(linker: &mut Linker<Ctx>) -> Result<()> {
    repeatable::add_to_linker(linker)?;
    let imports = SOURCES[0]
        .1
        .lines()
        .filter_map(|line| line.trim().strip_prefix("import ")?.split(':').next());
    for name in imports {
        linker.root().func_new(name, |_, _, _, _| {
            Err(wasmtime::format_err!("there is no host while the snapshot is made"))
        })?;
    }
    Ok(())
}
