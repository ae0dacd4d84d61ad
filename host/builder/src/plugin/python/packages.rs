//! The packages that a Python plugin asks for, installed once for each list of them.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::embedded;
use crate::plugin::sources::{self, Files};
use crate::plugin::tools::{Tools, find, run};
use crate::plugin::{Language, has_extension};

/// That of componentize-py.
const PYTHON_VERSION: &str = "3.14";

/// Copies them into `to`, without their native code: many have a plain Python way to fall back on.
pub(super) fn install(files: &Files, entry: &Path, tools: &Tools, to: &Path) -> Result<()> {
    let wanted = requirements(files, entry)?.join("\n");
    if wanted.is_empty() {
        return Ok(());
    }
    let name = format!("python-{}", &sources::fingerprint(Language::Python, &wanted, [])[..16]);
    let installed = tools.installed(&name, |folder| {
        tracing::info!("installing {}", wanted.replace('\n', ", "));
        embedded::write(&folder.join("requirements.txt"), &wanted)?;
        let mut command = installer()?;
        // With wheels alone, no code of a package runs outside the sandbox.
        command.args(["--quiet", "--only-binary=:all:", "--python-version", PYTHON_VERSION]);
        run(command.current_dir(folder).args(["--target", "packages", "-r", "requirements.txt"]))
            .map(drop)
    });
    let from = installed.context("its packages cannot be installed")?.join("packages");
    for entry in WalkDir::new(&from) {
        let path = entry?.into_path();
        if path.is_file()
            && !["so", "dylib", "pyd", "pyc"].iter().any(|it| has_extension(&path, it))
        {
            embedded::write(&to.join(path.strip_prefix(&from)?), std::fs::read(&path)?)?;
        }
    }
    Ok(())
}

fn installer() -> Result<Command> {
    let has_pip = |python: &std::path::PathBuf| {
        run(Command::new(python).args(["-m", "pip", "--version"])).is_ok()
    };
    let (program, arguments) = match find(&["python3", "python"]).filter(has_pip) {
        Some(python) => (python, &["-m", "pip", "install", "--no-compile"][..]),
        None => (
            find(&["uv"]).context("neither pip nor uv is on PATH; install one, or copy the packages beside the plugin")?,
            &["pip", "install"][..],
        ),
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// From `requirements.txt`, `pyproject.toml`, and the `# /// script` block of the plugin's file.
fn requirements(files: &Files, entry: &Path) -> Result<Vec<String>> {
    let text = |path: &Path| {
        let bytes = files.get(path).map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned()
    };
    let mut wanted: Vec<_> =
        text(Path::new("requirements.txt")).lines().map(String::from).collect();
    let code = text(entry);
    let block = code.lines().map(str::trim_end).skip_while(|line| *line != "# /// script").skip(1);
    let block = block.take_while(|line| *line != "# ///").map(|line| line.trim_start_matches('#'));
    let script = block.collect::<Vec<_>>().join("\n");
    for (origin, source) in
        [(entry, script), (Path::new("pyproject.toml"), text(Path::new("pyproject.toml")))]
    {
        let table: toml::Table =
            source.parse().with_context(|| format!("the dependencies in {}", origin.display()))?;
        let table = table.get("project").and_then(toml::Value::as_table).unwrap_or(&table);
        let listed =
            table.get("dependencies").and_then(toml::Value::as_array).into_iter().flatten();
        wanted.extend(listed.filter_map(toml::Value::as_str).map(String::from));
    }
    wanted.retain(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    Ok(wanted)
}
