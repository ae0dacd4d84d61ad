//! The packages that a Python plugin asks for, installed once for each list of them.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::requirements;
use crate::embedded;
use crate::plugin::sources::{self, Files};
use crate::plugin::tools::{ToolCache, find, run};
use crate::plugin::{Language, has_extension};

/// That of componentize-py.
const PYTHON_VERSION: &str = "3.14";

/// Despite `--only-binary`, pip builds a source package that a wheel depends on by URL. That needs
/// a subprocess, so subprocesses are refused.
const PIP_WITHOUT_SUBPROCESSES: &str = r#"
import runpy, sys
def refuse(event, arguments):
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        raise PermissionError("a package would run code outside the sandbox; depend on wheels alone")
sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"#;

/// Installs the packages into `to` without their native code, since many have a pure-Python
/// fallback.
pub(super) fn install(files: &Files, entry: &Path, tools: &ToolCache, to: &Path) -> Result<()> {
    let wanted = requirements::read(files, entry)?.join("\n");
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
        Some(python) => (python, &["-c", PIP_WITHOUT_SUBPROCESSES, "install", "--no-compile"][..]),
        None => (
            find(&["uv"]).context("neither pip nor uv is on PATH; install one, or copy the packages beside the plugin")?,
            &["pip", "install"][..],
        ),
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}
