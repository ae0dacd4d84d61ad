//! Runs kernels on a card, through the cudarc that candle has.

mod cublaslt;
mod nvrtc;

use std::ffi::{CString, c_void};
use std::sync::{Arc, Mutex};

use candle_core::cuda::cudarc::cublas::result::CublasError;
use candle_core::cuda::cudarc::cublas::sys::cublasStatus_t;
use candle_core::cuda::cudarc::driver::sys::{
    self, CUdevice_attribute, CUevent_flags, CUfunction_attribute, CUmemPool_attribute,
};
use candle_core::cuda::cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, DriverError, result,
};
use candle_core::cuda::{CudaError, CudaStorageSlice, WrapErr};
use candle_core::{CudaDevice, CudaStorage, DType, Device, Result, Tensor, bail};
use roundpen_core::Locked;

use crate::backend::{Backend, Replay};
use crate::operation::{Cost, Operation};
use crate::{Card, Matrix, Module, Program};
use cublaslt::CublasLt;
pub(crate) use nvrtc::compile;

pub(crate) fn count() -> Result<usize> {
    Ok(CudaContext::device_count().w()? as usize)
}

pub(crate) fn describe(device: &CudaDevice) -> Result<Card> {
    let context = device.cuda_stream().context().clone();
    let (major, minor) = context.compute_capability().w()?;
    let uuid = context.uuid().w()?.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(Card { name: context.name().w()?, uuid, capability: (10 * major + minor) as u32 })
}

fn pool(context: &CudaContext) -> Result<Option<sys::CUmemoryPool>> {
    // SAFETY: the device is the context's.
    let find = || unsafe { result::device::get_mem_pool(context.cu_device()) }.w();
    context.has_async_alloc().then(find).transpose()
}

