//! Matmuls on cuBLASLt. It is column-major, so we ask for the transpose, `outᵀ = rightᵀ · leftᵀ`: a
//! row-major matrix, read as column-major, is already its transpose.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::Arc;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::cublaslt::result::{self, CublasError};
use candle_core::cuda::cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Attribute,
    cublasLtMatmulPreferenceAttributes_t as Preference,
};
use candle_core::cuda::cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use candle_core::{DType, Error, Result};

use crate::{Matmul, Matrix, OutOfMemory};

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;
/// The row count differs in each training pass, so the plan cache is cleared at this size.
const MAX_PLANS: usize = 4096;
/// `CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE`: split sums stay in f32, and add up in a fixed order.
const REDUCTION_IN_F32: u32 = 2;

pub(super) struct CublasLt {
    handle: sys::cublasLtHandle_t,
    workspace: CudaSlice<u8>,
    plans: HashMap<PlanKey, MatmulPlan>,
}

// SAFETY: the handle and the descriptors may be used from any thread, if from one at a time.
unsafe impl Send for CublasLt {}

/// Everything that the choice of algorithm depends on.
#[derive(Eq, Hash, PartialEq)]
struct PlanKey {
    /// cuBLASLt's A, B, C and D.
    layouts: [Layout; 4],
    transposed: [bool; 2],
    bias_alignment: Option<u32>,
}

#[derive(Eq, Hash, PartialEq)]
struct Layout {
    dtype: DType,
    shape: (usize, usize),
    stride: usize,
    alignment: u32,
}

struct MatmulPlan {
    operation: Owned<sys::cublasLtMatmulDesc_t>,
    layouts: Vec<Owned<sys::cublasLtMatrixLayout_t>>,
    algorithm: sys::cublasLtMatmulAlgo_t,
}

type Status<T = ()> = std::result::Result<T, CublasError>;

/// A descriptor and its destructor.
struct Owned<T: Copy>(T, unsafe fn(T) -> Status);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let _ = unsafe { self.1(self.0) };
    }
}

fn alignment(matrix: &Matrix) -> u32 {
    1 << matrix.address.trailing_zeros().min(8)
}

fn pointer<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

fn to_error(error: CublasError) -> Error {
    match error.0 {
        sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => OutOfMemory.into(),
        _ => Error::Cuda(Box::new(error)),
    }
}

impl CublasLt {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let workspace = stream.alloc_zeros(WORKSPACE_BYTES).w()?;
        Ok(Self {
            handle: result::create_handle().map_err(to_error)?,
            workspace,
            plans: HashMap::new(),
        })
    }

    /// `product` must have passed `Matmul::check`.
    pub fn run(&mut self, product: &Matmul, stream: &CudaStream) -> Result<()> {
        let Matmul { out, factors: [left, right], transposed, scale, addend, bias, .. } = product;
        let operands = [right, left, addend.as_ref().unwrap_or(out), out];
        let layouts = operands.map(|it| Layout {
            dtype: it.dtype(),
            shape: it.shape(),
            stride: it.stride,
            alignment: alignment(it),
        });
        let transposed = [transposed[1], transposed[0]];
        let bias_alignment = bias.as_ref().map(alignment);
        if self.plans.len() >= MAX_PLANS {
            self.plans.clear();
        }
        let plan = match self.plans.entry(PlanKey { layouts, transposed, bias_alignment }) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let plan =
                    MatmulPlan::new(self.handle, new.key(), bias.as_ref()).map_err(to_error)?;
                new.insert(plan)
            }
        };
        let (beta, [a, b, c, d]) = (f32::from(addend.is_some()), operands.map(|it| it.address));
        let layouts = &plan.layouts;
        let workspace = self.workspace.device_ptr(self.workspace.stream()).0;
        set_bias(plan.operation.0, bias.as_ref()).map_err(to_error)?;
        // SAFETY: the layouts are those of the operands, which are freed in the order of the stream
        // or are kept by the graph. Only this stream's work uses the workspace.
        let enqueued = unsafe {
            result::matmul(
                self.handle,
                plan.operation.0,
                pointer(scale),
                pointer(&beta),
                a as _,
                layouts[0].0,
                b as _,
                layouts[1].0,
                c as _,
                layouts[2].0,
                d as _,
                layouts[3].0,
                &plan.algorithm,
                workspace as _,
                WORKSPACE_BYTES,
                stream.cu_stream().cast(),
            )
        };
        enqueued.map_err(to_error)
    }
}

impl Drop for CublasLt {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let _ = unsafe { result::destroy_handle(self.handle) };
    }
}

fn set<T>(operation: sys::cublasLtMatmulDesc_t, attribute: Attribute, value: T) -> Status {
    // SAFETY: the library checks the size against the attribute's.
    unsafe {
        result::set_matmul_desc_attribute(operation, attribute, pointer(&value), size_of::<T>())
    }
}

fn set_bias(operation: sys::cublasLtMatmulDesc_t, bias: Option<&Matrix>) -> Status {
    bias.map_or(Ok(()), |it| {
        set(operation, Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, it.address)
    })
}

impl MatmulPlan {
    fn new(handle: sys::cublasLtHandle_t, shapes: &PlanKey, bias: Option<&Matrix>) -> Status<Self> {
        let sums = sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
        let scale = sys::cudaDataType::CUDA_R_32F;
        let operation =
            Owned(result::create_matmul_desc(sums, scale)?, result::destroy_matmul_desc);
        // CUBLAS_OP_N is 0, and CUBLAS_OP_T is 1.
        set(operation.0, Attribute::CUBLASLT_MATMUL_DESC_TRANSA, i32::from(shapes.transposed[0]))?;
        set(operation.0, Attribute::CUBLASLT_MATMUL_DESC_TRANSB, i32::from(shapes.transposed[1]))?;
        if bias.is_some() {
            let epilogue = sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS;
            set(operation.0, Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
            set_bias(operation.0, bias)?;
        }
        let layouts = shapes.layouts.iter().map(
            |&Layout { dtype, shape: (rows, columns), stride, .. }| {
                let dtype = match dtype {
                    DType::F32 => sys::cudaDataType::CUDA_R_32F,
                    _ => sys::cudaDataType::CUDA_R_16BF,
                };
                let layout =
                    result::create_matrix_layout(dtype, columns as u64, rows as u64, stride as i64);
                Ok(Owned(layout?, result::destroy_matrix_layout))
            },
        );
        let layouts = layouts.collect::<Status<Vec<_>>>()?;

        let preference = Owned(result::create_matmul_pref()?, result::destroy_matmul_pref);
        let numbers = [
            (Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, REDUCTION_IN_F32),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shapes.layouts[0].alignment),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shapes.layouts[1].alignment),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shapes.layouts[2].alignment),
            (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shapes.layouts[3].alignment),
        ];
        // SAFETY: all descriptors are alive, and each value has its attribute's size.
        let found = unsafe {
            let max_workspace = Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
            result::set_matmul_pref_attribute(
                preference.0,
                max_workspace,
                pointer(&(WORKSPACE_BYTES as u64)),
                8,
            )?;
            for (attribute, number) in numbers {
                result::set_matmul_pref_attribute(preference.0, attribute, pointer(&number), 4)?;
            }
            let [a, b, c, d] = [0, 1, 2, 3].map(|at| layouts[at].0);
            result::get_matmul_algo_heuristic(handle, operation.0, a, b, c, d, preference.0)?
        };
        Ok(Self { operation, layouts, algorithm: found.algo })
    }
}
