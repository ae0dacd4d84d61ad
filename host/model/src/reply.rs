//! A reply that is being generated: what may come next, and when it ends.

use std::sync::{Arc, Once};

use anyhow::Result;
use rand::RngExt;
use roundpen_chat::Chat;
use roundpen_core::{PolicyError, Sampling, seed};

use crate::grammar::{Allowed, Guide};
use crate::inputs::{Images, Symbol};
use crate::sample::{SampleRow, SampledToken};

pub(crate) struct ReplyRequest {
    pub prompt: Vec<Symbol>,
    pub images: Images,
    /// At least 1.
    pub budget: usize,
    pub sampling: Sampling,
    pub seed: u64,
}

pub(crate) struct Reply {
    chat: Arc<Chat>,
    sampling: Sampling,
    random: seed::Generator,
    guide: Option<Guide>,
    /// The prompt, and the reply so far.
    pub tokens: Vec<Symbol>,
    pub images: Images,
    pub sampled: Vec<u32>,
    /// The maximum length of `tokens`.
    pub longest: usize,
    /// One for each token of the reply.
    pub logprobs: Vec<f32>,
    pub entropy: f64,
    /// The tokens allowed next, or `None` once the reply has ended.
    pub choice: Option<Allowed>,
}

impl Reply {
    /// Appends any tokens that the grammar forces at the start, which may complete the reply.
    pub fn new(chat: Arc<Chat>, request: ReplyRequest, guide: Option<Guide>) -> Result<Self> {
        let mut reply = Self {
            chat,
            sampling: request.sampling,
            random: seed::generator(request.seed),
            guide,
            longest: request.prompt.len() + request.budget,
            tokens: request.prompt,
            images: request.images,
            sampled: Vec::new(),
            logprobs: Vec::new(),
            entropy: 0.0,
            choice: None,
        };
        reply.push_forced()?;
        Ok(reply)
    }

    /// The request for its next token, from a row of logits. It uses up a random number.
    pub fn next_request(&mut self, row: usize) -> SampleRow<'_> {
        let (uniform, allowed) = (self.random.random(), self.choice.as_ref());
        SampleRow {
            row,
            allowed: allowed.unwrap_or(&Allowed::Any),
            sampling: &self.sampling,
            uniform,
        }
    }

    pub fn is_constrained(&self) -> bool {
        self.guide.is_some() || !self.sampling.stop.is_empty()
    }

    /// Appends the sampled token, and any tokens that the grammar then forces.
    pub fn accept(&mut self, sampled: Option<SampledToken>) -> Result<(), PolicyError> {
        self.choice = None;
        let sampled = sampled.ok_or(PolicyError::NotFinite)?;
        self.entropy += f64::from(sampled.entropy);
        let followed = match self.push(sampled.token, sampled.logprob) {
            Ok(true) => self.push_forced(),
            other => other.map(drop),
        };
        // The reply caused this grammar error, so it is graded as it stands and gains no escape.
        if let Err(error) = followed {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("a reply was cut off, since {error:#}; simplify the grammar")
            });
        }
        Ok(())
    }

    fn push_forced(&mut self) -> Result<()> {
        loop {
            match self.guide.as_mut().map_or(Ok(Allowed::Any), Guide::allowed)? {
                Allowed::Forced(token) => {
                    if !self.push(token, 0.0)? {
                        return Ok(());
                    }
                }
                choice => {
                    self.choice = Some(choice);
                    return Ok(());
                }
            }
        }
    }

    /// Returns whether the reply continues.
    fn push(&mut self, token: u32, logprob: f32) -> Result<bool> {
        self.tokens.push(token.into());
        self.sampled.push(token);
        self.logprobs.push(logprob);
        let ended = self.tokens.len() == self.longest
            || self.chat.end_tokens().contains(&token)
            || self.chat.has_stopped(&self.sampled, &self.sampling);
        if let (Some(guide), false) = (&mut self.guide, ended) {
            guide.accept(token)?;
        }
        Ok(!ended)
    }
}
