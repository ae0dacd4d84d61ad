//! Sampling by token ids: what this process, another rank and a server all can do.

use serde::{Deserialize, Serialize};

use crate::{Constraint, PolicyError, PromptImage};

/// Continues a prompt of token ids.
#[async_trait::async_trait]
pub trait TokenSampler: Send + Sync {
    /// One reply.
    async fn sample(&self, request: SampleRequest) -> Result<Sampled, PolicyError>;
}

/// A reply to be sampled.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SampleRequest {
    /// The whole sequence so far.
    pub prompt: Vec<u32>,
    /// The images among those tokens.
    pub images: Vec<PromptImage>,
    /// The most tokens of the reply; at least 1.
    pub budget: usize,
    /// Divides the logits. 0 takes the likeliest token.
    pub temperature: f64,
    /// Sample from the likeliest tokens that hold this much probability.
    pub top_p: f64,
    /// Sample from this many of the likeliest tokens. 0 means all.
    pub top_k: usize,
    /// The reply ends with the token that completes one of these.
    pub stop: Vec<String>,
    /// What the reply is held to.
    pub constraint: Option<Constraint>,
    /// All the randomness of the reply.
    pub seed: u64,
    /// The same for all turns of an episode, so that they can go where its prefix is cached.
    pub affinity: u64,
}

/// The tokens of a reply.
#[derive(Debug, Deserialize, Serialize)]
pub struct Sampled {
    /// With the token that ended it, if any did.
    pub tokens: Vec<u32>,
    /// One for each token.
    pub logprobs: Vec<f32>,
    /// The sum over its positions, in nats.
    pub entropy: f64,
}
