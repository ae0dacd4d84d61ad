//! The policy: whatever writes the replies of an episode.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::{Exchange, Message, Turn};

/// Writes replies. It keeps nothing between calls, so an episode can be played again at any turn.
#[async_trait::async_trait]
pub trait Policy: Send + Sync {
    /// The next reply of an episode.
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError>;
}

/// One turn of an episode, with all that came before.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The earlier turns and their replies.
    pub history: &'a [Exchange],
    /// The turn to reply to.
    pub turn: &'a Turn,
    /// The run's settings, which a turn may override.
    pub sampling: Sampling,
    /// All the randomness of this reply.
    pub seed: u64,
}

/// How replies are drawn.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// The token budget of one reply.
    pub max_new_tokens: NonZeroUsize,
    /// Divides the logits. 0 takes the likeliest token.
    pub temperature: f64,
    /// Draw from the likeliest tokens that hold this much probability.
    pub top_p: f64,
    /// Draw from this many of the likeliest tokens. 0 means all.
    pub top_k: usize,
    /// The template's `enable_thinking`. Unset leaves the template's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<bool>,
    /// Go on with the sampled tokens even where the template would rewrite earlier turns.
    pub keep_history: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            max_new_tokens: const { NonZeroUsize::new(512).unwrap() },
            temperature: 1.0,
            top_p: 1.0,
            top_k: 0,
            thinking: None,
            keep_history: false,
        }
    }
}

impl Sampling {
    /// These settings with a turn's overrides.
    pub fn for_turn(self, turn: &Turn) -> Self {
        Self {
            max_new_tokens: turn.sampling.max_new_tokens.unwrap_or(self.max_new_tokens),
            thinking: turn.sampling.thinking.or(self.thinking),
            ..self
        }
    }
}

/// A reply.
#[derive(Clone, Debug)]
pub struct Completion {
    /// What the policy wrote.
    pub message: Message,
    /// Why it ended.
    pub finish: Finish,
    /// How many tokens were sampled.
    pub token_count: usize,
    /// Absent where the policy is no model in this process.
    pub tokens: Option<Tokens>,
}

impl Completion {
    /// A reply that no model has sampled.
    pub fn written(text: &str) -> Self {
        Self {
            message: Message::new("assistant", text),
            finish: Finish::Stop,
            token_count: 0,
            tokens: None,
        }
    }
}

/// The token ids that one turn adds to an episode.
#[derive(Clone, Debug)]
pub struct Tokens {
    /// The turn begins a sequence instead of extending the last one.
    pub new_sequence: bool,
    /// What was appended before sampling.
    pub prompt: Vec<u32>,
    /// What the policy drew, with the end-of-turn token.
    pub sampled: Vec<u32>,
    /// One for each sampled token.
    pub logprobs: Vec<f32>,
    /// The sum over the sampled positions, in nats.
    pub entropy: f64,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Finish {
    /// The policy ended it.
    Stop,
    /// The token budget cut it off.
    Length,
}

impl Finish {
    /// The name in traces and in the plugin contract.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Length => "length",
        }
    }
}

/// Why a policy gave no reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PolicyError {
    /// The conversation leaves no room for a reply.
    #[error("the prompt has {tokens} tokens, but the model's context holds {limit}")]
    ContextFull {
        /// The length of the prompt.
        tokens: usize,
        /// The length of the context.
        limit: usize,
    },
    /// The model cannot be shown these messages, and never could.
    #[error("{0}")]
    Refused(String),
    /// A person or a script has no more replies.
    #[error("no reply was given")]
    Stopped,
    /// Our own failure.
    #[error("{0}")]
    Failed(String),
}
