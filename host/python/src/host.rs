//! Per-process state: the sandbox, its runtime, and the event queue to Python.
//!
//! No thread of ours ever calls Python, since one that did so while the interpreter exits would
//! abort the process. A thread of Python's fetches the events instead.

use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use anyhow::{Result, anyhow};
use futures::FutureExt;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use roundpen_core::Locked;
use roundpen_sandbox::Sandbox;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use crate::{log, plugins, program, traps};

/// Builds a Python tuple `(kind, subject, value)`, once the GIL is held.
pub type Event = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// It is never dropped: after a fork its threads are gone, and its locks may be held.
pub struct Process {
    id: u32,
    runtime: Runtime,
    pub sandbox: Sandbox,
    pub cores: usize,
    /// Limits the programs that `roundpen.run` runs at once.
    pub programs: Semaphore,
    events: mpsc::Sender<Event>,
    to_fetch: Mutex<mpsc::Receiver<Event>>,
}

impl Process {
    /// Starts `work`. Its result comes back as an event, with the `token`.
    pub fn spawn<T>(
        &'static self,
        token: Py<PyAny>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> TaskHandle
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        traps::restore_handlers();
        let task = self.runtime.spawn(async move {
            let panicked = |_| Err(anyhow!("roundpen has panicked; please report it"));
            let result = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked);
            drop(self.events.send(Box::new(move |py| match result {
                Ok(value) => ("done", token, value.into_py_any(py)?).into_py_any(py),
                Err(error) => ("error", token, format!("{error:#}")).into_py_any(py),
            })));
        });
        TaskHandle(self.fork_safe(task.abort_handle()))
    }

    pub fn fork_safe<T>(&'static self, value: T) -> ForkSafe<T> {
        ForkSafe { process: self, value: ManuallyDrop::new(value) }
    }
}

/// A value that a forked child leaks instead of dropping.
pub struct ForkSafe<T> {
    pub process: &'static Process,
    value: ManuallyDrop<T>,
}

impl<T> Deref for ForkSafe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for ForkSafe<T> {
    fn drop(&mut self) {
        if self.process.id == std::process::id() {
            let _inside = self.process.runtime.enter();
            // SAFETY: this is the value's last use.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// A handle that cancels a spawned task.
#[pyclass(frozen, module = "roundpen._native")]
pub struct TaskHandle(ForkSafe<AbortHandle>);

#[pymethods]
impl TaskHandle {
    fn cancel(&self) {
        self.0.abort();
    }
}

/// The sandbox of this process.
#[pyclass(frozen, module = "roundpen._native")]
pub struct Host(&'static Process);

#[pymethods]
impl Host {
    #[new]
    fn new(interpreter: PathBuf, cores: Option<NonZeroUsize>) -> PyResult<Self> {
        let all = || std::thread::available_parallelism().ok();
        let cores = cores.or_else(all).map_or(1, NonZeroUsize::get);
        let (events, to_fetch) = mpsc::channel();
        let log = log::to_events(events.clone());
        let sandbox = tracing::dispatcher::with_default(&log, || Sandbox::on_cores(cores));
        // SAFETY: the file lies beside this library, and is installed with it.
        let sandbox = unsafe { sandbox.with_programs(cores).with_interpreter(interpreter) };
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores)
            .thread_name("roundpen")
            .on_thread_start(move || std::mem::forget(tracing::dispatcher::set_default(&log)))
            .enable_all()
            .build()?;
        Ok(Self(Box::leak(Box::new(Process {
            id: std::process::id(),
            runtime,
            sandbox,
            cores,
            programs: Semaphore::new(cores),
            events,
            to_fetch: Mutex::new(to_fetch),
        }))))
    }

    /// Waits without the GIL.
    fn next_event(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let next = || self.0.to_fetch.locked().recv();
        py.detach(next).map_err(|error| PyOSError::new_err(error.to_string()))?(py)
    }

    fn load(&self, token: Py<PyAny>, request: String) -> TaskHandle {
        self.0.spawn(token, plugins::load(self.0, request))
    }

    fn run(
        &self,
        token: Py<PyAny>,
        code: Vec<u8>,
        stdin: Vec<u8>,
        files: program::Files,
        options: String,
    ) -> TaskHandle {
        self.0.spawn(token, program::run(self.0, code, stdin, files, options))
    }
}
