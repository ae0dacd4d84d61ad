//! Applies a grammar's mask to logits.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::Allowed;

/// Whole rows of logits, with minus infinity for the tokens that are not allowed.
pub(crate) fn masked(logits: Tensor, rows: &[&Allowed]) -> Result<Tensor> {
    if rows.iter().all(|&allowed| *allowed == Allowed::Any) {
        return Ok(logits);
    }
    let mut kept = vec![0u8; logits.elem_count()];
    kept.par_chunks_mut(logits.dim(1)?).zip(rows).for_each(|(row, allowed)| {
        (0..).zip(row).for_each(|(token, kept)| *kept = allowed.contains(token).into());
    });
    let (shape, device) = (logits.shape(), logits.device());
    let neg_inf = Tensor::new(f32::NEG_INFINITY, device)?.to_dtype(logits.dtype())?;
    Tensor::from_vec(kept, shape, device)?.where_cond(&logits, &neg_inf.broadcast_as(shape)?)
}
