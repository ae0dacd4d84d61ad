//! Tracks one reply's state in its grammar. The sampler and the trainer step a guide through the
//! same tokens, and so get the same masks.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use roundpen_core::thinking::THINK_END;

use super::reason;
use super::vocabulary::Vocabulary;

/// With at most this many allowed tokens, only their logits are computed.
const FEW: usize = 256;

/// The tokens that may come next.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Allowed {
    Any,
    /// It has the log-probability 0, and needs no logits.
    Forced(u32),
    /// Sorted token ids.
    Few(Arc<[u32]>),
    /// A bit for each token.
    Many(Arc<[u32]>),
}

impl Allowed {
    fn of(mask: &SimpleVob) -> Result<Self> {
        Ok(match mask.num_set() {
            0 => bail!("the grammar allows nothing that the model's tokens can spell"),
            1 => Self::Forced(mask.to_list()[0]),
            2..=FEW => Self::Few(mask.to_list().into()),
            _ => Self::Many(mask.as_slice().into()),
        })
    }

    pub fn contains(&self, token: u32) -> bool {
        match self {
            Self::Any => true,
            Self::Forced(only) => token == *only,
            Self::Few(tokens) => tokens.binary_search(&token).is_ok(),
            Self::Many(bits) => bits[token as usize / 32] >> (token % 32) & 1 == 1,
        }
    }

    pub fn few(&self) -> Option<&[u32]> {
        if let Self::Few(tokens) = self { Some(tokens) } else { None }
    }
}

pub(crate) struct Guide {
    vocabulary: Arc<Vocabulary>,
    matcher: Matcher,
    /// The rest of a run of forced tokens.
    forced: VecDeque<u32>,
    /// While the model thinks: the trailing bytes that could be the start of the closing tag.
    thought: Option<Vec<u8>>,
}

impl Guide {
    pub(super) fn new(vocabulary: Arc<Vocabulary>, matcher: Matcher, thinking: bool) -> Self {
        Self { vocabulary, matcher, forced: VecDeque::new(), thought: thinking.then(Vec::new) }
    }

    /// Call once before each token.
    pub fn allowed(&mut self) -> Result<Allowed> {
        let allowed = match &self.thought {
            Some(tail) => Allowed::of(&self.thinking_mask(tail)),
            None => self.by_grammar(),
        };
        allowed.context("no token can come next")
    }

    /// Advances by an allowed token. Do not call it for the reply's last token.
    pub fn accept(&mut self, token: u32) -> Result<()> {
        let Some(tail) = &mut self.thought else {
            self.forced.pop_front();
            let taken = self.matcher.consume_token(token);
            return taken.map_err(reason).context("the grammar cannot follow its last token");
        };
        tail.extend(self.vocabulary.trie.token(token));
        if Some(token) == self.vocabulary.think_end || tail.ends_with(THINK_END.as_bytes()) {
            self.thought = None;
        } else {
            tail.drain(..tail.len().saturating_sub(THINK_END.len() - 1));
        }
        Ok(())
    }

    fn by_grammar(&mut self) -> Result<Allowed> {
        let text = &self.vocabulary.text;
        if self.forced.is_empty() && !self.matcher.is_stopped() {
            self.forced = self.matcher.compute_ff_tokens().into();
        }
        if let Some(&token) = self.forced.front().filter(|&&token| text.is_allowed(token)) {
            return Ok(Allowed::Forced(token));
        }
        let mut mask = text.clone();
        mask.and(&self.matcher.compute_mask_or_eos().map_err(reason)?);
        if self.matcher.is_accepting().map_err(reason)? {
            self.vocabulary.trie.eos_tokens().iter().for_each(|&end| mask.allow_token(end));
        }
        Allowed::of(&mask)
    }

    /// Allows any text, except tokens that run past the closing tag and so bypass the grammar.
    fn thinking_mask(&self, tail: &[u8]) -> SimpleVob {
        let Vocabulary { trie, text, think_end, overshooting, .. } = &*self.vocabulary;
        let (mut mask, mut joined) = (text.clone(), tail.to_vec());
        think_end.iter().for_each(|&token| mask.allow_token(token));
        for &token in overshooting {
            joined.truncate(tail.len());
            joined.extend(trie.token(token));
            joined.pop();
            if joined.windows(THINK_END.len()).any(|bytes| bytes == THINK_END.as_bytes()) {
                mask.disallow_token(token);
            }
        }
        mask
    }
}
