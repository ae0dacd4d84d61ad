//! A policy from anything that samples token ids.

use std::sync::Arc;

use roundpen_core::{
    Completion, Constraint, Finish, Message, Policy, PolicyError, Request, SampleRequest, Sampled,
    TokenSampler, Tokens,
};

use crate::{Chat, ToolsNotShown};

/// Turns messages into ids for its sampler, and the sampled ids into a reply.
pub struct TokenPolicy {
    /// The model's tokenizer and template.
    pub chat: Arc<Chat>,
    /// The maximum sequence length.
    pub context: usize,
    /// Samples the replies.
    pub sampler: Arc<dyn TokenSampler>,
}

#[async_trait::async_trait]
impl Policy for TokenPolicy {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let refused = |error: anyhow::Error| match error.is::<ToolsNotShown>() {
            true => PolicyError::Failed(error.to_string()),
            false => PolicyError::Refused(format!("{error:#}")),
        };
        let prompt = self.chat.prompt(&request).map_err(refused)?;
        let sampling = request.sampling.for_turn(request.turn);
        let limit = self.context.min(sampling.max_total_tokens.map_or(usize::MAX, usize::from));
        let budget = sampling.max_new_tokens.get().min(limit.saturating_sub(prompt.ids.len()));
        if budget == 0 {
            return Err(PolicyError::ContextFull { tokens: prompt.ids.len(), limit });
        }
        let constraint = sampling.grammar.map(|grammar| {
            Ok(Constraint { grammar, after_thinking: self.chat.will_think(&request, &prompt.ids)? })
        });
        let constraint = constraint.transpose().map_err(refused)?;
        let starts_thinking = self.chat.opens_thinking(&request, &prompt.ids).map_err(refused)?;
        let (appended, new_images) = (prompt.ids[prompt.carried..].to_vec(), prompt.new_images());
        let first = request.history.first().and_then(|it| it.completion.tokens.as_ref());
        let affinity = first.map_or(request.seed, |tokens| tokens.affinity);
        let sample_request = SampleRequest {
            prompt: prompt.ids,
            images: prompt.images,
            budget,
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            top_k: sampling.top_k,
            stop: sampling.stop,
            constraint: constraint.clone(),
            seed: request.seed,
            affinity,
        };
        let Sampled { tokens: sampled, logprobs, entropy } =
            self.sampler.sample(sample_request).await?;

        let decode = if constraint.is_some() { Chat::decode_exactly } else { Chat::decode };
        let text = decode(&self.chat, &sampled)
            .map_err(|error| PolicyError::Failed(format!("{error:#}")))?;
        // The episode loop truncates the text at a stop string, and corrects the finish reason.
        let ended = sampled.last().is_some_and(|token| self.chat.end_tokens().contains(token));
        Ok(Completion {
            message: Message::new("assistant", text),
            finish: if ended { Finish::Stop } else { Finish::Length },
            starts_thinking,
            token_count: sampled.len(),
            prompt_tokens: prompt.carried + appended.len(),
            tokens: Some(Tokens {
                new_sequence: prompt.carried == 0,
                prompt: appended,
                images: new_images,
                sampled,
                logprobs,
                entropy,
                constraint,
                affinity,
            }),
        })
    }
}
