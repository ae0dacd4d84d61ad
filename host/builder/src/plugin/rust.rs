//! Builds a Rust crate with cargo, for `wasm32-unknown-unknown`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::sources::{self, Files};
use super::tools::{find, run};
use super::{Language, Project, ToolCache};
use crate::{embedded, spare_pages};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: [(&str, &str); 6] = [
    ("OPT_LEVEL", "3"),
    ("LTO", "true"),
    ("CODEGEN_UNITS", "1"),
    ("PANIC", "abort"),
    ("STRIP", "debuginfo"),
    ("INCREMENTAL", "false"),
];
/// What the SDK needs in order to catch `println!`.
const CAPTURE: &str = "#![feature(internal_output_capture)]
    pub fn f(to: std::sync::Arc<std::sync::Mutex<Vec<u8>>>) { std::io::set_output_capture(Some(to)); }";

/// Writes the SDK into a project's `.roundpen` folder. The crate finds the contract two folders up.
pub(super) fn write_sdk(sdk: &Path) -> Result<()> {
    embedded::unpack("sdk/rust", &sdk.join("sdk/rust"))?;
    embedded::unpack("wit", &sdk.join("wit"))
}

/// The files of the crate and of those that it depends on by path, by each one's name.
pub(super) fn crates(project: &Project) -> Result<Vec<(String, Files)>> {
    project.refresh_sdk()?;
    let mut command = cargo(project, "metadata")?;
    let metadata: Value = serde_json::from_str(&run(command.args([
        "--format-version=1",
        "--filter-platform",
        TARGET,
    ]))?)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let (packages, nodes) = (list(&metadata["packages"]), list(&metadata["resolve"]["nodes"]));
    let mut wanted = vec![metadata["resolve"]["root"].clone()];
    ensure!(wanted[0].is_string(), "its Cargo.toml is a workspace's; name the folder of one crate");
    let mut crates = Vec::new();
    let mut next = 0;
    while let Some(id) = wanted.get(next).cloned() {
        next += 1;
        let Some(package) = packages.iter().find(|it| it["id"] == id && it["source"].is_null())
        else {
            continue;
        };
        let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
        let files = sources::read(manifest.parent().unwrap_or(manifest), Language::Rust)?;
        crates.push((package["name"].as_str().unwrap_or_default().into(), files));
        for dependency in
            nodes.iter().filter(|it| it["id"] == id).flat_map(|it| list(&it["dependencies"]))
        {
            if !wanted.contains(&dependency) {
                wanted.push(dependency);
            }
        }
    }
    Ok(crates)
}

pub(super) fn build(project: &Project, tools: &ToolCache) -> Result<Vec<u8>> {
    let crates = crates(project)?;
    let _lock = tools.lock("rust-target")?;
    let target = tools.folder("rust-target")?;
    clean_changed_crates(project, &crates, &target)?;

    let mut command = cargo(project, "build")?;
    command.args([
        "--release",
        "--lib",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    command.arg("--target-dir").arg(&target).env("RUSTC_BOOTSTRAP", "1");
    command.envs(PROFILE.map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)));
    let sysroot = PathBuf::from(run(rustc(project).args(["--print", "sysroot"]))?.trim());
    let library = library_source(project, &sysroot, tools)?;
    if let Some(library) = &library {
        command.arg("-Zbuild-std=std,panic_abort").env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    let mut flags = remap_path_flags(library.as_deref().unwrap_or(&sysroot));
    flags.extend(can_capture(project, &target).then(|| "--cfg=roundpen_capture".into()));
    let messages = run(command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))?;

    let made = messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    });
    let made =
        made.context("it builds no .wasm file; give its [lib] table crate-type = [\"cdylib\"]")?;
    wit_component::ComponentEncoder::default()
        .module(&spare_pages::add_pages(&std::fs::read(made)?)?)
        .and_then(|encoder| encoder.validate(true).encode())
        .context("it calls something outside the contract; leave out crates that need a browser or a C library")
}

fn cargo(project: &Project, subcommand: &str) -> Result<Command> {
    let cargo =
        find(&["cargo"]).context("cargo is not on PATH; install Rust from https://rustup.rs")?;
    let mut command = Command::new(cargo);
    command.current_dir(&project.path).args([subcommand, "--quiet"]);
    Ok(command)
}

/// From the project's folder, where rustup may find another toolchain.
fn rustc(project: &Project) -> Command {
    let mut command = Command::new("rustc");
    command.current_dir(&project.path);
    command
}

/// All projects share one target folder, where cargo would tell two local crates of the same name
/// apart only by modification times.
fn clean_changed_crates(
    project: &Project,
    crates: &[(String, Files)],
    target: &Path,
) -> Result<()> {
    for (name, files) in crates {
        let record = target.join("built").join(name);
        let digest = sources::fingerprint(Language::Rust, name, [files]);
        if std::fs::read_to_string(&record).is_ok_and(|recorded| recorded != digest) {
            let mut clean = cargo(project, "clean")?;
            run(clean
                .args(["--release", "--target", TARGET, "-p", name, "--target-dir"])
                .arg(target))?;
        }
        embedded::write(&record, digest)?;
    }
    Ok(())
}

/// The source of the standard library, if the prebuilt target is not available.
fn library_source(project: &Project, sysroot: &Path, tools: &ToolCache) -> Result<Option<PathBuf>> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    if sysroot.join("lib/rustlib").join(TARGET).is_dir() {
        return Ok(None);
    }
    if sysroot.join(LIBRARY).is_dir() {
        return Ok(Some(sysroot.join(LIBRARY)));
    }
    let version = run(rustc(project).arg("--version"))?;
    let version = version.split(' ').nth(1).unwrap_or_default();
    if let Some(conda) = find(&["micromamba"]) {
        let installed = tools.installed(&format!("rust-src-{version}"), |folder| {
            tracing::info!(
                "fetching the source of Rust's standard library, to build it for WebAssembly once"
            );
            let mut command = Command::new(conda);
            command.args([
                "create",
                "--yes",
                "--quiet",
                "--no-deps",
                "--override-channels",
                "--channel=conda-forge",
            ]);
            run(command.arg("--prefix").arg(folder.join("env")).arg(format!("rust-src={version}")))
                .map(drop)
        });
        if let Ok(folder) = installed {
            return Ok(Some(folder.join("env").join(LIBRARY)));
        }
    }
    let remedy = format!("Rust lacks its WebAssembly target; run `rustup target add {TARGET}`");
    let Some(rustup) = find(&["rustup"]) else { bail!(remedy) };
    tracing::info!("adding the target {TARGET} with rustup");
    run(Command::new(rustup).current_dir(&project.path).args(["target", "add", TARGET]))
        .context(remedy)?;
    Ok(None)
}

/// Flags that keep this machine's paths out of the plugin.
fn remap_path_flags(library: &Path) -> Vec<String> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo"))).unwrap_or_default();
    let registries = home.join("registry/src").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = registries.map(|registry| (registry.path(), "crates")).collect();
    paths.sort();
    paths.push((library.into(), "rust"));
    paths
        .iter()
        .map(|(path, name)| format!("--remap-path-prefix={}={name}", path.display()))
        .collect()
}

fn can_capture(project: &Project, target: &Path) -> bool {
    let probe = target.join("capture.rs");
    let mut command = rustc(project);
    command.args(["--crate-type=lib", "--emit=metadata", "--out-dir"]).args([target, &probe]);
    embedded::write(&probe, CAPTURE).is_ok() && run(command.env("RUSTC_BOOTSTRAP", "1")).is_ok()
}