pub(crate) fn prepare(device: &CudaDevice) -> Result<()> {
    // SAFETY: the events only order several streams, and all work is on one.
    unsafe { device.disable_event_tracking() };
    let Some(pool) = pool(device.cuda_stream().context())? else { return Ok(()) };
    // By default, each synchronisation returns all freed memory to the driver.
    let (attribute, mut kept) = (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    // SAFETY: the attribute is a u64.
    unsafe { result::mem_pool::set_attribute(pool, attribute, (&raw mut kept).cast()) }.w()
}

pub(crate) fn free_memory(device: &CudaDevice) -> Result<usize> {
    let stream = device.cuda_stream();
    stream.synchronize().w()?;
    let (free, _) = stream.context().mem_get_info().w()?;
    let Some(pool) = pool(stream.context())? else { return Ok(free) };
    let read = |attribute| {
        let mut bytes = 0u64;
        // SAFETY: both attributes are a u64.
        unsafe { result::mem_pool::get_attribute(pool, attribute, (&raw mut bytes).cast()) }.w()?;
        Ok::<_, candle_core::Error>(bytes as usize)
    };
    let reserved = read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
    Ok(free + reserved.saturating_sub(read(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
}

pub(crate) fn is_out_of_memory(error: &(dyn std::error::Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(
            CudaError::Cuda(DriverError(code)) | CudaError::Load { cuda: DriverError(code), .. },
        ) => *code == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        Some(CudaError::Cublas(CublasError(status))) => {
            *status == cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED
        }
        _ => false,
    }
}

pub(crate) fn extent(storage: &CudaStorage) -> Result<(u64, usize)> {
    fn of<T>(slice: &CudaSlice<T>) -> (u64, usize) {
        (slice.device_ptr(slice.stream()).0, slice.len())
    }

    Ok(match &storage.slice {
        CudaStorageSlice::BF16(slice) => of(slice),
        CudaStorageSlice::F32(slice) => of(slice),
        CudaStorageSlice::U32(slice) => of(slice),
        _ => bail!("a kernel takes only bf16, f32 and u32"),
    })
}

pub(crate) struct Driver {
    device: CudaDevice,
    stream: Arc<CudaStream>,
    /// Graphs are captured here and replayed on candle's stream, so other threads can keep using
    /// that stream during a capture, if only to free a tensor.
    capture_stream: Arc<CudaStream>,
    multiprocessors: usize,
    cublaslt: Mutex<CublasLt>,
}

impl Driver {
    pub fn new(device: &CudaDevice) -> Result<Self> {
        let stream = device.cuda_stream();
        let context = stream.context();
        let count = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        Ok(Self {
            device: device.clone(),
            capture_stream: context.new_stream().w()?,
            multiprocessors: count.w()? as usize,
            cublaslt: Mutex::new(CublasLt::new(&stream)?),
            stream,
        })
    }

    fn enqueue(&self, operation: &Operation, stream: &CudaStream) -> Result<()> {
        stream.context().bind_to_thread().w()?;
        match operation {
            Operation::Matmul(product) => self.cublaslt.locked().run(product, stream),
            // SAFETY: the arguments have the kernel's size, and the driver copies them. Their
            // tensors are freed in the order of the stream, or are kept by the graph.
            Operation::Launch { kernel, blocks, arguments } => unsafe {
                let parameters = &mut [arguments.bytes.as_ptr() as *mut c_void];
                let (entry, grid, block) =
                    (kernel.entry as _, (*blocks, 1, 1), (kernel.threads, 1, 1));
                let shared = kernel.shared_bytes;
                result::launch_kernel(entry, grid, block, shared, stream.cu_stream(), parameters)
                    .w()
            },
        }
    }
}

impl Backend for Driver {
    fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    fn load(&self, program: &Program) -> anyhow::Result<Module> {
        let cubin = nvrtc::cached_cubin(program, describe(&self.device)?.capability)?;
        self.stream.context().bind_to_thread()?;
        // SAFETY: it is the compiled program, whose symbols have the types that KERNEL gives them,
        // and it is never unloaded.
        unsafe {
            let module = result::module::load_data(cubin.as_ptr().cast())?;
            program.module(|name| {
                let function = result::module::get_function(module, CString::new(name)?)?;
                let symbol = CString::new(format!("{name}_info"))?;
                let mut info = [0u32; 3];
                result::memcpy_dtoh_sync(&mut info, result::module::get_global(module, symbol)?.0)?;
                // Beyond 48 KiB, a kernel must ask for its shared memory.
                let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                result::function::set_function_attribute(function, limit, info[1] as i32)?;
                Ok((function as usize, info))
            })
        }
    }

    fn empty(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor> {
        // SAFETY: any bits are a valid number, and the host never sees them unwritten.
        unsafe { Tensor::empty(shape, dtype, &Device::Cuda(self.device.clone())) }
    }

    fn upload(&self, to: &Matrix, words: &[u32]) -> Result<()> {
        if words.is_empty() {
            return Ok(());
        }
        self.stream.context().bind_to_thread().w()?;
        // SAFETY: the caller has checked the length. The driver has read pageable memory by the
        // time that it returns.
        unsafe { result::memcpy_htod_async(to.address, words, self.stream.cu_stream()) }.w()
    }

    fn run(&self, operation: &Operation) -> Result<()> {
        self.enqueue(operation, &self.stream)
    }

    fn measure(&self, operations: &[Operation]) -> Result<Vec<Cost>> {
        let mark = || self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).w();
        let mut events = vec![mark()?];
        for operation in operations {
            self.run(operation)?;
            events.push(mark()?);
        }
        let seconds = events.windows(2).map(|pair| pair[0].elapsed_ms(&pair[1]).w());
        seconds.map(|ms| Ok(Cost { seconds: f64::from(ms?) / 1000.0, ..Cost::default() })).collect()
    }

    fn capture(&self, operations: &[Operation]) -> Result<Replay> {
        let stream = &self.capture_stream;
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        stream.begin_capture(mode).w()?;
        let enqueued = operations.iter().try_for_each(|operation| self.enqueue(operation, stream));
        // SAFETY: the stream is capturing, and the graph is destroyed once, after its last use.
        let executable = unsafe {
            let graph = result::stream::end_capture(stream.cu_stream()).w();
            let graph = enqueued.and(graph)?;
            let made = result::graph::instantiate(graph, sys::CUgraphInstantiate_flags(0)).w();
            result::graph::destroy(graph).w()?;
            Executable { graph: made?, stream: self.stream.clone() }
        };
        Ok(Box::new(move || executable.launch()))
    }
}

struct Executable {
    graph: sys::CUgraphExec,
    stream: Arc<CudaStream>,
}

// SAFETY: a graph may be used from any thread, if from one at a time.
unsafe impl Send for Executable {}

impl Executable {
    fn launch(&self) -> Result<()> {
        self.stream.context().bind_to_thread().w()?;
        // SAFETY: the `Graph` that owns this keeps the operands alive.
        unsafe { result::graph::launch(self.graph, self.stream.cu_stream()) }.w()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(context.bind_to_thread());
        // SAFETY: it is not used again, and the driver lets a launch in flight finish.
        context.record_err(unsafe { result::graph::exec_destroy(self.graph) });
    }
}
