//! The messages between ranks. Rank 0 sends and a worker responds, strictly in turn, so that two
//! never wait for each other to receive.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use roundpen_core::{PolicyError, Ranks, SampleRequest, Sampled};
use roundpen_model::{LoraConfig, ModelConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::update::{Batch, LossStats};

/// MPI's own waiting would keep a core busy.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Polls are counted, and not time, so that a job may be suspended as a whole.
const MAX_POLLS: u32 = 120_000;

#[derive(Deserialize, Serialize)]
pub(crate) enum Message {
    /// Each with an id. It is answered at once, with whatever responses are ready.
    Requests(Vec<(u64, Request)>),
    /// All ranks sum their last gradient onto rank 0.
    Reduce,
    /// This many values of the parameters follow.
    Broadcast(usize),
    End,
}

#[derive(Deserialize, Serialize)]
pub(crate) enum Request {
    /// Opens the device, and finds the model.
    Find(Box<ModelConfig>),
    Load(LoraConfig),
    /// The parameters that were broadcast last are the reference of the KL divergence.
    KeepAsReference,
    /// With whether it is for the base model.
    Sample(SampleRequest, bool),
    /// With the seed of its dropout.
    Gradient(Option<Batch>, u64),
}

#[derive(Deserialize, Serialize)]
pub(crate) enum Response {
    /// With the id of its GPU, if it has one.
    Found(Option<String>),
    Loaded,
    Sampled(Result<Sampled, PolicyError>),
    Stats(LossStats),
    Failed(String),
}

pub(super) fn send(ranks: &dyn Ranks, to: usize, message: &impl Serialize) -> Result<()> {
    ranks.send(to, &rmp_serde::to_vec_named(message)?);
    Ok(())
}

pub(super) fn receive<T: DeserializeOwned>(ranks: &dyn Ranks, from: usize) -> Result<T> {
    for _ in 0..MAX_POLLS {
        if let Some(bytes) = ranks.receive(from) {
            let remedy =
                || format!("rank {from} cannot be understood; run one build on all machines");
            return rmp_serde::from_slice(&bytes).with_context(remedy);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    bail!("rank {from} has been silent for two minutes; check its machine")
}
