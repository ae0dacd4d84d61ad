//! Folders that the run file grants, by name and read-only.
//!
//! In a native test nothing is granted, and `folder` is a path.

use crate::{Fault, Result, bindings};

/// A whole file.
pub fn read(folder: &str, path: &str) -> Result<Vec<u8>> {
    read_part(folder, path, 0, None)
}

/// A whole file of UTF-8 text.
pub fn read_to_string(folder: &str, path: &str) -> Result<String> {
    String::from_utf8(read(folder, path)?)
        .map_err(|_| Fault::Task(format!("{path} in `{folder}` is not UTF-8 text")))
}

/// Up to `length` bytes from `offset`, or the rest of the file.
pub fn read_part(folder: &str, path: &str, offset: u64, length: Option<u32>) -> Result<Vec<u8>> {
    if cfg!(target_family = "wasm") {
        return Ok(bindings::files::read(folder, path, offset, length)?);
    }
    let bytes = std::fs::read(std::path::Path::new(folder).join(path)).map_err(native_fault)?;
    Ok(bytes
        .into_iter()
        .skip(offset as usize)
        .take(length.map_or(usize::MAX, |length| length as usize))
        .collect())
}

/// The sorted names in a folder. Those of folders end in `/`.
pub fn entries(folder: &str, path: &str) -> Result<Vec<String>> {
    if cfg!(target_family = "wasm") {
        return Ok(bindings::files::entries(folder, path)?);
    }
    let mut names = Vec::new();
    for entry in std::path::Path::new(folder).join(path).read_dir().map_err(native_fault)? {
        let entry = entry.map_err(native_fault)?;
        names.push(format!(
            "{}{}",
            entry.file_name().display(),
            if entry.path().is_dir() { "/" } else { "" }
        ));
    }
    names.sort();
    Ok(names)
}

fn native_fault(error: std::io::Error) -> Fault {
    Fault::Task(error.to_string())
}
