//! What a stream runs: launches of kernels, and matrix products.

use std::ops::AddAssign;

use candle_core::{DType, Result, Tensor, bail};
use serde::Serialize;

use crate::Matrix;
use crate::program::Kernel;

#[derive(Clone)]
pub(crate) enum Operation {
    Launch { kernel: Kernel, blocks: u32, arguments: Arguments },
    Matmul(Box<Matmul>),
}

impl Operation {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Launch { kernel, .. } => kernel.name,
            Self::Matmul(matmul) => matmul.name,
        }
    }
}

/// The measured cost of some kernel launches or matmuls.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    /// The number of calls.
    pub calls: u64,
    /// Their time on the device.
    pub seconds: f64,
    /// For a matmul, each operand counted once. For a kernel, the 32-byte sectors that each block
    /// loaded and stored, which only the emulator can count.
    pub bytes: u64,
    /// Counted for matmuls only.
    pub flops: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.seconds += other.seconds;
        self.bytes += other.bytes;
        self.flops += other.flops;
    }
}

/// A kernel's argument struct, in C++ layout.
#[derive(Clone, Default)]
pub struct Arguments {
    pub(crate) bytes: Vec<u8>,
    /// Keeps alive the tensors that the arguments point into.
    tensors: Vec<Tensor>,
}

impl Arguments {
    /// Adds a number, which is aligned to its size.
    pub(crate) fn push(&mut self, number: &[u8]) {
        self.bytes.resize(self.bytes.len().next_multiple_of(number.len()), 0);
        self.bytes.extend(number);
    }

    pub(crate) fn keep(&mut self, tensor: Tensor) {
        self.tensors.push(tensor);
    }
}

/// A field of a kernel's struct.
pub trait Argument {
    /// Appends this field to the struct.
    fn write(&self, to: &mut Arguments) -> Result<()>;
}

/// An `int`.
impl Argument for usize {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        to.push(&i32::try_from(*self)?.to_ne_bytes());
        Ok(())
    }
}

impl Argument for f32 {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        to.push(&self.to_ne_bytes());
        Ok(())
    }
}

impl<T: Argument> Argument for &T {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        (*self).write(to)
    }
}

/// An array, or a struct of matrices.
impl<T: Argument, const N: usize> Argument for [T; N] {
    fn write(&self, to: &mut Arguments) -> Result<()> {
        self.iter().try_for_each(|item| item.write(to))
    }
}

/// `out = scale · left · right + addend + bias`, with bf16 operands and f32 accumulation.
#[derive(Clone)]
pub struct Matmul {
    /// Its name in a profile.
    pub name: &'static str,
    /// In bf16 or f32.
    pub out: Matrix,
    /// The left and the right factor, as they are stored.
    pub factors: [Matrix; 2],
    /// Whether each factor is used transposed.
    pub transposed: [bool; 2],
    /// Scales only `left · right`.
    pub scale: f32,
    /// Has the shape and dtype of `out`, and may alias it.
    pub addend: Option<Matrix>,
    /// A vector in the type of `out`, which is added to each row.
    pub bias: Option<Matrix>,
}

impl Matmul {
    /// `out = x · weightᵀ`, as in a linear layer.
    pub fn forward(name: &'static str, out: &Matrix, x: &Matrix, weight: &Matrix) -> Self {
        let (out, factors) = (out.clone(), [x.clone(), weight.clone()]);
        Self { name, out, factors, transposed: [false, true], scale: 1.0, addend: None, bias: None }
    }

    /// `out = grad · weight`: the gradient of a linear layer's input.
    pub fn input_grad(name: &'static str, out: &Matrix, grad: &Matrix, weight: &Matrix) -> Self {
        Self { transposed: [false, false], ..Self::forward(name, out, grad, weight) }
    }

    /// `sum += leftᵀ · right`: the gradient of a linear layer's weight.
    pub fn weight_grad(name: &'static str, sum: &Matrix, left: &Matrix, right: &Matrix) -> Self {
        let (transposed, addend) = ([true, false], Some(sum.clone()));
        Self { transposed, addend, ..Self::forward(name, sum, left, right) }
    }

    /// The inner dimension, K.
    pub(crate) fn depth(&self) -> usize {
        self.factor_shape(0).1
    }

    pub(crate) fn cost(&self) -> Cost {
        let operands = self.factors.iter().chain([&self.out]).chain(&self.addend).chain(&self.bias);
        let flops = 2 * self.out.rows * self.out.columns * self.depth();
        let bytes: usize = operands.map(Matrix::bytes).sum();
        Cost { bytes: bytes as u64, flops: flops as u64, ..Cost::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ((rows, columns), dtype) = (self.out.shape(), self.out.dtype());
        let fits = |matrix: &Option<Matrix>, rows| {
            matrix.as_ref().is_none_or(|it| (it.shape(), it.dtype()) == ((rows, columns), dtype))
        };
        let is_valid = self.factor_shape(0).0 == rows
            && self.factor_shape(1) == (self.depth(), columns)
            && rows * columns * self.depth() > 0
            && self.factors.iter().all(|factor| factor.dtype() == DType::BF16)
            && matches!(dtype, DType::BF16 | DType::F32)
            && fits(&self.addend, rows)
            && fits(&self.bias, 1);
        if !is_valid {
            bail!("the operands of the product `{}` do not fit each other", self.name);
        }
        Ok(())
    }

    fn factor_shape(&self, which: usize) -> (usize, usize) {
        let (rows, columns) = self.factors[which].shape();
        if self.transposed[which] { (columns, rows) } else { (rows, columns) }
    }
}
