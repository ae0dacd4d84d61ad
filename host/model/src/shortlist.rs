//! The output layer for only the few tokens that the grammars of some rows allow.

use candle_core::Result;

use crate::body::Body;
use crate::kernels::Frozen;

pub(crate) struct Shortlist {
    /// In rising order.
    pub tokens: Vec<u32>,
    pub head: Box<dyn Frozen>,
}

impl Shortlist {
    /// For the tokens of all `lists`, if there are any.
    pub fn new<'a>(body: &Body, lists: impl Iterator<Item = &'a [u32]>) -> Result<Option<Self>> {
        let mut tokens: Vec<u32> = lists.flatten().copied().collect();
        if tokens.is_empty() {
            return Ok(None);
        }
        tokens.sort_unstable();
        tokens.dedup();
        Ok(Some(Self { head: body.head.value.select(&tokens)?, tokens }))
    }

    /// Where each of `tokens` is among its logits.
    pub fn columns(&self, tokens: &[u32]) -> impl Iterator<Item = usize> {
        tokens.iter().map(|token| self.tokens.partition_point(|other| other < token))
    }
}
