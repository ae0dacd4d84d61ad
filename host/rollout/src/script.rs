//! A policy whose replies are known beforehand.

use roundpen_core::{Completion, Episode, Policy, PolicyError, Request};

/// Gives its replies in order, whatever the turns are.
pub(crate) struct Script {
    pub replies: Vec<Completion>,
    /// Why there is no further reply.
    pub afterwards: PolicyError,
}

impl Script {
    pub fn new(replies: Vec<Completion>) -> Self {
        Self { replies, afterwards: PolicyError::Stopped }
    }

    pub fn of(episode: &Episode) -> Self {
        Self::new(episode.exchanges.iter().map(|it| it.completion.clone()).collect())
    }
}

#[async_trait::async_trait]
impl Policy for Script {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        self.replies.get(request.history.len()).cloned().ok_or_else(|| self.afterwards.clone())
    }
}
