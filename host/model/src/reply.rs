//! A reply that is being written: what may come next, and when it ends.

use std::sync::{Arc, Once};

use anyhow::Result;
use rand::RngExt;
use roundpen_chat::Chat;
use roundpen_core::{PolicyError, Sampling, seed};

use crate::draw::{Ask, Drawn};
use crate::grammar::{Allowed, Guide};
use crate::inputs::{Images, Symbol};

/// Why a reply failed, if the weights have diverged.
pub const NOT_FINITE: &str =
    "the model's logits are not finite; check its weights, or lower `train.learning_rate`";

/// A reply to be sampled.
pub(crate) struct Order {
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
    /// How long `tokens` may get.
    pub longest: usize,
    /// One for each token of the reply.
    pub logprobs: Vec<f32>,
    pub entropy: f64,
    /// What the model has to choose from next, until the reply has ended.
    pub choice: Option<Allowed>,
}

impl Reply {
    /// It begins with the tokens that its grammar forces, and may have ended with those.
    pub fn new(chat: Arc<Chat>, order: Order, guide: Option<Guide>) -> Result<Self> {
        let mut reply = Self {
            chat,
            sampling: order.sampling,
            random: seed::generator(order.seed),
            guide,
            longest: order.prompt.len() + order.budget,
            tokens: order.prompt,
            images: order.images,
            sampled: Vec::new(),
            logprobs: Vec::new(),
            entropy: 0.0,
            choice: None,
        };
        reply.go_to_choice()?;
        Ok(reply)
    }

    /// Decides its next draw.
    pub fn roll(&mut self) -> f64 {
        self.random.random()
    }

    /// Where the choice is among few tokens, the row of logits is only theirs.
    pub fn ask(&self, row: usize, uniform: f64) -> Ask<'_> {
        let among_all = self.choice.as_ref().filter(|choice| choice.few().is_none());
        Ask { row, allowed: among_all.unwrap_or(&Allowed::Any), sampling: &self.sampling, uniform }
    }

    /// Adds the token that was drawn for it, and those that this forces.
    pub fn take(&mut self, drawn: Option<Drawn>) -> Result<(), PolicyError> {
        let choice = self.choice.take().unwrap_or(Allowed::Any);
        let drawn = drawn.ok_or_else(|| PolicyError::Failed(NOT_FINITE.into()))?;
        self.entropy += f64::from(drawn.entropy);
        let token = choice.few().map_or(drawn.token, |tokens| tokens[drawn.token as usize]);
        let followed = match self.push(token, drawn.logprob) {
            Ok(true) => self.go_to_choice(),
            other => other.map(drop),
        };
        // The reply has led the grammar there, so it is graded as it stands, and cannot escape that.
        if let Err(error) = followed {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("a reply was cut off, since {error:#}; simplify the grammar")
            });
        }
        Ok(())
    }

    fn go_to_choice(&mut self) -> Result<()> {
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

    /// Tells whether the reply goes on.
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
