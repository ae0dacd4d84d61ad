//! Pictures and other large bytes. A trace names them by digest, and a run's folder holds each once.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

/// How a file begins, and its folder and ending.
const KINDS: [(&[u8], &str, &str); 4] = [
    (b"\x89PNG", "images", "png"),
    (b"\xff\xd8\xff", "images", "jpg"),
    (b"RIFF", "images", "webp"),
    (b"", "bodies", "bin"),
];

/// The SHA-256 of all the pieces, in lowercase hex.
pub fn sha256<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let digest = pieces.into_iter().fold(Sha256::new(), Digest::chain_update).finalize();
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes the bytes into a run's folder, unless they are there.
pub fn store(run: &Path, bytes: &[u8]) -> io::Result<()> {
    let (_, folder, ending) =
        KINDS.into_iter().find(|kind| bytes.starts_with(kind.0)).unwrap_or(KINDS[3]);
    let folder = run.join(folder);
    let path = folder.join(format!("{}.{ending}", sha256([bytes])));
    let partial = folder.join(".partial");
    if !path.exists() {
        fs::create_dir_all(&folder)?;
        fs::write(&partial, bytes)?;
        fs::rename(partial, path)?;
    }
    Ok(())
}

/// The bytes with this digest in a run's folder.
pub fn load(run: &Path, digest: &str) -> Result<Arc<[u8]>> {
    ensure!(
        digest.len() == 64 && digest.bytes().all(|it| it.is_ascii_hexdigit()),
        "a `sha256` is not a digest"
    );
    let mut paths =
        KINDS.iter().map(|(_, folder, ending)| run.join(format!("{folder}/{digest}.{ending}")));
    let path = paths.find(|path| path.is_file()).with_context(|| {
        format!(
            "{digest} is neither in images/ nor in bodies/ of {}; copy the whole folder of the run",
            run.display()
        )
    })?;
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(sha256([&bytes[..]]) == digest, "{} has changed since it was written", path.display());
    Ok(bytes.into())
}
