//! Dropout on the adapter's inputs, in training only.
//!
//! Each row picks a mask from a pool by hashing its token, its position and the linear layer. So
//! the device needs no RNG, and neither batching nor recomputation changes the masks.

use std::collections::{BTreeSet, HashMap};

use candle_core::{Result, Tensor};
use rand::RngExt;
use roundpen_core::seed;

use crate::inputs::Inputs;
use crate::kernels::{DropoutMask, Lora};
use crate::{Decoder, LoraConfig};

const POOL: usize = 509;

/// For each input width, a `[POOL, width]` tensor of inverted-dropout masks.
pub(crate) struct DropoutMasks(HashMap<usize, Tensor>);

impl DropoutMasks {
    pub fn new(decoder: &Decoder, config: &LoraConfig, seed: u64) -> Result<Self> {
        let linears = decoder.architecture.linears().filter(|(.., it)| config.adapts(it));
        let widths = linears.map(|(.., linear)| linear.inputs);
        let (mut random, kept) = (seed::generator(seed), (1.0 - config.dropout).recip() as f32);
        let pool = |width: usize| {
            let mask = |_| if random.random_bool(config.dropout) { 0.0 } else { kept };
            let masks = Tensor::from_iter((0..POOL * width).map(mask), &decoder.placement.device)?;
            Ok((width, masks.reshape((POOL, width))?.to_dtype(decoder.placement.dtype)?))
        };
        widths.collect::<BTreeSet<_>>().into_iter().map(pool).collect::<Result<_>>().map(Self)
    }

    pub fn for_rows<'a>(&'a self, inputs: &'a Inputs) -> Dropout<'a> {
        Dropout { masks: self, inputs }
    }
}

pub(crate) struct Dropout<'a> {
    masks: &'a DropoutMasks,
    inputs: &'a Inputs,
}

impl<'a> Dropout<'a> {
    pub fn mask_for(&self, lora: &Lora<'_>) -> Result<DropoutMask<'a>> {
        let pick = |(&token, position): (&u32, &[usize; 3])| {
            let key = [token as usize].into_iter().chain(lora.id).chain(*position);
            let mix = |hash: u64, part: usize| {
                (hash ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
            };
            (key.fold(1, mix) % POOL as u64) as u32
        };
        let picks = self.inputs.tokens.iter().zip(&self.inputs.positions).map(pick);
        let pool = &self.masks.0[&lora.a.dim(0)?];
        Ok(DropoutMask { pool, picks: Tensor::from_iter(picks, pool.device())? })
    }
}
