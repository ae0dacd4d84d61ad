//! Builds Python source with the CPython inside this program.

mod packages;
mod requirements;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use componentize_py::Ctx;
use serde_json::json;
use wasmtime::component::Linker;
use wit_bindgen_core::wit_parser::Resolve;

use super::sources::{self, Files};
use super::{Language, Project, ToolCache, has_extension};
use crate::componentize::{App, stub_import};
use crate::{embedded, fuse};

/// Writes the SDK into a project's `.roundpen` folder.
pub(super) fn write_sdk(sdk: &Path) -> Result<()> {
    embedded::unpack("sdk/python", sdk)
}

/// A folder's files or, for a single file, that one and what it uses beside it. A build sees no others.
pub(super) fn files(project: &Project) -> Result<Files> {
    if project.path.is_dir() {
        return sources::read(&project.path, Language::Python);
    }
    let folder = project.path.parent().unwrap_or(&project.path);
    let mut files = Files::new();
    let mut found = vec![PathBuf::from(project.path.file_name().unwrap_or_default())];
    while !found.is_empty() {
        sources::add(&mut files, folder, std::mem::take(&mut found))?;
        for name in files.values().flat_map(|code| imported_names(code)) {
            let module = PathBuf::from(format!("{name}.py"));
            found.extend(folder.join(&module).is_file().then_some(module));
            if folder.join(&name).is_dir() {
                let below = sources::list(&folder.join(&name), usize::MAX)?.into_iter();
                found.extend(
                    below.filter(|it| has_extension(it, "py")).map(|it| Path::new(&name).join(it)),
                );
            }
        }
        found.retain(|path| !files.contains_key(path));
    }
    sources::add_named(&mut files, folder, sources::list(folder, 1)?)?;
    Ok(files)
}

/// The top-level names in `import` statements, and perhaps a few more.
fn imported_names(code: &[u8]) -> Vec<String> {
    let code = roundpen_core::text::decode_lossy(code);
    let statements = code.split(['\n', ';', ':']).map(|it| it.trim_start_matches([' ', '\t']));
    let lists = statements.filter_map(|it| it.strip_prefix("import ").or(it.strip_prefix("from ")));
    let names = lists.flat_map(|list| list.split(',')).filter_map(|name| {
        name.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()
    });
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}

pub(super) fn build(project: &Project, tools: &ToolCache) -> Result<Vec<u8>> {
    let files = files(project)?;
    let entry = entry(project, &files)?;
    let stage = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let stage = stage.path();
    embedded::unpack("sdk/python", stage)?;
    embedded::unpack("wit", &stage.join("wit"))?;
    for (path, content) in &files {
        embedded::write(&stage.join("project").join(path), content)?;
    }
    packages::install(&files, entry, tools, &stage.join("packages"))?;
    let (entry, name) = (json!(entry), json!(project.name()));
    let app = format!(
        "from roundpen_sdk._guest import snapshot\nglobals().update(snapshot.load({entry}, {name}))\n"
    );
    embedded::write(&stage.join("roundpen_app.py"), app)?;

    let component = App {
        wit: stage.join("wit"),
        world: "plugin",
        sources: stage.into(),
        libraries: Vec::new(),
        link,
    }
    .componentize();
    // The SDK leaves the author's own error there, without the frames of the build around it.
    let explained =
        |error| std::fs::read_to_string(stage.join("error")).map_or(error, |said| anyhow!(said));
    fuse::fuse(&component.map_err(explained)?)
}

/// The file that defines the roles.
fn entry<'a>(project: &'a Project, files: &'a Files) -> Result<&'a Path> {
    if !project.path.is_dir() {
        return Ok(Path::new(project.path.file_name().unwrap_or_default()));
    }
    let is_module = |path: &&PathBuf| {
        let name = path.to_string_lossy();
        let is_test =
            name.starts_with("test_") || name.ends_with("_test.py") || name == "conftest.py";
        has_extension(path, "py") && path.iter().count() == 1 && !is_test
    };
    let modules: Vec<_> = files.keys().filter(is_module).collect();
    match (modules.iter().find(|path| path.ends_with("plugin.py")), &modules[..]) {
        (Some(entry), _) | (None, [entry]) => Ok(entry),
        _ => bail!(
            "it holds no plugin.py; give the file with the roles that name, or name the file itself"
        ),
    }
}

fn link(linker: &mut Linker<Ctx>) -> Result<()> {
    let mut resolve = Resolve::new();
    for (path, text) in embedded::files("wit") {
        resolve.push_str(path, text)?;
    }
    for (id, interface) in &resolve.interfaces {
        let mut instance = linker.instance(&resolve.id_of(id).unwrap_or_default())?;
        interface.functions.keys().try_for_each(|function| stub_import(&mut instance, function))?;
    }
    Ok(())
}
