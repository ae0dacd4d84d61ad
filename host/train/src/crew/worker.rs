//! A rank other than the first. It keeps nothing that the first could not send it again.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use anyhow::{Context, Result};
use roundpen_core::{Interrupt, Ranks, TokenSampler};
use roundpen_model::{Decoder, LocalSampler, LoraConfig, ModelFiles, Parameters};
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;

use super::letters::{self, Answer, Letter, Request};
use crate::batch::Batch;
use crate::objective::Objective;

/// It is found first, and then loaded.
#[derive(Default)]
struct Stages {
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
    objective: Option<Objective>,
    /// The last one, until it is summed.
    gradient: Vec<f32>,
}

/// Does what rank 0 asks, until that ends the run.
pub fn work_for_first_rank(ranks: &dyn Ranks) -> Result<()> {
    let runtime = Runtime::new()?;
    let served = serve(ranks, &runtime).with_context(|| format!("rank {}", ranks.rank()));
    runtime.shutdown_background();
    served
}

/// The work is done on other threads, so that this one always answers.
fn serve(ranks: &dyn Ranks, runtime: &Runtime) -> Result<()> {
    let (model, (answers, ready)) = (Arc::<Stages>::default(), mpsc::channel());
    loop {
        match letters::receive(ranks, 0)? {
            Letter::Requests(requests) => {
                for (number, request) in requests {
                    let (answers, working) = (
                        answers.clone(),
                        runtime.spawn(answer(model.clone(), request, ranks.local_rank())),
                    );
                    runtime.spawn(async move {
                        let answer = async { working.await? }.await;
                        let answer =
                            answer.unwrap_or_else(|error| Answer::Failed(format!("{error:#}")));
                        drop(answers.send((number, answer)));
                    });
                }
                letters::send(ranks, 0, &ready.try_iter().collect::<Vec<_>>())?;
            }
            Letter::Sum => {
                ranks.reduce(&mut std::mem::take(&mut loaded(&model)?.training().gradient))
            }
            Letter::Spread(count) => {
                let (model, mut values) = (loaded(&model)?, vec![0.0; count]);
                ranks.broadcast(&mut values);
                let parameters = &mut model.training().parameters;
                *parameters = parameters.with_values(parameters.values().with_values(values)?);
                model.sampler.set_parameters(parameters.clone());
            }
            Letter::End => return Ok(()),
        }
    }
}

fn loaded(stages: &Stages) -> Result<&Model> {
    stages.model.get().context("the model is not loaded")
}

async fn answer(model: Arc<Stages>, request: Request, local_rank: usize) -> Result<Answer> {
    match request {
        Request::Find(mut config) => {
            config.local_rank = local_rank;
            let files = spawn_blocking(move || ModelFiles::find(&mut config)).await??;
            Ok(Answer::Found(model.files.get_or_init(|| files).card_id()?))
        }
        Request::Load(lora) => {
            spawn_blocking(move || {
                let own = Model::load(model.files.get().context("the model is not found")?, &lora)?;
                model.model.get_or_init(|| own);
                Ok(Answer::Loaded)
            })
            .await?
        }
        Request::KeepAsReference => {
            let training = &mut *loaded(&model)?.training();
            training.reference = Some(training.parameters.clone());
            Ok(Answer::Loaded)
        }
        Request::Sample(request, is_base) => {
            let sampler = &loaded(&model)?.sampler;
            let sampler = if is_base { sampler.base() } else { sampler.clone() };
            Ok(Answer::Sampled(sampler.sample(request).await))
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
        let training = Mutex::new(Training {
            parameters,
            reference: None,
            objective: None,
            gradient: Vec::new(),
        });
        Ok(Self { sampler: LocalSampler::new(files, decoder.clone()), decoder, training })
    }

    fn gradient(&self, batch: Option<Batch>, seed: u64) -> Result<Answer> {
        self.sampler.free_memory();
        let training = &mut *self.training();
        training.objective = batch
            .map(|it| Objective::new(it, &self.decoder, &training.parameters))
            .or(training.objective.take());
        let objective = training.objective.as_mut().context("no batch was sent")?;
        let (gradient, figures) = objective.gradient(
            &self.decoder,
            &training.parameters,
            training.reference.as_ref(),
            seed,
            &Interrupt::default(),
        )?;
        training.gradient = gradient.to_vec()?;
        Ok(Answer::Figures(figures))
    }

    fn training(&self) -> MutexGuard<'_, Training> {
        self.training.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
