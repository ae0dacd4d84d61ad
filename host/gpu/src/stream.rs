//! The queue of one device's work.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::{DType, Device, Result, Tensor, bail};
use roundpen_core::Locked;

use crate::backend::Backend;
use crate::emulator::Emulator;
use crate::graph::Recording;
use crate::operation::Operation;
use crate::{Argument, Arguments, Cost, Graph, Matmul, Matrix, Module, Program, Scratch};

/// Costs by the name of a kernel or product. `upload`, `download` and `replay` are only counted.
pub type Profile = BTreeMap<&'static str, Cost>;

/// Runs operations in order with candle's. Only one thread may use it during a recording.
pub struct Stream {
    backend: Box<dyn Backend>,
    device: Device,
    recording: Mutex<Option<Recording>>,
    profile: Mutex<Option<Profile>>,
    has_small_grids: AtomicBool,
}

impl Stream {
    /// A GPU's stream or, for the CPU device, an emulated one.
    pub fn new(device: &Device) -> Result<Self> {
        let backend: Box<dyn Backend> = match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => Box::new(crate::card::Driver::new(device)?),
            _ => Box::new(Emulator::default()),
        };
        let (recording, profile, has_small_grids) = Default::default();
        Ok(Self { backend, device: device.clone(), recording, profile, has_small_grids })
    }

    /// The device that holds its tensors.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// For sizing grids.
    pub fn multiprocessors(&self) -> usize {
        self.backend.multiprocessors()
    }

    /// The grid size for a grid-stride kernel, which is correct with any number of blocks.
    pub fn strided_grid(&self, blocks: usize) -> usize {
        if self.has_small_grids.load(Ordering::Relaxed) { blocks.min(2) } else { blocks }
    }

    /// Shrinks those grids, so that the self-check's small inputs exercise the stride loops.
    pub fn set_small_grids(&self, on: bool) {
        self.has_small_grids.store(on, Ordering::Relaxed);
    }

    /// Compiles a program, or finds it in the cache.
    pub fn load(&self, program: &Program) -> anyhow::Result<Module> {
        self.backend.load(program)
    }

    /// A tensor for a kernel to fill. The emulator fills it with NaN.
    pub fn empty(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor> {
        match &mut *self.recording.locked() {
            Some(it) => it.empty(shape, dtype, |count| self.backend.empty((1, count), dtype)),
            None => self.backend.empty(shape, dtype),
        }
    }

    /// Uploads `words` into a new vector.
    pub fn upload(&self, words: &[u32]) -> Result<Tensor> {
        // The driver rejects an allocation of zero bytes.
        let vector = self.empty((1, words.len().max(1)), DType::U32)?.flatten_all()?;
        self.upload_into(&vector, words)?;
        Ok(vector)
    }

    /// Overwrites the start of a vector.
    pub fn upload_into(&self, vector: &Tensor, words: &[u32]) -> Result<()> {
        self.count_transfer("upload")?;
        if vector.dtype() != DType::U32 || vector.dims1()? < words.len() {
            bail!("{} words do not fit a buffer of the shape {:?}", words.len(), vector.shape());
        }
        self.backend.upload(&Matrix::of(vector)?, words)
    }

    /// Synchronises, and copies an f32 tensor to the host.
    pub fn download(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        self.count_transfer("download")?;
        tensor.flatten_all()?.to_vec1()
    }

    /// `fields` are those of the kernel's struct, in order.
    pub fn launch(
        &self,
        module: &Module,
        name: &str,
        blocks: usize,
        fields: &[&dyn Argument],
    ) -> Result<()> {
        let Some(&kernel) = module.0.get(name) else { bail!("there is no kernel `{name}`") };
        let mut arguments = Arguments::default();
        fields.iter().try_for_each(|field| field.write(&mut arguments))?;
        let size = arguments.bytes.len().next_multiple_of(size_of::<u64>());
        if size != kernel.argument_bytes as usize {
            bail!("`{name}` takes {} bytes of arguments, and got {size}", kernel.argument_bytes);
        }
        arguments.bytes.resize(size, 0);
        // Kernels hold the global thread index in an `int`.
        i32::try_from(blocks * kernel.threads as usize)?;
        match blocks {
            0 => Ok(()),
            _ => self.submit(Operation::Launch { kernel, blocks: blocks as u32, arguments }),
        }
    }

    /// Runs a matmul, with cuBLASLt on a GPU.
    pub fn matmul(&self, matmul: Matmul) -> Result<()> {
        matmul.check()?;
        self.submit(Operation::Matmul(Box::new(matmul)))
    }

    /// Records what `work` launches, without running it. `work` must not use candle's operations.
    pub fn record(
        &self,
        scratch: &mut Scratch,
        work: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<Graph> {
        *self.recording.locked() = Some(Recording::new(std::mem::take(scratch)));
        let worked = work();
        let recording = self.recording.locked().take().expect("recordings do not overlap");
        *scratch = recording.scratch;
        worked?;
        let operations = recording.operations;
        Ok(Graph { replay: self.backend.capture(&operations)?, operations })
    }

    /// While recording, marks a layer boundary: buffers from two layers back can be reused.
    pub fn next_layer(&self) {
        self.recording.locked().iter_mut().for_each(Recording::next_layer);
    }

    /// Replays a graph. While profiling, its operations run one by one, so that each is timed.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.count_transfer("replay")?;
        if self.run_profiled(&graph.operations)? { Ok(()) } else { (graph.replay)() }
    }

    /// From now on, each operation is timed and counted.
    pub fn start_profile(&self) {
        *self.profile.locked() = Some(Profile::new());
    }

    /// What was profiled since the last call.
    pub fn take_profile(&self) -> Profile {
        self.profile.locked().as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn submit(&self, operation: Operation) -> Result<()> {
        if let Some(recording) = &mut *self.recording.locked() {
            recording.operations.push(operation);
            return Ok(());
        }
        let has_run = self.run_profiled(std::slice::from_ref(&operation))?;
        if has_run { Ok(()) } else { self.backend.run(&operation) }
    }

    /// Runs and times the operations if profiling is on. Otherwise returns false.
    fn run_profiled(&self, operations: &[Operation]) -> Result<bool> {
        let Some(profile) = &mut *self.profile.locked() else { return Ok(false) };
        for (operation, measured) in operations.iter().zip(self.backend.measure(operations)?) {
            let total = profile.entry(operation.name()).or_default();
            *total += Cost { calls: 1, ..measured };
            if let Operation::Matmul(matmul) = operation {
                *total += matmul.cost();
            }
        }
        Ok(true)
    }

    fn count_transfer(&self, name: &'static str) -> Result<()> {
        if self.recording.locked().is_some() {
            bail!("a graph cannot hold a {name}");
        }
        self.profile.locked().iter_mut().for_each(|it| it.entry(name).or_default().calls += 1);
        Ok(())
    }
}
