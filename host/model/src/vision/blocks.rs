//! What both towers are made of: patch embedding, and bidirectional transformer blocks.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};
use roundpen_chat::{Frame, Processor};

use crate::kernels::{FrozenWeight, Kernels};
use crate::placement::Placement;
use crate::rope::Rotation;
use crate::tensor_files::TensorFiles;

/// The MLP processes this many patches at a time, to bound its activations.
const MLP_ROWS: usize = 2048;

/// A column and a row.
pub(super) type GridPoint = (usize, usize);

pub(super) struct Dense {
    weight: Box<dyn FrozenWeight>,
    bias: Tensor,
}

impl Dense {
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.weight.forward_with_bias(x, &self.bias)
    }
}

/// A layer norm if it has a bias, else an RMS norm.
pub(super) struct VisionNorm {
    weight: Tensor,
    bias: Option<Tensor>,
    eps: f32,
}

impl VisionNorm {
    pub fn forward(&self, kernels: &dyn Kernels, x: &Tensor) -> Result<Tensor> {
        match &self.bias {
            Some(bias) => kernels.ops().layer_norm(x, &self.weight, bias, self.eps),
            None => kernels.ops().rms_norm(x, &self.weight, self.eps),
        }
    }
}

pub(super) struct VisionBlock {
    pub heads: usize,
    pub attention_norm: VisionNorm,
    /// For the queries, keys and values.
    pub inputs: [Dense; 3],
    pub output: Dense,
    pub mlp_norm: VisionNorm,
    /// With it the activation is SwiGLU, and without it GELU.
    pub gate: Option<Dense>,
    pub up: Dense,
    pub down: Dense,
}

impl VisionBlock {
    pub fn forward(
        &self,
        kernels: &dyn Kernels,
        x: &Tensor,
        windows: &[Range<usize>],
        rotation: Option<&Rotation>,
    ) -> Result<Tensor> {
        let x = (x + self.attend(kernels, x, windows, rotation)?)?;
        let (rows, mut parts) = (x.dim(0)?, Vec::new());
        for start in (0..rows).step_by(MLP_ROWS) {
            let own = x.narrow(0, start, MLP_ROWS.min(rows - start))?;
            let normed = self.mlp_norm.forward(kernels, &own)?;
            let up = self.up.forward(&normed)?;
            let active = match &self.gate {
                Some(gate) => kernels.ops().swiglu(&gate.forward(&normed)?, &up)?,
                None => kernels.ops().gelu_tanh(up)?,
            };
            parts.push((own + self.down.forward(&active)?)?);
        }
        Tensor::cat(&parts, 0)
    }

    fn attend(
        &self,
        kernels: &dyn Kernels,
        x: &Tensor,
        windows: &[Range<usize>],
        rotation: Option<&Rotation>,
    ) -> Result<Tensor> {
        let normed = self.attention_norm.forward(kernels, x)?;
        let rotated = |dense: &Dense| match rotation {
            Some(rotation) => kernels.ops().rotate(&dense.forward(&normed)?, rotation),
            None => dense.forward(&normed),
        };
        let [queries, keys, values] = &self.inputs;
        let inputs = [&rotated(queries)?, &rotated(keys)?, &values.forward(&normed)?];
        self.output.forward(&kernels.window_attention(windows, self.heads, inputs)?)
    }
}

/// The patches of each token in turn, so that merging them is a change of shape.
pub(super) fn patches_of(tokens: impl Iterator<Item = GridPoint>, merge: usize) -> Vec<GridPoint> {
    let within = move |(column, row): GridPoint| {
        (0..merge * merge).map(move |at| (column * merge + at % merge, row * merge + at / merge))
    };
    tokens.flat_map(within).collect()
}

/// `[patches, channels × copies × side × side]`, as a convolution's weight is laid out.
pub(super) fn pixels(
    processor: &Processor,
    frame: &Frame,
    patches: &[GridPoint],
    copies: usize,
    placement: &Placement,
) -> Result<Tensor> {
    let (side, stride) = (processor.patch, frame.width() as usize);
    let all = frame.as_chunks::<3>().0;
    let mut values = Vec::with_capacity(patches.len() * 3 * copies * side * side);
    for &(column, row) in patches {
        for (channel, levels) in processor.levels.iter().enumerate() {
            for line in 0..copies * side {
                let line = &all[(row * side + line % side) * stride + column * side..][..side];
                values.extend(line.iter().map(|pixel| levels[usize::from(pixel[channel])]));
            }
        }
    }
    let shape = (patches.len(), 3 * copies * side * side);
    placement.place(&Tensor::from_vec(values, shape, &Device::Cpu)?, placement.dtype)
}

/// Reads a tower's weights, and moves them to the device.
pub(super) struct TowerLoader<'a> {
    pub weights: &'a TensorFiles,
    pub kernels: &'a dyn Kernels,
    pub placement: &'a Placement,
}

impl TowerLoader<'_> {
    /// A linear layer without a bias, or a convolution whose stride equals its kernel size.
    pub fn weight(&self, name: &str, shape: &[usize]) -> anyhow::Result<Box<dyn FrozenWeight>> {
        let weight = self.weights.get(&format!("{name}.weight"), shape)?;
        Ok(self.kernels.ops().freeze(&weight.flatten_from(1)?)?)
    }

    pub fn dense(&self, name: &str, shape: &[usize]) -> anyhow::Result<Dense> {
        let bias = self.weights.get(&format!("{name}.bias"), &shape[..1])?;
        let bias = self.placement.place(&bias, self.placement.dtype)?;
        Ok(Dense { weight: self.weight(name, shape)?, bias })
    }

    pub fn split_qkv(&self, name: &str, width: usize) -> anyhow::Result<[Dense; 3]> {
        let weights = self.weights.get(&format!("{name}.weight"), &[3 * width, width])?;
        let biases = self.weights.get(&format!("{name}.bias"), &[3 * width])?;
        let third = |index: usize| -> Result<Dense> {
            let own = |all: &Tensor| all.narrow(0, index * width, width)?.force_contiguous();
            let bias = self.placement.place(&own(&biases)?, self.placement.dtype)?;
            Ok(Dense { weight: self.kernels.ops().freeze(&own(&weights)?)?, bias })
        };
        Ok([third(0)?, third(1)?, third(2)?])
    }

    pub fn rms_norm(&self, name: &str, width: usize, eps: f32) -> anyhow::Result<VisionNorm> {
        Ok(VisionNorm { weight: self.vector(&format!("{name}.weight"), width)?, bias: None, eps })
    }

    pub fn layer_norm(&self, name: &str, width: usize, eps: f32) -> anyhow::Result<VisionNorm> {
        let bias = Some(self.vector(&format!("{name}.bias"), width)?);
        Ok(VisionNorm { bias, ..self.rms_norm(name, width, eps)? })
    }

    fn vector(&self, name: &str, width: usize) -> anyhow::Result<Tensor> {
        Ok(self.placement.place(&self.weights.get(name, &[width])?, DType::F32)?)
    }
}
