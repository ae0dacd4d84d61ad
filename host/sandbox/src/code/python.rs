//! The engine for generated code, and the Python interpreter on it. Both are made at first use.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use roundpen_builder::INTERPRETER_STACK;
use roundpen_core::blob::sha256;
use roundpen_core::cache::Cache;
use roundpen_core::config::Size;
use tokio::sync::OnceCell;
use wasmtime::component::{Component, HasSelf, Linker};

use super::guest::{GuestState, bindings};
use super::{filesystem, precompiled};
use crate::engine::engine;
use crate::{Failure, wasi};

pub(crate) struct Interpreter {
    pub(super) cache: Cache,
    pub instances: usize,
    /// A file with the precompiled interpreter.
    pub precompiled: Option<PathBuf>,
    linker: OnceLock<Result<Linker<GuestState>, String>>,
    python: OnceCell<Result<Python, Failure>>,
}

pub(super) struct Python {
    pub pre: bindings::InterpreterPre<GuestState>,
    /// The cache key of this interpreter, and part of the key of each module that it compiles.
    pub key: String,
    /// The snapshot and the stack, which are not counted against a program.
    pub initial_memory: usize,
}

pub(super) fn key() -> String {
    sha256(roundpen_builder::interpreter_inputs().map(str::as_bytes))
}

impl Interpreter {
    pub fn new(cache: Cache, instances: usize, precompiled: Option<PathBuf>) -> Self {
        Self { cache, instances, precompiled, linker: OnceLock::new(), python: OnceCell::new() }
    }

    pub(super) fn linker(&self) -> Result<&Linker<GuestState>, Failure> {
        let link = || -> wasmtime::Result<_> {
            let mut linker = Linker::new(&engine(Size(INTERPRETER_STACK), self.instances)?);
            bindings::Interpreter::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            wasi::add_to_linker(&mut linker)?;
            filesystem::add_to_linker(&mut linker)?;
            Ok(linker)
        };
        self.linker
            .get_or_init(|| link().map_err(|error| format!("{error:#}")))
            .as_ref()
            .map_err(Failure::host)
    }

    pub(super) async fn python(self: &Arc<Self>) -> Result<&Python, Failure> {
        let load = async || {
            let this = self.clone();
            tokio::task::spawn_blocking(move || this.load())
                .await
                .map_err(Failure::host)?
                .map_err(Failure::host)
        };
        self.python.get_or_init(load).await.as_ref().map_err(Failure::clone)
    }

    fn load(&self) -> Result<Python> {
        let (key, engine) = (key(), self.linker()?.engine());
        let build = || {
            tracing::info!("making the Python interpreter; this takes up to a minute, once");
            roundpen_builder::interpreter().context("cannot make the Python interpreter")
        };
        let shipped = self.precompiled.as_ref().and_then(|path| precompiled::read(engine, path));
        let component =
            shipped.map_or_else(|| self.compile(&format!("python-{key}"), build), Ok)?;
        let initial_pages =
            component.resources_required().and_then(|required| required.max_initial_memory_size);
        Ok(Python {
            pre: bindings::InterpreterPre::new(self.linker()?.instantiate_pre(&component)?)?,
            key,
            initial_memory: (initial_pages.context("the interpreter's memory is unknown")?
                as usize)
                << 16,
        })
    }

    pub(super) fn compile(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Component> {
        crate::cache::component(&self.cache, self.linker()?.engine(), key, make)
    }
}
