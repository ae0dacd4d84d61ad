//! What ranks tell each other. Rank 0 writes and another answers, strictly in turn, so that two
//! never wait for each other to receive.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use roundpen_core::{PolicyError, Ranks, SampleRequest, Sampled};
use roundpen_model::{LoraConfig, ModelConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::objective::Figures;

/// MPI's own waiting would keep a core busy.
const PAUSE: Duration = Duration::from_millis(1);
/// Pauses are counted, and not time, so that a job may be suspended as a whole.
const PATIENCE: u32 = 120_000;

#[derive(Deserialize, Serialize)]
pub(crate) enum Letter {
    /// Each with a number. It is answered at once, with whatever answers are ready.
    Requests(Vec<(u64, Request)>),
    /// All sum their last gradient.
    Sum,
    /// So many values of the parameters follow.
    Spread(usize),
    End,
}

#[derive(Deserialize, Serialize)]
pub(crate) enum Request {
    /// Opens the device, and finds the model.
    Find(Box<ModelConfig>),
    Load(LoraConfig),
    /// The parameters that were spread last are the reference of the KL divergence.
    KeepAsReference,
    /// With whether it is for the base model.
    Sample(SampleRequest, bool),
    /// With the seed of its dropout.
    Gradient(Option<Batch>, u64),
}

#[derive(Deserialize, Serialize)]
pub(crate) enum Answer {
    /// With what tells its GPU from all others, if it has one.
    Found(Option<String>),
    Loaded,
    Sampled(Result<Sampled, PolicyError>),
    Figures(Figures),
    Failed(String),
}

pub(super) fn send(ranks: &dyn Ranks, to: usize, message: &impl Serialize) -> Result<()> {
    ranks.send(to, &rmp_serde::to_vec_named(message)?);
    Ok(())
}

pub(super) fn receive<T: DeserializeOwned>(ranks: &dyn Ranks, from: usize) -> Result<T> {
    for _ in 0..PATIENCE {
        if let Some(bytes) = ranks.receive(from) {
            let remedy =
                || format!("rank {from} cannot be understood; run one build on all machines");
            return rmp_serde::from_slice(&bytes).with_context(remedy);
        }
        std::thread::sleep(PAUSE);
    }
    bail!("rank {from} has been silent for two minutes; check its machine")
}
