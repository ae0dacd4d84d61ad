//! Builds a plugin of C: clang compiles its files, and links them with the SDK.

mod compiler;
mod sources;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use wit_bindgen_core::Files;

use super::component::{component, contract_world};
use super::tools::run;
use super::{Language, Project, SDK_FOLDER, ToolCache};
use crate::embedded::{unpack, write};
use compiler::Compiler;
use sources::Sources;

/// The SDK exports every role, and its manifest lists those that the plugin serves.
const WORLD: &str = "plugin";

/// A project's own flags come later, and so win.
const COMPILE_FLAGS: [&str; 7] = [
    "-O2",
    // For the line of a trap, with no path of this machine.
    "-gline-tables-only",
    "-fdebug-compilation-dir=.",
    // WebAssembly traps where a call does not match its function.
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-function-pointer-types",
    "-I.",
    "-Iinclude",
];
/// As much as a program has on Linux. The linker's default is 64 KiB.
const STACK_FLAG: &str = "-Wl,-z,stack-size=8388608";
/// The folder of the objects. It mirrors the source tree, since linker errors show these paths.
const OBJECTS: &str = "objects";

/// Writes the SDK into a project's `.roundpen` folder.
pub(super) fn write_sdk(sdk: &Path) -> Result<()> {
    unpack("sdk/c", sdk)
}

pub(super) fn build(project: &Project, tools: &ToolCache) -> Result<Vec<u8>> {
    let sources = Sources::find(&project.path)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let scratch = &std::path::absolute(scratch.path())?;
    let compiler = Compiler::find(tools, scratch)?;
    let sdk = compiled_sdk(&compiler, tools)?;

    let mut objects = Vec::new();
    for file in &sources.files {
        let object = scratch.join(OBJECTS).join(file).with_added_extension("o");
        std::fs::create_dir_all(object.parent().unwrap_or(scratch))?;
        let mut compile = compiler.command();
        compile.current_dir(&project.path).args(COMPILE_FLAGS).arg("-I").arg(&sdk);
        for (path, shown) in [(&project.path, "."), (&sdk, SDK_FOLDER)] {
            compile.arg(format!("-ffile-prefix-map={}={shown}", path.display()));
        }
        compile.args(&sources.compile_flags).args(["-c", "-x", "c"]).arg(as_operand(file));
        run(compile.arg("-o").arg(&object))?;
        objects.push(object);
    }

    write(&scratch.join("name.c"), name_definition(&project.name()))?;
    run(compiler.command().current_dir(scratch).args(["-g0", "-c", "name.c", "-o", "name.o"]))?;

    let module = scratch.join("plugin.wasm");
    let mut link = compiler.command();
    link.current_dir(&project.path).args(compiler.link_flags()).arg(STACK_FLAG).args(objects);
    link.arg(scratch.join("name.o")).arg(sdk.join("sdk.o")).args(&sources.link_flags);
    run(link.arg("-o").arg(&module)).map_err(|error| link_error(&error, scratch))?;
    component(&std::fs::read(module)?, WORLD)
}

/// A folder with the SDK's headers and `sdk.o`. That has no debug info, so a trap shows the
/// author's lines.
fn compiled_sdk(compiler: &Compiler, tools: &ToolCache) -> Result<PathBuf> {
    let digest = super::sources::fingerprint(Language::C, &compiler.identity()?, []);
    let folder = tools.installed(&format!("c-sdk-{}", &digest[..16]), |folder| {
        write_sdk(folder)?;
        write_bindings(folder)?;
        let mut compile = compiler.command();
        compile
            .current_dir(folder)
            .args(["-O2", "-g0", "-w", "-I.", "-c", "wasm.c", "-o", "sdk.o"]);
        run(&mut compile).map(drop).context("this compiler cannot build roundpen's C SDK")
    })?;
    Ok(std::path::absolute(folder)?)
}

fn write_bindings(folder: &Path) -> Result<()> {
    let (mut contract, world) = contract_world(WORLD)?;
    let options = wit_bindgen_c::Opts {
        no_sig_flattening: true,
        no_object_file: true,
        rename_world: Some("bindings".into()),
        ..Default::default()
    };
    let mut files = Files::default();
    options.build().generate(&mut contract, world, &mut files)?;
    files.iter().try_for_each(|(name, content)| write(&folder.join(name), content))
}

/// As numbers, since a folder's name may hold any character.
fn name_definition(name: &str) -> String {
    let bytes: String = name.bytes().map(|byte| format!("{}, ", byte.cast_signed())).collect();
    format!("const char rpi_folder_name[] = {{{bytes}0}};\n")
}

/// Keeps clang from taking a file's name for a flag, or for a file of flags.
fn as_operand(file: &Path) -> PathBuf {
    let is_odd = file.to_string_lossy().starts_with(['-', '@']);
    if is_odd { Path::new(".").join(file) } else { file.into() }
}

fn link_error(error: &anyhow::Error, scratch: &Path) -> anyhow::Error {
    let said = format!("{error:#}");
    if said.lines().any(|line| line.ends_with("undefined symbol: plugin")) {
        return anyhow!("no file defines the plugin; add `const rp_plugin plugin = {{…}};`");
    }
    anyhow!(
        said.replace(&format!("{}/", scratch.join(OBJECTS).display()), "").replace(".c.o", ".c")
    )
}
