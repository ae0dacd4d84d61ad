//! The ways in which a call into a plugin fails. Who is at fault depends on when it happens, which only
//! the caller knows.

use roundpen_core::config::{Size, Time};
use roundpen_core::text::excerpt;
use wasmtime::{PoolConcurrencyLimitError, Trap, WasmBacktrace};
use wasmtime_wasi::{I32Exit, ResourceTableError};

use crate::Limits;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// It met a limit that is the same on any machine.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// It trapped, exited, or returned something that the contract forbids.
    #[error("{0}")]
    Crashed(String),
    /// It returned a fault.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The wall clock ran out, which load can cause.
    #[error(
        "it ran for over {0} of wall time; raise `limits.time`, or lower `limits.fuel` so that fuel runs out first"
    )]
    Timeout(Time),
    /// The host failed.
    #[error("the host failed: {0}")]
    Host(String),
}

/// A limit that was met.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Limit {
    /// Instructions, host calls and sleep.
    #[error("it used up its {0} units of fuel; if it needs more, raise `limits.fuel`")]
    Fuel(u64),
    /// Memories and tables.
    #[error("it asked for more than {0} of memory; if it needs more, raise `limits.memory`")]
    Memory(Size),
    /// The call stack.
    #[error("it used up its {0} of stack; if it needs more, raise `limits.stack`")]
    Stack(Size),
    /// The stack that a compiler keeps in a plugin's own memory.
    #[error(
        "it used up the stack that it was built with; look for endless recursion or a large local array"
    )]
    OwnStack,
    /// Printed, logged or returned bytes.
    #[error("it gave more than {0} of output; if it needs more, raise `limits.output`")]
    Output(Size),
    /// Open WASI resources.
    #[error("it holds more than {MAX_HANDLES} handles at once")]
    Handles,
    /// A program's own files.
    #[error("its files took more than {} or {SCRATCH_ENTRIES} names", Size(SCRATCH_BYTES))]
    Scratch,
    /// All the code that a plugin has run.
    #[error(
        "the code that it ran took more than {0} in all; if it needs more, raise `limits.code_time`"
    )]
    CodeTime(Time),
}

pub(crate) const MAX_HANDLES: usize = 4096;
pub(crate) const SCRATCH_BYTES: usize = 32 << 20;
pub(crate) const SCRATCH_ENTRIES: usize = 4096;

impl Limit {
    /// The name in traces.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fuel(_) => "fuel",
            Self::Memory(_) => "memory",
            Self::Stack(_) | Self::OwnStack => "stack",
            Self::Output(_) => "output",
            Self::Handles => "handles",
            Self::Scratch => "files",
            Self::CodeTime(_) => "code_time",
        }
    }

    /// The name for a program, whose files and handles are a part of its memory.
    pub fn code_name(self) -> &'static str {
        if matches!(self, Self::Handles | Self::Scratch) { "memory" } else { self.name() }
    }
}

/// What a plugin says is wrong.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Fault {
    /// Its settings.
    #[error("{0}")]
    Settings(String),
    /// The task.
    #[error("{0}")]
    Task(String),
    /// What the policy wrote.
    #[error("{0}")]
    Rejected(String),
    /// A model, a service or the machine.
    #[error("{0}")]
    Unavailable(String),
    /// Code that the policy wrote met a limit, whose name in traces comes first.
    #[error("{1}")]
    Limit(&'static str, String),
}

impl Failure {
    pub(crate) fn host(error: impl std::fmt::Display) -> Self {
        Self::Host(format!("{error:#}"))
    }

    /// Classifies an error from wasmtime. `last_error` is the last error that the plugin printed.
    ///
    /// Anything not known to be the host's fault is the plugin's: a guest can cause errors of many
    /// kinds, and none of them may let it escape a bad reward.
    pub(crate) fn classify(error: &wasmtime::Error, limits: &Limits, last_error: &str) -> Self {
        if let Some(&limit) = error.downcast_ref::<Limit>() {
            return limit.into();
        }
        if let Some(failure) = error.downcast_ref::<Self>() {
            return failure.clone();
        }
        let cause = error.root_cause().to_string();
        let what = match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => return Limit::Fuel(limits.fuel).into(),
            Some(Trap::StackOverflow) => return Limit::Stack(limits.stack).into(),
            Some(Trap::MemoryOutOfBounds) if is_below_zero(error) => return Limit::OwnStack.into(),
            Some(Trap::UnreachableCodeReached) if !last_error.is_empty() => "it aborted".into(),
            Some(trap) => trap.to_string(),
            None if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                return Limit::Handles.into();
            }
            // This error's type is private.
            None if cause.contains("fuel allocated for hostcalls") => {
                return Limit::Output(limits.output).into();
            }
            None if is_host_error(error) => return Self::Host(format!("{error:#}")),
            None => error
                .downcast_ref::<I32Exit>()
                .map_or(cause, |exit| format!("it exited with status {}", exit.0)),
        };
        let what = if last_error.is_empty() { what } else { format!("{what}: {last_error}") };
        Self::Crashed(what + &source_lines(error))
    }
}

/// Linkers put the stack first in memory, so one that overflows wraps round to the last addresses.
fn is_below_zero(error: &wasmtime::Error) -> bool {
    // This error's type is private.
    let text = format!("{error:#}");
    let address =
        text.split_once("fault at wasm address 0x").and_then(|(_, rest)| rest.split(' ').next());
    address.and_then(|hex| u64::from_str_radix(hex, 16).ok()).is_some_and(|at| at >= 0xff00_0000)
}

/// Where a trap happened and the calls that led there, if the plugin has debug information.
fn source_lines(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let lines = frames.iter().flat_map(|frame| frame.symbols()).filter_map(|symbol| {
        let file = symbol.file().filter(|path| !is_c_library(path))?.rsplit('/').next()?;
        Some(format!("{}:{}", excerpt(file, 80), symbol.line()?))
    });
    match lines.take(4).collect::<Vec<_>>().join(", from ") {
        lines if lines.is_empty() => lines,
        lines => format!(" (at {lines})"),
    }
}

/// Frames in wasi-libc or zig's library would crowd out the author's.
fn is_c_library(path: &str) -> bool {
    let folders = ["libc-top-half/", "libc-bottom-half/", "dlmalloc/", "/lib/libc/"];
    let of_zig = ["/lib/c/", "/lib/compiler_rt/", "/lib/std/"];
    folders.iter().chain(&of_zig).any(|folder| path.contains(folder))
}

/// Whether the machine ran out of a resource, which says nothing about the guest.
fn is_host_error(error: &wasmtime::Error) -> bool {
    error.is::<HostOutOfMemory>()
        || error.is::<PoolConcurrencyLimitError>()
        || error.is::<wasmtime::OutOfMemory>()
        || (!error.is::<WasmBacktrace>()
            && error.chain().any(|cause| cause.to_string().contains("(os error ")))
}

/// The machine refused memory that the limits allowed.
#[derive(Debug, thiserror::Error)]
#[error("the machine has no memory left for a plugin: {0}")]
pub(crate) struct HostOutOfMemory(pub String);
