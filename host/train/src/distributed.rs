//! Data parallelism. Rank 0 alone has the plugins, the optimizer and the run folder. The other
//! ranks are workers: they hold the model, sample for it, and compute their shard of each gradient.

mod coordinator;
mod message;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, bail, ensure};
use roundpen_core::{PolicyError, Ranks, SampleRequest, Sampled, TokenSampler};
use roundpen_model::{FlatTensors, LocalSampler, Parameters};
use tokio::sync::oneshot;

use crate::RunFile;
use crate::update::{Batch, LossStats};
use coordinator::{Command, Failure};
use message::{Message, Request, Response};
pub use worker::run_worker;

/// Rank 0's handle on the workers. By default there are none. Clones share them.
#[derive(Clone, Default)]
pub struct Workers {
    count: usize,
    commands: Option<mpsc::Sender<Command>>,
    failure: Failure,
}

/// With the rank that was pending.
pub(crate) struct PendingResponse(usize, oneshot::Receiver<Response>);

impl Workers {
    /// Called on rank 0.
    pub fn start(ranks: Box<dyn Ranks>) -> Self {
        let (count, failure) = (ranks.world_size() - 1, Failure::default());
        Self { count, commands: Some(coordinator::start(ranks, failure.clone())), failure }
    }

    /// Ends the workers, and returns whether all were still alive.
    pub fn shut_down(self) -> bool {
        self.collective(Message::End, Vec::new()).blocking_recv().is_ok()
    }

    pub(crate) fn world_size(&self) -> usize {
        self.count + 1
    }

    /// Fails if a rank was lost.
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |why| Err(anyhow!("{why}")))
    }

    /// Has the workers open their devices, and fails unless each rank has a GPU of its own, or none
    /// has one. `own` is rank 0's.
    pub(crate) async fn check_devices(&self, file: &RunFile, own: Option<String>) -> Result<()> {
        let find = |rank| self.request(rank, Request::Find(Box::new(file.model.clone())));
        let responses = self.responses((1..=self.count).map(find).collect()).await?;
        let theirs = responses
            .into_iter()
            .map(|it| if let Response::Found(card) = it { card } else { None });
        one_card_each(&Vec::from_iter([own].into_iter().chain(theirs)))
    }

    /// Has the workers load the model, while the caller does.
    pub(crate) fn start_loading(&self, file: &RunFile) -> Vec<PendingResponse> {
        let load = |rank| self.request(rank, Request::Load(file.lora.clone().unwrap_or_default()));
        (1..=self.count).map(load).collect()
    }

    pub(crate) async fn responses(&self, pending: Vec<PendingResponse>) -> Result<Vec<Response>> {
        let mut responses = Vec::new();
        for PendingResponse(rank, response) in pending {
            match response.await.map_err(|_| self.lost())? {
                Response::Failed(why) => bail!("rank {rank}: {why}"),
                response => responses.push(response),
            }
        }
        Ok(responses)
    }

    /// From now on the workers sample and train with these.
    pub(crate) async fn broadcast(&self, parameters: &Parameters) -> Result<()> {
        if self.count > 0 {
            let values = parameters.values().to_vec()?;
            self.collective(Message::Broadcast(values.len()), values)
                .await
                .map_err(|_| self.lost())?;
        }
        Ok(())
    }

    /// From now on the workers take the KL divergence from these.
    pub(crate) async fn broadcast_reference(&self, reference: &Parameters) -> Result<()> {
        self.broadcast(reference).await?;
        let keep = |rank| self.request(rank, Request::KeepAsReference);
        self.responses((1..=self.count).map(keep).collect()).await.map(drop)
    }

    /// `shards` has one for each worker, or none if they keep those that they have.
    pub(crate) fn start_backward(&self, shards: Vec<Batch>, seed: u64) -> Vec<PendingResponse> {
        let mut shards = shards.into_iter();
        (1..=self.count)
            .map(|rank| self.request(rank, Request::Gradient(shards.next(), seed)))
            .collect()
    }

    /// Adds the workers' gradients and statistics to rank 0's.
    pub(crate) async fn reduce(
        &self,
        pending: Vec<PendingResponse>,
        grads: &mut FlatTensors,
        stats: &mut LossStats,
    ) -> Result<()> {
        for response in self.responses(pending).await? {
            if let Response::Stats(theirs) = response {
                stats.add(&theirs);
            }
        }
        if self.count > 0 {
            let sum = self.collective(Message::Reduce, grads.to_vec()?).await;
            *grads = grads.with_values(sum.map_err(|_| self.lost())?)?;
        }
        Ok(())
    }

    /// Samples on all ranks, where `own` is the sampler of this one.
    pub(crate) fn sampler(&self, own: LocalSampler, is_base: bool) -> Arc<dyn TokenSampler> {
        Arc::new(DistributedSampler {
            workers: self.clone(),
            own: if is_base { own.base() } else { own },
            is_base,
        })
    }

    fn request(&self, rank: usize, request: Request) -> PendingResponse {
        let (response, receiver) = oneshot::channel();
        self.run(Command::Request(rank, request, response));
        PendingResponse(rank, receiver)
    }

    fn collective(&self, message: Message, values: Vec<f32>) -> oneshot::Receiver<Vec<f32>> {
        let (response, receiver) = oneshot::channel();
        self.run(Command::Collective(message, values, response));
        receiver
    }

    /// If the coordinator has ended, the command is dropped, which closes its response channel.
    fn run(&self, command: Command) {
        if let Some(commands) = &self.commands {
            drop(commands.send(command));
        }
    }

    fn lost(&self) -> anyhow::Error {
        self.check_alive().err().unwrap_or_else(|| anyhow!("the other ranks have left"))
    }
}

