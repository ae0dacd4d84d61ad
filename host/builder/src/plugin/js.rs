//! Builds a plugin of JavaScript or TypeScript: esbuild bundles it with the SDK, and jco's QuickJS
//! back end makes a snapshot of the loaded bundle.

mod stack;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::tools::{find, run};
use super::{Project, SDK_FOLDER, ToolCache};
use crate::embedded::{unpack, write};

const OLDEST_NODE: u32 = 20;
const GET_NODE: &str = "install it from https://nodejs.org or with your package manager";

/// The pinned tools. The rest of jco is not needed, and is several times their size.
const PACKAGES: &str = include_str!("js/package.json");
const TOOLS: &str = include_str!("js/tools.mjs");

/// Writes the SDK into a project's `.roundpen` folder, and links it as `npm install` would.
pub(super) fn write_sdk(sdk: &Path) -> Result<()> {
    unpack("sdk/js", sdk)?;
    let packages = sdk.with_file_name("node_modules");
    let link = packages.join("roundpen-sdk");
    if link.symlink_metadata().is_ok() {
        return Ok(());
    }
    std::fs::create_dir_all(&packages)
        .and_then(|()| std::os::unix::fs::symlink(Path::new("..").join(SDK_FOLDER), &link))
        // Another build may have been quicker.
        .or_else(|error| if link.is_symlink() { Ok(()) } else { Err(error) })
        .with_context(|| format!("cannot make {}", link.display()))
}

pub(super) fn build(project: &Project, tools: &ToolCache) -> Result<Vec<u8>> {
    let node = node()?;
    let digest = Sha256::digest([PACKAGES, TOOLS].concat());
    let name = format!("js-{:08x}", u32::from_be_bytes(digest[..4].try_into()?));
    let installed = tools.installed(&name, |folder| install(&node, folder))?;

    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let scratch = scratch.path();
    unpack("sdk/js", &scratch.join("sdk"))?;
    unpack("wit", &scratch.join("wit/deps/roundpen"))?;
    write(&scratch.join("wit/world.wit"), include_str!("js/world.wit"))?;
    write(&scratch.join("build.mjs"), include_str!("js/build.mjs"))?;
    run(Command::new(node)
        .current_dir(scratch)
        .arg("build.mjs")
        .args([&std::path::absolute(installed)?, &project.path]))?;
    stack::guard(&std::fs::read(scratch.join("plugin.wasm"))?)
        .context("componentize-qjs made a component that roundpen does not expect")
}

fn node() -> Result<PathBuf> {
    let needed = format!("a JavaScript plugin needs Node.js {OLDEST_NODE} or later");
    let node = find(&["node", "nodejs"])
        .with_context(|| format!("{needed}, and `node` is not on PATH; {GET_NODE}"))?;
    let version = run(Command::new(&node).arg("--version"))?;
    let version = version.trim();
    let major = version.trim_start_matches('v').split('.').next().and_then(|it| it.parse().ok());
    ensure!(
        major >= Some(OLDEST_NODE),
        "{needed}, and {} is {version}; {GET_NODE}",
        node.display()
    );
    Ok(std::path::absolute(node)?)
}

fn install(node: &Path, folder: &Path) -> Result<()> {
    let npm = find(&["npm"]).with_context(|| {
        format!(
            "the first build of a JavaScript plugin needs `npm`, which is not on PATH; {GET_NODE}"
        )
    })?;
    let folder = &std::path::absolute(folder)?;
    tracing::info!("installing the JavaScript tools with npm, once, into {}", folder.display());
    write(&folder.join("package.json"), PACKAGES)?;
    write(&folder.join("tools.mjs"), TOOLS)?;
    // The tools' native parts are optional packages, which a user's npm may be set to leave out.
    run(Command::new(npm)
        .args(["install", "--include=optional", "--ignore-scripts", "--no-package-lock"])
        .args(["--no-audit", "--no-fund", "--global=false", "--prefix"])
        .arg(folder))
    .and_then(|_| run(Command::new(node).arg(folder.join("tools.mjs"))))
    .context("cannot set up the JavaScript tools, which come from the npm registry")?;
    Ok(())
}
