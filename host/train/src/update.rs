//! The update: groups become a batch, the loss gives its gradient, and AdamW applies that.

mod batch;
mod loss;
mod optimizer;
mod stats;

pub(crate) use batch::Batch;
pub(crate) use loss::Loss;
pub(crate) use optimizer::{AdamW, learning_rate};
pub(crate) use stats::{LossStats, update_metrics};
