//! A rank other than 0. It keeps nothing that rank 0 could not send it again.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, mpsc};

use anyhow::{Context, Result};
use roundpen_core::{Interrupt, Locked, Ranks, TokenSampler};
use roundpen_model::{Decoder, LocalSampler, LoraConfig, ModelFiles, Parameters};
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;

use super::message::{self, Message, Request, Response};
use crate::update::{Batch, Loss};

/// The model is found first, and then loaded.
#[derive(Default)]
struct WorkerState {
    files: OnceLock<ModelFiles>,
    model: OnceLock<Model>,
}

struct Model {
    decoder: Arc<Decoder>,
    sampler: LocalSampler,
    training: Mutex<Training>,
}

struct Training {
    parameters: Parameters,
    reference: Option<Parameters>,
    loss: Option<Loss>,
    /// The last one, until it is reduced.
    gradient: Vec<f32>,
}

/// Does what rank 0 asks, until that ends the run.
pub fn run_worker(ranks: &dyn Ranks) -> Result<()> {
    let runtime = Runtime::new()?;
    let served = serve(ranks, &runtime).with_context(|| format!("rank {}", ranks.rank()));
    runtime.shutdown_background();
    served
}

/// The work is done on other threads, so that this one always responds.
fn serve(ranks: &dyn Ranks, runtime: &Runtime) -> Result<()> {
    let (model, (responses, ready)) = (Arc::<WorkerState>::default(), mpsc::channel());
    loop {
        match message::receive(ranks, 0)? {
            Message::Requests(requests) => {
                for (id, request) in requests {
                    let responses = responses.clone();
                    let working =
                        runtime.spawn(respond(model.clone(), request, ranks.local_rank()));
                    runtime.spawn(async move {
                        let response = async { working.await? }.await;
                        let response =
                            response.unwrap_or_else(|error| Response::Failed(format!("{error:#}")));
                        drop(responses.send((id, response)));
                    });
                }
                message::send(ranks, 0, &ready.try_iter().collect::<Vec<_>>())?;
            }
            Message::Reduce => {
                ranks.reduce(&mut std::mem::take(&mut loaded(&model)?.training().gradient))
            }
            Message::Broadcast(count) => {
                let (model, mut values) = (loaded(&model)?, vec![0.0; count]);
                ranks.broadcast(&mut values);
                let parameters = &mut model.training().parameters;
                *parameters = parameters.with_values(parameters.values().with_values(values)?);
                model.sampler.set_parameters(parameters.clone());
            }
            Message::End => return Ok(()),
        }
    }
}

fn loaded(state: &WorkerState) -> Result<&Model> {
    state.model.get().context("the model is not loaded")
}

async fn respond(model: Arc<WorkerState>, request: Request, local_rank: usize) -> Result<Response> {
    match request {
        Request::Find(mut config) => {
            config.local_rank = local_rank;
            let files = spawn_blocking(move || ModelFiles::find(&mut config)).await??;
            Ok(Response::Found(model.files.get_or_init(|| files).card_id()?))
        }
        Request::Load(lora) => {
            spawn_blocking(move || {
                let own = Model::load(model.files.get().context("the model is not found")?, &lora)?;
                model.model.get_or_init(|| own);
                Ok(Response::Loaded)
            })
            .await?
        }
        Request::KeepAsReference => {
            let training = &mut *loaded(&model)?.training();
            training.reference = Some(training.parameters.clone());
            Ok(Response::Loaded)
        }
        Request::Sample(request, is_base) => {
            let sampler = &loaded(&model)?.sampler;
            let sampler = if is_base { sampler.base() } else { sampler.clone() };
            Ok(Response::Sampled(sampler.sample(request).await))
        }
        Request::Gradient(batch, seed) => {
            spawn_blocking(move || loaded(&model)?.gradient(batch, seed)).await?
        }
    }
}

impl Model {
    fn load(files: &ModelFiles, lora: &LoraConfig) -> Result<Self> {
        let decoder = Arc::new(Decoder::load(files, lora.active_rank())?);
        let parameters = match lora.enabled {
            true => Parameters::new_adapter(files, lora, 0)?,
            false => Parameters::all_weights(files, &decoder, None)?,
        };
        let training =
            Mutex::new(Training { parameters, reference: None, loss: None, gradient: Vec::new() });
        Ok(Self { sampler: LocalSampler::new(files, decoder.clone()), decoder, training })
    }

    fn gradient(&self, batch: Option<Batch>, seed: u64) -> Result<Response> {
        self.sampler.free_memory();
        let training = &mut *self.training();
        training.loss = batch
            .map(|it| Loss::new(it, &self.decoder, &training.parameters))
            .or(training.loss.take());
        let loss = training.loss.as_mut().context("no batch was sent")?;
        let (reference, interrupt) = (training.reference.as_ref(), Interrupt::default());
        let (gradient, stats) =
            loss.backward(&self.decoder, &training.parameters, reference, seed, &interrupt)?;
        training.gradient = gradient.to_vec()?;
        Ok(Response::Stats(stats))
    }

    fn training(&self) -> MutexGuard<'_, Training> {
        self.training.locked()
    }
}
