//! The model as a policy. Episodes ask for replies one by one, and a thread samples them together.

use std::sync::{Arc, mpsc};

use roundpen_chat::Chat;
use roundpen_core::{
    Completion, Constraint, Finish, Message, Policy, PolicyError, Request, ShownImage, Tokens,
};
use tokio::sync::{Semaphore, oneshot};

use crate::inputs::{Images, symbols};
use crate::reply::{Order, Reply};
use crate::scheduler::{self, Command, Job};
use crate::{Adapter, Decoder, ModelFiles};

/// Samples from a model in this process.
pub struct LocalPolicy {
    chat: Arc<Chat>,
    decoder: Arc<Decoder>,
    adapted: bool,
    commands: mpsc::Sender<Command>,
}

impl LocalPolicy {
    /// Starts the sampling thread, which ends when the policy and its `base` are dropped.
    pub fn new(files: &ModelFiles, decoder: Arc<Decoder>, adapter: Option<Adapter>) -> Self {
        Self {
            chat: files.chat.clone(),
            decoder: decoder.clone(),
            adapted: true,
            commands: scheduler::start(decoder, adapter, files.config.kv_cache.0),
        }
    }

    /// The same model with the adapter off. Its replies share passes and the cache with this one's.
    pub fn base(&self) -> Arc<dyn Policy> {
        Arc::new(Self {
            chat: self.chat.clone(),
            decoder: self.decoder.clone(),
            adapted: false,
            commands: self.commands.clone(),
        })
    }

    /// Replies that are asked for from now on are sampled with this adapter.
    pub fn set_adapter(&self, adapter: Adapter) {
        // If the thread has stopped, the next reply says so.
        self.commands.send(Command::SetAdapter(adapter)).ok();
    }

    /// Waits for the replies under way, and frees most of the cache, to make room for an update.
    pub fn free_memory(&self) {
        let (done, is_done) = mpsc::channel();
        self.commands.send(Command::FreeMemory(done)).ok();
        is_done.recv().ok();
    }

    async fn look_at(&self, shown: Vec<ShownImage>) -> Result<Images, PolicyError> {
        /// Those who wait for the tower must not take all of the runtime's threads.
        static WAITING: Semaphore = Semaphore::const_new(64);

        if shown.is_empty() {
            return Ok(Images::default());
        }
        let (decoder, _permit) = (self.decoder.clone(), WAITING.acquire().await);
        let seen = tokio::task::spawn_blocking(move || decoder.look_at(&shown)).await;
        seen.map_err(|error| PolicyError::Failed(format!("the vision tower: {error}")))?
    }

    async fn sample(
        &self,
        order: Order,
        constraint: Option<Constraint>,
    ) -> Result<Reply, PolicyError> {
        let gone = || PolicyError::Failed("the sampler has stopped".into());
        let (chat, grammars) = (self.chat.clone(), self.decoder.grammars.clone());
        let reply = match constraint {
            None => Reply::new(chat, order, None),
            // Compiling may take long, and must hold up neither the batch nor other episodes.
            Some(constraint) => {
                let begin = move || Reply::new(chat, order, Some(grammars.guide(&constraint)?));
                tokio::task::spawn_blocking(begin).await.map_err(|_| gone())?
            }
        };
        let reply = reply.map_err(refused)?;
        if reply.choice.is_none() {
            return Ok(reply);
        }
        let (answer, answered) = oneshot::channel();
        let job = Job { reply, adapted: self.adapted, answer };
        self.commands.send(Command::Sample(Box::new(job))).map_err(|_| gone())?;
        answered.await.map_err(|_| gone())?
    }
}

#[async_trait::async_trait]
impl Policy for LocalPolicy {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let prompt = self.chat.prompt(&request).map_err(refused)?;
        let sampling = request.sampling.for_turn(request.turn);
        let context = self.decoder.architecture.context;
        let limit = sampling.max_total_tokens.map_or(context, |most| context.min(most.get()));
        let budget = sampling.max_new_tokens.get().min(limit.saturating_sub(prompt.ids.len()));
        if budget == 0 {
            return Err(PolicyError::ContextFull { tokens: prompt.ids.len(), limit });
        }
        let constraint = sampling.grammar.clone().map(|grammar| {
            Ok(Constraint { grammar, after_thinking: self.chat.will_think(&request, &prompt.ids)? })
        });
        let constraint = constraint.transpose().map_err(refused)?;
        let (appended, new_images) = (prompt.ids[prompt.carried..].to_vec(), prompt.new_images());
        let order = Order {
            prompt: symbols(&prompt.ids, &prompt.images),
            images: self.look_at(prompt.images).await?,
            budget,
            sampling,
            seed: request.seed,
        };
        let reply = self.sample(order, constraint.clone()).await?;

        let sampled = reply.sampled;
        let decode = if constraint.is_some() { Chat::decode_exactly } else { Chat::decode };
        let text = decode(&self.chat, &sampled)
            .map_err(|error| PolicyError::Failed(format!("{error:#}")))?;
        // Whoever plays the episode cuts the text at a stop string, and mends the finish.
        let ended = sampled.last().is_some_and(|token| self.chat.end_tokens().contains(token));
        Ok(Completion {
            message: Message::new("assistant", text),
            finish: if ended { Finish::Stop } else { Finish::Length },
            token_count: sampled.len(),
            prompt_tokens: prompt.carried + appended.len(),
            tokens: Some(Tokens {
                new_sequence: prompt.carried == 0,
                prompt: appended,
                images: new_images,
                sampled,
                logprobs: reply.logprobs,
                entropy: reply.entropy,
                constraint,
            }),
        })
    }
}

pub(crate) fn refused(error: anyhow::Error) -> PolicyError {
    PolicyError::Refused(format!("{error:#}"))
}
