//! Many tensors in one buffer, so that the optimizer and the all-reduce each take one pass.

use std::sync::Arc;

use anyhow::ensure;
use candle_core::{DType, Device, Result, Shape, Tensor};

/// Tensors in f32 that are views of one buffer. Clones share it.
#[derive(Clone)]
pub struct FlatTensors {
    buffer: Tensor,
    views: Arc<[Tensor]>,
}

impl FlatTensors {
    pub(crate) fn zeros(shapes: Vec<Shape>, device: &Device) -> Result<Self> {
        let count: usize = shapes.iter().map(Shape::elem_count).sum();
        Self::over(Tensor::zeros(count, DType::F32, device)?, shapes.iter())
    }

    /// Zeros in the same shapes, on the same device.
    pub fn zeros_like(&self) -> Result<Self> {
        self.with_buffer(self.buffer.zeros_like()?)
    }

    /// All values, in the host's memory.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        self.buffer.to_vec1()
    }

    /// The same shapes and device, with new values.
    pub fn with_values(&self, values: Vec<f32>) -> anyhow::Result<Self> {
        let count = self.buffer.elem_count();
        ensure!(values.len() == count, "{} values do not fit {count} weights", values.len());
        Ok(self.with_buffer(Tensor::from_vec(values, count, self.buffer.device())?)?)
    }

    /// Candle moves a view by copying its whole buffer, so all are moved at once.
    pub(crate) fn to_cpu(&self) -> Result<Self> {
        self.with_buffer(self.buffer.to_device(&Device::Cpu)?)
    }

    pub(crate) fn with_buffer(&self, buffer: Tensor) -> Result<Self> {
        Self::over(buffer, self.views.iter().map(Tensor::shape))
    }

    pub(crate) fn buffer(&self) -> &Tensor {
        &self.buffer
    }

    pub(crate) fn views(&self) -> &[Tensor] {
        &self.views
    }

    /// Overwrites one tensor, also in all clones.
    pub(crate) fn set(&self, index: usize, value: &Tensor) -> Result<()> {
        let value = value.contiguous()?.to_device(self.buffer.device())?.to_dtype(DType::F32)?;
        self.views[index].slice_set(&value, 0, 0)
    }

    fn over<'a>(buffer: Tensor, shapes: impl Iterator<Item = &'a Shape>) -> Result<Self> {
        let mut end = 0;
        let views = shapes.map(|shape| {
            end += shape.elem_count();
            buffer.narrow(0, end - shape.elem_count(), shape.elem_count())?.reshape(shape)
        });
        Ok(Self { views: views.collect::<Result<_>>()?, buffer })
    }
}

/// `view += term`.
pub(crate) fn add_to(view: &Tensor, term: &Tensor) -> Result<()> {
    view.slice_set(&(view + term)?, 0, 0)
}
