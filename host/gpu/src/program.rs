//! Kernel sources, and what they are compiled into.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::Result;
use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;

/// A file of CUDA C++. It includes no other.
#[derive(Clone)]
pub struct Source {
    /// The file name, for messages.
    pub name: &'static str,
    /// The source code.
    pub text: Cow<'static, str>,
}

/// A [`Source`] that is embedded from a folder, relative to the calling file.
#[macro_export]
macro_rules! source {
    ($folder:literal, $name:literal) => {
        $crate::Source {
            name: $name,
            text: std::borrow::Cow::Borrowed(include_str!(concat!($folder, "/", $name))),
        }
    };
}

/// The headers that every program starts with.
pub const PRELUDE: [Source; 2] =
    [source!("../include", "ptx.cuh"), source!("../include", "matrix.cuh")];

/// One translation unit.
pub struct Program {
    /// In order, from the [`PRELUDE`] on.
    pub sources: Vec<Source>,
    /// Constants, which are defined as macros.
    pub constants: Vec<(&'static str, usize)>,
    /// The kernels that they declare.
    pub kernels: &'static [&'static str],
}

impl Program {
    /// The concatenated sources. `primitives`, if not empty, replace ptx.cuh.
    pub(crate) fn text(&self, primitives: &[Source]) -> String {
        let own = self.sources.iter().filter(|it| primitives.is_empty() || it.name != "ptx.cuh");
        let constants = self.constants.iter().map(|(name, it)| format!("#define {name} {it}\n"));
        let sources = primitives.iter().chain(own);
        constants
            .chain(sources.map(|it| format!("#line 1 \"{}\"\n{}\n", it.name, it.text)))
            .collect()
    }

    /// `find` returns the entry of a kernel, and the contents of its `_info` symbol.
    pub(crate) fn module(
        &self,
        find: impl Fn(&str) -> Result<(usize, [u32; 3])>,
    ) -> Result<Module> {
        let kernels = self.kernels.iter().map(|&name| {
            let (entry, [threads, shared_bytes, argument_bytes]) = find(name)?;
            Ok((name, Kernel { name, entry, threads, shared_bytes, argument_bytes }))
        });
        Ok(Module(kernels.collect::<Result<_>>()?))
    }
}

/// NVRTC's report of each kernel's registers and spills, for a compute capability such as 90.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub fn compile_log(program: &Program, capability: u32) -> Result<String> {
    #[cfg(feature = "cuda")]
    return Ok(crate::card::compile(program, capability)?.1);
    #[cfg(not(feature = "cuda"))]
    anyhow::bail!("this build has no NVRTC; build with `--features cuda`")
}

/// Caches the result of `compile`. `target` is everything besides `text` that it depends on.
pub(crate) fn cached(
    text: &str,
    target: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let name = format!("kernels-{}", sha256([target, text].map(str::as_bytes)));
    let cache = Cache::open();
    cache.get(&name).map_or_else(|| compile().inspect(|code| cache.put(&name, code)), Ok)
}

/// The kernels of a program, ready to be launched.
pub struct Module(pub(crate) HashMap<&'static str, Kernel>);

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub name: &'static str,
    /// A driver function handle, or the address of the emulator's entry.
    pub entry: usize,
    pub threads: u32,
    pub shared_bytes: u32,
    pub argument_bytes: u32,
}