/// `cards` has the GPU of each rank.
fn one_card_each(cards: &[Option<String>]) -> Result<()> {
    let mut owners = HashMap::new();
    for (rank, card) in cards.iter().enumerate() {
        let (with, without) = if card.is_some() { (rank, 0) } else { (0, rank) };
        ensure!(
            card.is_some() == cards[0].is_some(),
            "rank {with} has a GPU and rank {without} has none; check `nvidia-smi` on its machine, or set `model.device = \"cpu\"`"
        );
        if let Some(other) = card.as_ref().and_then(|card| owners.insert(card, rank)) {
            bail!(
                "ranks {other} and {rank} would share one GPU; start one rank for each GPU, and check CUDA_VISIBLE_DEVICES"
            );
        }
    }
    Ok(())
}

struct DistributedSampler {
    workers: Workers,
    own: LocalSampler,
    is_base: bool,
}

#[async_trait::async_trait]
impl TokenSampler for DistributedSampler {
    async fn sample(&self, request: SampleRequest) -> Result<Sampled, PolicyError> {
        let rank = (request.affinity % self.workers.world_size() as u64) as usize;
        if rank == 0 {
            return self.own.sample(request).await;
        }
        match self.workers.request(rank, Request::Sample(request, self.is_base)).1.await {
            Ok(Response::Sampled(sampled)) => sampled,
            _ => Err(PolicyError::Failed(self.workers.lost().to_string())),
        }
    }
}

#[test]
fn no_two_ranks_share_a_card_and_none_is_left_without() {
    let refusal = |cards: &[&str]| {
        let cards = Vec::from_iter(cards.iter().map(|it| (!it.is_empty()).then(|| it.to_string())));
        one_card_each(&cards).map_or_else(|error| error.to_string(), |()| String::new())
    };
    assert_eq!([refusal(&["a", "b", "c"]), refusal(&["", ""])], ["", ""]);
    assert!(refusal(&["a", "b", "c", "b"]).starts_with("ranks 1 and 3 would share one GPU"));
    assert!(refusal(&["a", ""]).starts_with("rank 0 has a GPU and rank 1 has none"));
}
