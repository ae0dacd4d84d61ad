//! A tensor as a kernel sees it.

use candle_core::{CpuStorage, DType, Result, Storage, Tensor, bail};

use crate::{Argument, Arguments};

/// A strided, row-major view. It keeps its tensor's memory alive.
///
/// Kernels write through it, so nothing else may use that memory during a launch.
#[derive(Clone)]
pub struct Matrix {
    pub(crate) tensor: Tensor,
    pub(crate) address: u64,
    pub(crate) stride: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// The elements from `address` to the end of the storage.
    room: usize,
}

impl Matrix {
    /// A tensor of one or two dimensions whose rows are contiguous. A vector is one row.
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let (storage, layout) = tensor.storage_and_layout();
        let (rows, columns, stride) = match (layout.dims(), layout.stride()) {
            (&[columns], &[1]) => (1, columns, columns),
            (&[rows, columns], &[stride, 1]) => (rows, columns, stride),
            _ => bail!("a kernel cannot take a tensor with the layout {layout:?}"),
        };
        if i32::try_from(rows.max(stride)).is_err() {
            bail!("a kernel cannot take {rows} rows of {stride} elements");
        }
        let (start, length) = extent(&storage)?;
        let offset = layout.start_offset();
        let address = start + (offset * tensor.dtype().size_in_bytes()) as u64;
        Ok(Self { tensor: tensor.clone(), address, stride, rows, columns, room: length - offset })
    }

    /// Joins adjacent views of one buffer into one matrix.
    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Tensor>) -> Result<Self> {
        let mut parts = parts.into_iter().map(Self::of);
        let Some(mut whole) = parts.next().transpose()? else { bail!("there is nothing to join") };
        for part in parts {
            let part = part?;
            let end = whole.address + (whole.columns * whole.element_bytes()) as u64;
            if (part.address, part.stride, part.rows) != (end, whole.stride, whole.rows) {
                bail!("tensors that a kernel takes as one are no neighbours");
            }
            whole = whole.columns(0, whole.columns + part.columns)?;
        }
        Ok(whole)
    }

    /// A column range of the same rows. It may extend past this view, up to the stride.
    pub fn columns(&self, start: usize, count: usize) -> Result<Self> {
        let end = start + count;
        if end > self.stride || (self.rows.max(1) - 1) * self.stride + end > self.room {
            bail!("a matrix has no room for the columns {start} to {end}");
        }
        Ok(Self { columns: count, ..self.offset_by(start) })
    }

    /// A row range.
    pub fn rows(&self, start: usize, count: usize) -> Result<Self> {
        if count == 0 || start + count > self.rows {
            bail!("a matrix of {} rows lacks {count} from {start} on", self.rows);
        }
        Ok(Self { rows: count, ..self.offset_by(start * self.stride) })
    }

    /// Its rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.tensor.dtype()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.rows * self.columns * self.element_bytes()
    }

    fn element_bytes(&self) -> usize {
        self.dtype().size_in_bytes()
    }

    fn offset_by(&self, elements: usize) -> Self {
        let address = self.address + (elements * self.element_bytes()) as u64;
        Self { address, room: self.room - elements, ..self.clone() }
    }
}

/// The address of a storage, and its number of elements.
fn extent(storage: &Storage) -> Result<(u64, usize)> {
    fn of<T>(values: &[T]) -> (u64, usize) {
        (values.as_ptr() as u64, values.len())
    }

    Ok(match storage {
        Storage::Cpu(CpuStorage::BF16(values)) => of(values),
        Storage::Cpu(CpuStorage::F32(values)) => of(values),
        Storage::Cpu(CpuStorage::U32(values)) => of(values),
        #[cfg(feature = "cuda")]
        Storage::Cuda(storage) => crate::card::extent(storage)?,
        _ => bail!("a kernel takes only bf16, f32 and u32"),
    })
}

/// Mirrors `Matrix` in matrix.cuh.
fn write(to: &mut Arguments, address: u64, numbers: [usize; 4]) -> Result<()> {
    to.push(&address.to_ne_bytes());
    numbers.iter().try_for_each(|number| number.write(to))
}

impl Argument for Matrix {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        to.keep(self.tensor.clone());
        write(to, self.address, [self.stride, self.rows, self.columns, self.element_bytes()])
    }
}

impl Argument for Tensor {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        Matrix::of(self)?.write(to)
    }
}

/// An optional matrix. `None` is passed as a null pointer.
impl<T: Argument> Argument for Option<T> {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        match self {
            Some(matrix) => matrix.write(to),
            None => write(to, 0, [0; 4]),
        }
    }
}
