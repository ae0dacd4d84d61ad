//! The plugins inside the binary.

pub(crate) const BUILTINS: [(&str, &[u8]); 3] = [
    ("code-tests", include_bytes!("../../../plugins/built/code-tests.wasm")),
    ("prompt", include_bytes!("../../../plugins/built/prompt.wasm")),
    ("reverse-text", include_bytes!("../../../plugins/built/reverse-text.wasm")),
];

/// The names of the plugins inside the binary.
pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|(name, _)| *name)
}
