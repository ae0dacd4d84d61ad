//! `roundpen plugin build`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use roundpen_builder::Project;
use roundpen_sandbox::{Sandbox, Source, read_wasm};

use crate::{CliError, print, runtime};

#[derive(Args)]
pub struct Build {
    /// A plugin's folder, a single .py file, or with --world a core WebAssembly module.
    #[arg(value_name = "SOURCE", default_value = ".")]
    source: PathBuf,
    /// Where the plugin goes. By default NAME.wasm, here.
    #[arg(short, long, value_name = "FILE.wasm")]
    out: Option<PathBuf>,
    /// The world of the contract that a core module implements, such as reward-plugin.
    #[arg(long, value_name = "NAME", requires = "out")]
    world: Option<String>,
}

impl Build {
    pub fn run(self) -> Result<(), CliError> {
        let shown = self.source.display();
        if self.out.as_ref().is_some_and(|path| path.is_dir() || !has_wasm_name(path)) {
            return Err(CliError::Input(anyhow!("-o must name a file that ends in .wasm")));
        }
        let (bytes, name) = match &self.world {
            Some(world) => {
                let component = roundpen_builder::component(&read_wasm(&self.source)?, world);
                (component.with_context(|| format!("cannot build {shown}"))?, String::new())
            }
            None if has_wasm_name(&self.source) => {
                return Err(CliError::Input(anyhow!(
                    "{shown} is no source; for a core module, name its --world"
                )));
            }
            None => {
                let name = Project::open(&self.source)?.name();
                let built = runtime()?
                    .block_on(Sandbox::new().build(&self.source))
                    .map_err(CliError::Work)?;
                (built.bytes().to_vec(), name)
            }
        };
        let output = self.out.unwrap_or_else(|| format!("{name}.wasm").into());
        write_atomically(&output, &bytes)
            .with_context(|| format!("cannot write {}", output.display()))
            .map_err(CliError::Work)?;
        tracing::info!("wrote {}, {} KiB", output.display(), bytes.len().div_ceil(1024));
        print(format!("{}  {}", Source::read(&output)?.sha256(), output.display()))
    }
}

fn has_wasm_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
}

/// A run that starts at the same time reads either the old file or the new one.
fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let written = std::fs::File::create(&partial).and_then(|mut file| file.write_all(bytes));
    written.and_then(|()| std::fs::rename(&partial, path)).map_err(|error| {
        let _ = std::fs::remove_file(&partial);
        error.into()
    })
}
