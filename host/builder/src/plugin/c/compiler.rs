//! Finds a C compiler for WASI, or sets one up.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use crate::plugin::ToolCache;
use crate::plugin::tools::{find, run};

/// The Zig project publishes its compiler on PyPI. It holds clang, wasm-ld and a WASI libc.
const ZIG_VERSION: &str = "0.16.0";

const WHAT_TO_INSTALL: &str = "a plugin in C needs a clang for WASI. Install one of these:
  Debian, Ubuntu  sudo apt install clang lld wasi-libc libclang-rt-dev-wasm32
  Homebrew        brew install llvm lld wasi-libc wasi-runtimes
  any system      wasi-sdk, with WASI_SDK_PATH set to its folder; or zig, on PATH;
                  or Python 3 with pip, so that roundpen can set zig up by itself";

/// It only links with WASI's headers, its libc, the compiler's own library and a linker.
const PROBE: &str = "#include <stdio.h>
#include <wasi/api.h>
__attribute__((export_name(\"probe\"))) int probe(double x) { return printf(\"%g\", x); }
";

pub(super) struct Compiler {
    program: PathBuf,
    arguments: Vec<OsString>,
    /// Only for zig, which builds its libc on first use.
    zig_cache: Option<PathBuf>,
}

impl Compiler {
    /// The first one that works. It is tried in `scratch`.
    pub fn find(tools: &ToolCache, scratch: &Path) -> Result<Self> {
        std::fs::write(scratch.join("probe.c"), PROBE)?;
        if let Some(sdk) = env::var_os("WASI_SDK_PATH").filter(|path| !path.is_empty()) {
            let sdk = std::path::absolute(sdk)?;
            return Self::clang_of(&sdk, &sdk, scratch).with_context(|| {
                format!("WASI_SDK_PATH names {}, which is no working wasi-sdk", sdk.display())
            });
        }
        if let Some(clang) = Self::installed_clang(scratch) {
            return Ok(clang);
        }
        let zig = find(&["zig"]).map_or_else(|| set_up_zig(tools), Ok);
        let zig = zig.map_err(|error| anyhow!("{WHAT_TO_INSTALL}\n{error:#}"))?;
        Ok(Self {
            program: std::path::absolute(zig)?,
            arguments: vec!["cc".into(), "--target=wasm32-wasi".into()],
            zig_cache: Some(std::path::absolute(tools.folder("zig-cache")?)?),
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        // These point to the headers and libraries of native builds.
        for variable in ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"] {
            command.env_remove(variable);
        }
        if let Some(cache) = &self.zig_cache {
            command.env("ZIG_GLOBAL_CACHE_DIR", cache).env("ZIG_LOCAL_CACHE_DIR", cache);
        }
        command
    }

    /// For a library whose stack comes first, so that it cannot grow into the data.
    pub fn link_flags(&self) -> [&'static str; 2] {
        // zig does that by itself. Given -O2, clang would run a wasm-opt that moves the lines.
        ["-mexec-model=reactor", if self.zig_cache.is_some() { "-O2" } else { "-Wl,--stack-first" }]
    }

    /// Changes whenever its objects may.
    pub fn identity(&self) -> Result<String> {
        let version = run(self.command().arg("--version"))?;
        Ok(format!("{} {:?} {version}", self.program.display(), self.arguments))
    }

    fn installed_clang(scratch: &Path) -> Option<Self> {
        let packaged = [
            ("/opt/wasi-sdk", "/opt/wasi-sdk"),
            ("/opt/homebrew/opt/llvm", "/opt/homebrew"),
            ("/usr/local/opt/llvm", "/usr/local"),
            ("/home/linuxbrew/.linuxbrew/opt/llvm", "/home/linuxbrew/.linuxbrew"),
        ];
        let numbered = (14..40).rev().map(|version| format!("clang-{version}"));
        let mut on_path = ["clang".into()].into_iter().chain(numbered).flat_map(|n| find(&[&n]));
        on_path.find_map(|program| Self::clang(&program, None, scratch).ok()).or_else(|| {
            packaged.iter().find_map(|(llvm, libc)| {
                Self::clang_of(Path::new(llvm), Path::new(libc), scratch).ok()
            })
        })
    }

    /// The clang below `llvm`, with the libc below `libc`.
    fn clang_of(llvm: &Path, libc: &Path, scratch: &Path) -> Result<Self> {
        let sysroot = Some(libc.join("share/wasi-sysroot")).filter(|path| path.is_dir());
        Self::clang(&llvm.join("bin/clang"), sysroot.as_deref(), scratch)
    }

    fn clang(program: &Path, sysroot: Option<&Path>, scratch: &Path) -> Result<Self> {
        let with_target = |target: &str| -> Result<Self> {
            let mut arguments = vec![target.into()];
            arguments.extend(sysroot.iter().flat_map(|path| ["--sysroot".into(), path.into()]));
            let clang = Self { program: std::path::absolute(program)?, arguments, zig_cache: None };
            let mut link = clang.command();
            run(link.current_dir(scratch).args(clang.link_flags()).arg("probe.c"))?;
            Ok(clang)
        };
        // The target was renamed in 2024.
        with_target("--target=wasm32-wasip1").or_else(|_| with_target("--target=wasm32-wasi"))
    }
}

fn set_up_zig(tools: &ToolCache) -> Result<PathBuf> {
    let folder = tools.installed(&format!("zig-{ZIG_VERSION}"), |folder| {
        let python = find(&["python3", "python"]).context("None of them was found.")?;
        tracing::info!(
            "found no clang for WASI; fetching zig {ZIG_VERSION} (100 MB), whose first build takes a minute"
        );
        let mut pip = Command::new(python);
        pip.args(["-I", "-m", "pip", "install", "--quiet", "--no-input", "--no-cache-dir"]);
        pip.args(["--no-deps", "--only-binary=:all:", "--no-compile", "--target"]).arg(folder);
        run(pip.arg(format!("ziglang=={ZIG_VERSION}"))).context("Setting zig up failed")?;
        Ok(())
    })?;
    Ok(folder.join("ziglang/zig"))
}
