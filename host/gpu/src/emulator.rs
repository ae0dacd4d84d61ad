//! Runs kernels on the CPU. `include/fibers.h` and `include/emulator.h` list what it checks.
//!
//! It says nothing about speed, or about races between blocks.

mod matmul;

use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, ensure};
use candle_core::{DType, Device, Result, Tensor, bail};
use half::bf16;
use libloading::Library;
use rayon::prelude::*;

use crate::backend::{Backend, Replay};
use crate::operation::{Cost, Operation};
use crate::program::{Kernel, cached};
use crate::{Matrix, Module, Program, Source, source};

const PRIMITIVES: [Source; 2] =
    [source!("../include", "fibers.h"), source!("../include", "emulator.h")];
const OPTIONS: &str = "-std=c++17 -O2 -shared -fPIC -fno-strict-aliasing -ffp-contract=off";
/// An H100's count, so that work is split as it would be there.
const MULTIPROCESSORS: usize = 132;

/// Mirrors `Grid` in fibers.h.
#[repr(C)]
struct Grid {
    kernel: usize,
    args: *const c_void,
    blocks: u32,
    threads: u32,
    shared_bytes: u32,
    reverses_even_blocks: bool,
    counts_bytes: bool,
}

// SAFETY: kernels only read their arguments.
unsafe impl Sync for Grid {}

type RunBlocks = unsafe extern "C" fn(&Grid, u32, u32, &mut u64) -> *const c_char;

#[derive(Clone, Default)]
pub(crate) struct Emulator {
    /// The warp order. It flips at each launch, so a one-block kernel also runs in both orders.
    order: Arc<AtomicBool>,
}

/// What a [`Kernel`]'s entry points to.
struct Entry {
    kernel: usize,
    run_blocks: RunBlocks,
}

impl Emulator {
    /// Returns the bytes that a kernel moved, if `counts_bytes` is set.
    fn execute(&self, operation: &Operation, counts_bytes: bool) -> Result<u64> {
        let (Kernel { name, entry, threads, shared_bytes, .. }, blocks, arguments) = match operation
        {
            Operation::Launch { kernel, blocks, arguments } => (*kernel, *blocks, arguments),
            Operation::Matmul(product) => {
                matmul::run(product);
                return Ok(0);
            }
        };
        // SAFETY: `load` has leaked it.
        let Entry { kernel, run_blocks } = *unsafe { &*(entry as *const Entry) };
        let aligned =
            Vec::from_iter(arguments.bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        let args = aligned.as_ptr().cast();
        let reverses_even_blocks = self.order.fetch_not(Ordering::Relaxed);
        let grid = &Grid {
            kernel,
            args,
            blocks,
            threads,
            shared_bytes,
            reverses_even_blocks,
            counts_bytes,
        };
        let run = |block: u32| {
            let mut bytes = 0;
            // SAFETY: the arguments have the kernel's size and keep their tensors alive, and every
            // access to those is checked against their bounds.
            let fault = unsafe { run_blocks(grid, block, block + 1, &mut bytes) };
            if !fault.is_null() {
                // SAFETY: a fault is a string that lasts until this thread's next block.
                let fault = unsafe { CStr::from_ptr(fault) };
                bail!("the kernel `{name}`: {}", fault.to_string_lossy());
            }
            Ok(bytes)
        };
        (0..blocks).into_par_iter().map(run).try_reduce(|| 0, |a, b| Ok(a + b))
    }
}

impl Backend for Emulator {
    fn multiprocessors(&self) -> usize {
        MULTIPROCESSORS
    }

    fn load(&self, program: &Program) -> anyhow::Result<Module> {
        let (text, folder) = (program.text(&PRIMITIVES), tempfile::tempdir()?);
        let source = folder.path().join("kernels.cpp");
        let library = folder.path().join("kernels.so");
        let compile = || {
            std::fs::write(&source, &text)?;
            run_compiler(compiler().args(OPTIONS.split(' ')).arg(&source).arg("-o").arg(&library))?;
            Ok(std::fs::read(&library)?)
        };
        let target = format!("{} {OPTIONS}", compiler_version()?);
        std::fs::write(&library, cached(&text, &target, compile)?)?;
        // SAFETY: it is the compiled program, whose symbols have the types that KERNEL and fibers.h
        // give them. Its fibers outlive any one launch, so it is never unloaded.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(&library)?));
            let run_blocks = *library.get::<RunBlocks>("run_blocks")?;
            program.module(|name| {
                let kernel = library.get::<usize>(name);
                let kernel =
                    *kernel.ok().with_context(|| format!("the sources have no kernel `{name}`"))?;
                let entry = Entry { kernel, run_blocks };
                let info = **library.get::<*const [u32; 3]>(&format!("{name}_info"))?;
                Ok((Box::into_raw(Box::new(entry)) as usize, info))
            })
        }
    }

    fn empty(&self, (rows, columns): (usize, usize), dtype: DType) -> Result<Tensor> {
        let (count, shape) = (rows * columns, (rows, columns));
        match dtype {
            DType::BF16 => Tensor::from_vec(vec![bf16::NAN; count], shape, &Device::Cpu),
            DType::F32 => Tensor::from_vec(vec![f32::NAN; count], shape, &Device::Cpu),
            // An out-of-bounds index that is not NONE.
            _ => Tensor::from_vec(vec![i32::MAX as u32; count], shape, &Device::Cpu),
        }
    }

    fn upload(&self, to: &Matrix, words: &[u32]) -> Result<()> {
        // SAFETY: the caller has checked the length, and the vector is on the CPU.
        unsafe { (to.address as *mut u32).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        Ok(())
    }

    fn run(&self, operation: &Operation) -> Result<()> {
        self.execute(operation, false).map(drop)
    }

    fn measure(&self, operations: &[Operation]) -> Result<Vec<Cost>> {
        let measure = |operation| {
            let began = Instant::now();
            let bytes = self.execute(operation, true)?;
            Ok(Cost { seconds: began.elapsed().as_secs_f64(), bytes, ..Cost::default() })
        };
        operations.iter().map(measure).collect()
    }

    fn capture(&self, operations: &[Operation]) -> Result<Replay> {
        let (emulator, operations) = (self.clone(), operations.to_vec());
        Ok(Box::new(move || operations.iter().try_for_each(|operation| emulator.run(operation))))
    }
}

fn compiler() -> Command {
    // As in make, CXX may include arguments.
    let named = std::env::var("CXX").unwrap_or_default();
    let mut words = named.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("c++"));
    command.args(words);
    command
}

fn compiler_version() -> anyhow::Result<&'static str> {
    static VERSION: OnceLock<String> = OnceLock::new();
    if let Some(version) = VERSION.get() {
        return Ok(version);
    }
    let version = run_compiler(compiler().arg("--version"))? + std::env::consts::ARCH;
    Ok(VERSION.get_or_init(|| version))
}

fn run_compiler(command: &mut Command) -> anyhow::Result<String> {
    let done = command.output().with_context(|| {
        let name = command.get_program().display();
        format!(
            "the emulator needs a C++ compiler, and cannot run `{name}`; install g++, or set CXX"
        )
    })?;
    ensure!(
        done.status.success(),
        "the kernels do not compile for the emulator:\n{}",
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(String::from_utf8_lossy(&done.stdout).into())
}
