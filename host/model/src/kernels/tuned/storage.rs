//! The f32 values inside CPU tensors, without copying.

use std::cell::Cell;
use std::ops::Deref;

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};

use super::matrix::Matrix;

pub(super) struct Borrowed<'a> {
    storage: Box<dyn Deref<Target = Storage> + 'a>,
    layout: &'a Layout,
}

impl<'a> Borrowed<'a> {
    pub fn new(tensor: &'a Tensor) -> Self {
        let (storage, layout) = tensor.storage_and_layout();
        Self { storage: Box::new(storage), layout }
    }

    /// The values of a contiguous tensor.
    pub fn values(&self) -> Result<&[f32]> {
        match self.layout.contiguous_offsets() {
            Some((start, end)) => Ok(&self.all()?[start..end]),
            None => bail!("a tuned kernel got a tensor that is not contiguous"),
        }
    }

    /// A tensor of two dimensions, with any strides.
    pub fn matrix(&self) -> Result<Matrix<'_>> {
        let (rows, columns) = self.layout.shape().dims2()?;
        let strides = self.layout.stride();
        let values = &self.all()?[self.layout.start_offset()..];
        Ok(Matrix { values, rows, columns, row_stride: strides[0], column_stride: strides[1] })
    }

    fn all(&self) -> Result<&[f32]> {
        match &**self.storage {
            Storage::Cpu(CpuStorage::F32(values)) => Ok(values),
            _ => bail!("a tuned kernel got a tensor that is not f32 on the CPU"),
        }
    }
}

/// Changes a contiguous tensor in place.
pub(super) fn modify<T>(tensor: &Tensor, change: impl FnOnce(&mut [f32]) -> T) -> Result<T> {
    let mut result = None;
    tensor.inplace_op1(&InplaceFn(Cell::new(Some(|values: &mut [f32]| {
        result = Some(change(values))
    }))))?;
    Ok(result.expect("the change has run"))
}

struct InplaceFn<F>(Cell<Option<F>>);

impl<F: FnOnce(&mut [f32])> InplaceOp1 for InplaceFn<F> {
    fn name(&self) -> &'static str {
        "tuned"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        match (storage, layout.contiguous_offsets(), self.0.take()) {
            (CpuStorage::F32(values), Some((start, end)), Some(change)) => {
                change(&mut values[start..end])
            }
            _ => bail!("a tuned kernel can only change contiguous f32 tensors"),
        }
        Ok(())
    }
}
