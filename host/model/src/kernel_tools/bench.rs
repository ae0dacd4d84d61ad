//! Times decoding and the update on synthetic tokens, through the code that a run uses.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use roundpen_core::config::{OrAuto, Size};
use roundpen_core::{Interrupt, Sampling, Sequence, seed};
use roundpen_gpu::Profile;
use serde::Serialize;

use crate::inputs::{Images, symbols};
use crate::reply::{Reply, ReplyRequest};
use crate::sampler::{RunningReply, Sampler};
use crate::scheduler::QueuedReply;
use crate::{BudgetSettings, Decoder, LoraConfig, ModelFiles, Parameters, TokenLoss, TrainBatch};

/// A model and an adapter to benchmark.
pub struct Bench {
    files: ModelFiles,
    decoder: Decoder,
    adapter: Parameters,
}

/// One decoding pass, or one update.
#[derive(Serialize)]
pub struct Timing {
    /// Mean wall time over the repeats, including host time.
    pub seconds: Option<f64>,
    /// From one more pass, in which each operation is timed by itself.
    pub kernels: Profile,
}

struct SumOfLogprobs;

impl TokenLoss for SumOfLogprobs {
    fn dloss_dlogprob(&self, _: usize, _: usize, _: f32) -> f32 {
        1e-3
    }

    fn dloss_dentropy(&self) -> f32 {
        0.0
    }
}

impl Bench {
    /// `model` is a folder or a name on the hub.
    pub fn new(model: String, lora_rank: NonZeroUsize, is_emulated: bool) -> Result<Self> {
        let mut config = super::cuda_config(is_emulated)?;
        config.name = model;
        let files = ModelFiles::find(&mut config)?;
        let lora = LoraConfig { rank: lora_rank, ..LoraConfig::default() };
        let adapter = Parameters::new_adapter(&files, &lora, 0)?;
        Ok(Self { decoder: Decoder::load(&files, lora_rank.get())?, files, adapter })
    }

    /// Random sequences, in groups of `group` that share a prompt.
    pub fn sequences(
        &self,
        prompts: usize,
        group: usize,
        [prompt, reply]: [usize; 2],
    ) -> Result<Vec<Sequence>> {
        let context = self.files.context();
        ensure!(
            prompt + reply < context,
            "the model takes at most {context} tokens; ask for fewer"
        );
        let (mut random, mut sequences) = (seed::generator(0), Vec::new());
        let mut tokens = |count| {
            Vec::from_iter(
                (0..count).map(|_| random.random_range(0..self.files.vocabulary() as u32)),
            )
        };
        for _ in 0..prompts {
            let (shared, mask) = (tokens(prompt), [vec![0; prompt], vec![1; reply]].concat());
            sequences.extend((0..group).map(|_| Sequence {
                tokens: [shared.clone(), tokens(reply)].concat(),
                mask: mask.clone(),
                ..Sequence::default()
            }));
        }
        Ok(sequences)
    }

    /// Decodes the tokens that follow `sequences`. Their keys and values are taken to be zeros,
    /// so no prefill is needed.
    pub fn decode(self, sequences: &[Sequence], repeats: usize) -> Result<Timing> {
        let mut sampler = Sampler::new(&self.decoder, OrAuto(Some(Size(usize::MAX))));
        sampler.set_parameters(Some(self.adapter.clone()));
        let (mut running, budget) = (Vec::new(), repeats + 3);
        for (seed, sequence) in (0..).zip(sequences) {
            let (prompt, images) = (symbols(&sequence.tokens, &[]), Images::default());
            let lease = sampler.cache.prefixes.lease(true, &prompt, prompt.len() + budget);
            let lease = lease.context("the sequences do not fit the KV cache")?;
            sampler.cache.prefixes.fill(&lease.slots);
            let request =
                ReplyRequest { prompt, images, budget, sampling: Sampling::default(), seed };
            let reply = Reply::new(self.files.chat.clone(), request, None)?;
            let queued =
                QueuedReply { reply, adapted: true, answer: tokio::sync::oneshot::channel().0 };
            running.push(RunningReply { queued, lease, failure: None });
        }
        self.time(repeats, || {
            sampler.step(&mut running)?;
            running.iter_mut().find_map(|it| it.failure.take()).map_or(Ok(()), |it| Err(it.into()))
        })
    }

    /// The forward and backward pass over `sequences`.
    pub fn update(self, sequences: &[Sequence], repeats: usize) -> Result<Timing> {
        let settings = BudgetSettings { tokens: OrAuto(None), activations: OrAuto(None) };
        let budget = self.decoder.budget(settings, &self.adapter, sequences[0].tokens.len());
        let batch = TrainBatch {
            sequences,
            temperature: 1.0,
            budget,
            seed: 0,
            interrupt: &Interrupt::default(),
        };
        self.time(repeats, || {
            let (grads, _) = self.decoder.gradient(&self.adapter, batch, &SumOfLogprobs)?;
            self.decoder.grad_norm(&grads).map(drop)
        })
    }

    /// One warm-up run records the graph and selects cuBLASLt's algorithms.
    fn time(&self, repeats: usize, mut pass: impl FnMut() -> Result<()>) -> Result<Timing> {
        let stream = self.decoder.kernels.stream().context("the CUDA kernels are not in use")?;
        (0..repeats.min(1)).try_for_each(|_| pass())?;
        let began = Instant::now();
        (0..repeats).try_for_each(|_| pass())?;
        let seconds = (repeats > 0).then(|| began.elapsed().as_secs_f64() / repeats as f64);
        stream.start_profile();
        pass()?;
        Ok(Timing { seconds, kernels: stream.take_profile() })
    }
}
