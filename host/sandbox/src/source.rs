//! The bytes of a plugin, built in or from a file.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use roundpen_core::config::suggest;
use sha2::{Digest, Sha256};

/// No limit covers compiling, so its input is bounded.
const MAX_BYTES: u64 = 128 << 20;

const BUILTINS: [(&str, &[u8]); 3] = [
    ("code-tests", include_bytes!("../../../plugins/built/code-tests.wasm")),
    ("prompt", include_bytes!("../../../plugins/built/prompt.wasm")),
    ("reverse-text", include_bytes!("../../../plugins/built/reverse-text.wasm")),
];

/// The names of the plugins inside the binary.
pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|(name, _)| *name)
}

/// Reads a file that may have to be compiled.
pub fn read_wasm(path: &Path) -> Result<Vec<u8>> {
    let shown = path.display();
    ensure!(!path.is_dir(), "{shown} is a folder; name a file");
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{shown} is over the limit of 128 MiB; build it without debug information"
    );
    Ok(bytes)
}

pub(crate) fn is_component(wasm: &[u8]) -> bool {
    wasm.get(6..8) == Some(&[1, 0])
}

/// The digest of all the pieces, in lowercase hex.
pub(crate) fn sha256<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let digest = pieces.into_iter().fold(Sha256::new(), Digest::chain_update).finalize();
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A WebAssembly component that has not been compiled.
#[derive(Clone)]
pub struct Source {
    origin: String,
    bytes: Arc<Cow<'static, [u8]>>,
    sha256: String,
}

impl Source {
    /// Whether `plugin` is a path, as opposed to the name of a built-in.
    pub fn is_path(plugin: &str) -> bool {
        plugin.contains(['/', '\\', '.'])
    }

    /// A built-in by its name, or a `.wasm` file by its path.
    pub fn find(plugin: &str) -> Result<Self> {
        if Self::is_path(plugin) {
            return Self::read(Path::new(plugin));
        }
        match BUILTINS.iter().find(|(name, _)| name.eq_ignore_ascii_case(plugin)) {
            Some((name, bytes)) => Ok(Self::new((*name).into(), Cow::Borrowed(bytes))),
            None => bail!("no plugin `{plugin}` is built in; {}", suggest(plugin, builtin_names())),
        }
    }

    /// A `.wasm` file.
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, shown) = (read_wasm(path)?, path.display());
        ensure!(
            bytes.starts_with(b"\0asm"),
            "{shown} is not a WebAssembly component; name the .wasm file that the plugin's build makes"
        );
        ensure!(
            is_component(&bytes),
            "{shown} is a core WebAssembly module, not a component; \
             build it for wasm32-wasip2, or convert it with `wasm-tools component new`"
        );
        Ok(Self::new(shown.to_string(), bytes.into()))
    }

    fn new(origin: String, bytes: Cow<'static, [u8]>) -> Self {
        let sha256 = sha256([&*bytes]);
        Self { origin, bytes: Arc::new(bytes), sha256 }
    }

    /// The built-in's name or the file's path, for messages.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The component.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its digest in lowercase hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }
}
