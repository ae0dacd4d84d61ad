//! The policy in process, on candle: one decoder for the Llama and Qwen families, vision towers,
//! LoRA, sampling, and a backward pass written layer by layer.

mod adapter;
mod architecture;
mod cache;
mod config;
mod decoder;
mod draw;
mod files;
mod gradient;
mod grammar;
mod inputs;
mod kernels;
mod layer;
mod peft;
mod policy;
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

pub use adapter::{Adapter, Projection};
pub use config::{LoraConfig, ModelConfig};
pub use decoder::Decoder;
pub use files::ModelFiles;
pub use gradient::{Budget, TokenLoss};
pub use policy::LocalPolicy;
