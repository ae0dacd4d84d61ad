//! The policy in process, on candle: one decoder for the Llama and Qwen families, vision towers,
//! LoRA, sampling, and a backward pass written layer by layer.

mod architecture;
mod body;
mod cache;
mod config;
mod decoder;
mod draw;
mod dropout;
mod export;
mod files;
mod footprint;
mod gradient;
mod grammar;
mod inputs;
mod kernels;
mod layer;
mod local;
mod parameters;
mod peft;
mod projection;
mod reply;
mod rope;
mod sampler;
mod scheduler;
mod shortlist;
mod targets;
#[cfg(test)]
mod tests;
mod tree;
mod vision;
mod weights;

pub use config::{LoraConfig, ModelConfig, Precision, Quantization};
pub use decoder::Decoder;
pub use files::ModelFiles;
pub use footprint::{Footprint, Workload};
pub use gradient::{Budget, Reading, TokenLoss, Work};
pub use local::LocalSampler;
pub use parameters::Parameters;
pub use projection::Projection;
pub use reply::NOT_FINITE;
