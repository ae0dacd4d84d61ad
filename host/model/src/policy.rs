//! The model as a policy. Episodes ask for replies one by one, and a thread samples them in batches.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use roundpen_chat::Chat;
use roundpen_core::{Completion, Finish, Message, Policy, PolicyError, Request, Tokens};
use tokio::sync::oneshot;

use crate::sampler::{Order, Sampled, Sampler};
use crate::tree::pack;
use crate::{Adapter, Decoder, ModelFiles};

/// A batch starts once no order has come for this long. On the CPU this cannot change a result.
const QUIET: Duration = Duration::from_millis(4);

type Job = (Order, oneshot::Sender<Result<Sampled, String>>);
type SharedAdapter = Arc<Mutex<Option<Adapter>>>;

/// Samples from a model in this process.
pub struct LocalPolicy {
    chat: Arc<Chat>,
    context: usize,
    adapter: SharedAdapter,
    jobs: mpsc::Sender<Job>,
}

impl LocalPolicy {
    /// Starts the sampling thread, which ends when the policy is dropped.
    pub fn new(files: &ModelFiles, decoder: Arc<Decoder>, adapter: Option<Adapter>) -> Self {
        let (jobs, queue) = mpsc::channel();
        let policy = Self {
            chat: files.chat.clone(),
            context: decoder.architecture.context,
            adapter: Arc::new(Mutex::new(adapter)),
            jobs,
        };
        let slots = files.config.kv_cache.0 / Sampler::bytes_per_slot(&decoder);
        let (chat, adapter) = (policy.chat.clone(), policy.adapter.clone());
        std::thread::spawn(move || serve(&queue, &decoder, &adapter, &chat, slots));
        policy
    }

    /// Later batches are sampled with this adapter.
    pub fn set_adapter(&self, adapter: Adapter) {
        *self.adapter.lock().unwrap_or_else(PoisonError::into_inner) = Some(adapter);
    }
}

#[async_trait::async_trait]
impl Policy for LocalPolicy {
    async fn reply(&self, request: Request<'_>) -> Result<Completion, PolicyError> {
        let prompt = self
            .chat
            .prompt(&request)
            .map_err(|error| PolicyError::Refused(format!("{error:#}")))?;
        let sampling = request.sampling.for_turn(request.turn);
        let limit =
            sampling.max_total_tokens.map_or(self.context, |most| self.context.min(most.get()));
        let budget = sampling.max_new_tokens.get().min(limit.saturating_sub(prompt.ids.len()));
        if budget == 0 {
            return Err(PolicyError::ContextFull { tokens: prompt.ids.len(), limit });
        }
        let appended = prompt.ids[prompt.carried..].to_vec();
        let (answer, answered) = oneshot::channel();
        let gone = || PolicyError::Failed("the sampler has stopped".into());
        self.jobs
            .send((Order { prompt: prompt.ids, budget, sampling, seed: request.seed }, answer))
            .map_err(|_| gone())?;
        let Sampled { tokens, logprobs, entropy } =
            answered.await.map_err(|_| gone())?.map_err(PolicyError::Failed)?;

        let text =
            self.chat.decode(&tokens).map_err(|error| PolicyError::Failed(format!("{error:#}")))?;
        // Whoever plays the episode cuts the text at a stop string, and mends the finish.
        let ended = tokens.last().is_some_and(|token| self.chat.end_tokens().contains(token));
        Ok(Completion {
            message: Message::new("assistant", text),
            finish: if ended { Finish::Stop } else { Finish::Length },
            token_count: tokens.len(),
            prompt_tokens: prompt.carried + appended.len(),
            tokens: Some(Tokens {
                new_sequence: prompt.carried == 0,
                prompt: appended,
                sampled: tokens,
                logprobs,
                entropy,
            }),
        })
    }
}

fn serve(
    queue: &mpsc::Receiver<Job>,
    decoder: &Decoder,
    adapter: &SharedAdapter,
    chat: &Chat,
    slots: usize,
) {
    while let Ok(first) = queue.recv() {
        let waiting = std::iter::once(first)
            .chain(std::iter::from_fn(|| queue.recv_timeout(QUIET).ok()))
            .collect();
        let adapter = adapter.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let sampler = Sampler { decoder, adapter: adapter.as_ref(), chat };
        for batch in
            pack(waiting, slots, |(order, _): &Job| &order.prompt, |(order, _)| order.budget)
        {
            let (orders, mut answers): (Vec<_>, Vec<_>) =
                batch.into_iter().map(|(order, answer)| (order, Some(answer))).unzip();
            // Sending fails only if the episode was given up.
            let deliver = |index: usize, sampled| {
                drop(answers[index].take().map(|answer| answer.send(Ok(sampled))))
            };
            if let Err(error) = decoder.on_cores(|| sampler.run(&orders, deliver)) {
                answers
                    .into_iter()
                    .flatten()
                    .for_each(|answer| drop(answer.send(Err(format!("{error:#}")))));
            }
        }
    }
}
