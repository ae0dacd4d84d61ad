//! The training loop: play groups, compare their rewards, update the parameters.

mod closing;
mod start;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use roundpen_core::{Interrupt, Interrupted, PolicyError, Sequence};
use roundpen_model::{Decoder, Parameters, TrainBatch};

use crate::batch::Batch;
use crate::checkpoint::Checkpoint;
use crate::collect::Collected;
use crate::folder::RunFolder;
use crate::health::Health;
use crate::rollout::{Rollout, add_time};
use crate::samplers::{Samplers, Version};
use crate::shelf::{self, Shelf};
use crate::update::update;
use crate::{Crew, Metrics, Run, diagnostics, is_disk_full};
use closing::Meanwhile;

const PROBED_TOKENS: usize = 16;

/// Gets each line of metrics, with its step.
type Report<'a> = &'a mut dyn FnMut(u64, &Metrics);

/// A run that is ready to train.
pub struct Trainer {
    run: Arc<Run>,
    decoder: Arc<Decoder>,
    /// Of the KL divergence, unless that is the base model.
    reference: Option<Parameters>,
    /// The start of a recent sequence, on which weights are tried before they are saved.
    probe: Option<Sequence>,
    crew: Crew,
    samplers: Samplers,
    folder: Arc<RunFolder>,
    shelf: Shelf,
    state: Checkpoint,
    health: Health,
    /// What the samplers were given last.
    published: Option<Arc<Version>>,
    /// The next step, if it was played while the last one trained.
    ahead: Option<Result<Rollout>>,
    meanwhile: Option<Meanwhile>,
}

impl Trainer {
    /// How many steps are done, and how many there are in all.
    pub fn steps(&self) -> (u64, u64) {
        (self.state.progress.step, self.run.file.train.steps)
    }

    /// Whether the retry curricula have no task left.
    pub fn is_out_of_tasks(&self) -> bool {
        self.state.progress.prompts.is_finished(&self.run)
    }

    /// On its request, the step under way is given up, and the one before it is saved.
    pub fn interrupt(&self) -> Interrupt {
        self.run.envs.interrupt.clone()
    }

    /// Trains to the last step or task, unless it is interrupted. Gives the folder of the last checkpoint.
    pub fn train(&mut self, report: Report<'_>) -> Result<PathBuf> {
        let outcome = self.take_steps(report);
        let step = self.state.progress.step;
        // Saving comes before all else, since a kill may follow.
        let saved = match &outcome {
            Err(_) if self.health.has_diverged() => None,
            Err(error) if self.state.is_torn || (step == 0 && !error.is::<Interrupted>()) => None,
            _ => {
                // No step follows that could try the weights.
                self.shelf.note_sampling();
                Some(self.save(false))
            }
        };
        self.give_up_eval();
        self.published = None;
        match (outcome, saved) {
            (Ok(()), Some(Ok(folder))) => {
                self.shelf.mark("final", Some(step));
                Ok(folder)
            }
            (Err(error), Some(Ok(folder))) if error.is::<Interrupted>() => Ok(folder),
            (Err(error), Some(Ok(_))) => {
                let stopped = anyhow!("the run was saved and stopped at step {step}: {error:#}");
                Err(self.with_way_on(stopped))
            }
            (Err(error), _) if !error.is::<Interrupted>() => Err(self.with_way_on(error)),
            (_, Some(Err(error))) => Err(self.with_way_on(error)),
            (_, _) => Err(self.with_way_on(Interrupted.into())),
        }
    }

    /// Adds to an error how the run can go on.
    fn with_way_on(&self, error: anyhow::Error) -> anyhow::Error {
        let remedy = match is_disk_full(&error) {
            true => "The disk is full; make room, or set `train.keep_checkpoints`. Then",
            false => "Once that is mended,",
        };
        let last = shelf::steps(&self.folder.path).pop();
        let from = last.map_or("the start".into(), |step| format!("the checkpoint of step {step}"));
        let earlier = match self.health.has_diverged() {
            true => ", which may have diverged too; --from names an earlier one",
            false => "",
        };
        anyhow!("{error:#}. {remedy} --resume goes on from {from}{earlier}")
    }

    fn take_steps(&mut self, report: Report<'_>) -> Result<()> {
        self.close_step(&Collected::default(), true, report)?;
        while !self.is_over() {
            self.run.envs.interrupt.check()?;
            let played = self.step()?;
            let trouble =
                self.health.reason_to_stop(self.run.file.train.max_failure_rate, self.is_over());
            self.close_step(&played, trouble.is_none(), report)?;
            if let Some(why) = trouble {
                bail!(why);
            }
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.state.progress.step == self.run.file.train.steps || self.is_out_of_tasks()
    }

    /// The policy as it is now.
    fn policy(&mut self) -> Result<Arc<Version>> {
        let step = self.state.progress.step;
        // The one before goes first, so that a server never needs room for both.
        if let Some(version) = self.published.take().filter(|version| version.step == step) {
            return Ok(self.published.insert(version).clone());
        }
        let version = self.samplers.publish(&self.state.parameters, step)?;
        Ok(self.published.insert(Arc::new(version)).clone())
    }

    /// Plays and trains the next step. Gives its episodes.
    fn step(&mut self) -> Result<Collected> {
        let (started, step) = (Instant::now(), self.state.progress.step + 1);
        // An evaluation's kernels are no part of the step.
        drop(self.decoder.take_profile());
        let (policy, run, meter) = (self.policy()?, &*self.run, &*self.samplers.meter);
        let play =
            |prompts: &_, step| Rollout::play(run, &policy, meter, Clone::clone(prompts), step);
        let Rollout { played, prompts, version, tokens, mut metrics } =
            self.ahead.take().unwrap_or_else(|| play(&self.state.progress.prompts, step))?;
        self.crew.check()?;
        add_kernel_times(&mut metrics, "rollout", &self.decoder);

        let overlaps = run.file.vllm.as_ref().is_some_and(|it| it.overlap)
            && step < run.file.train.steps
            && !prompts.is_finished(run);
        self.samplers.free_memory();
        std::thread::scope(|scope| {
            let next = overlaps.then(|| scope.spawn(|| play(&prompts, step + 1)));
            let (updating, batch) = (Instant::now(), Batch::new(&run.file, &played, step));
            let updated = update(
                run,
                &self.decoder,
                &self.crew,
                &mut self.state,
                self.reference.as_ref(),
                batch,
                step,
            );
            add_time(&mut metrics, "update", updating.elapsed());
            add_kernel_times(&mut metrics, "update", &self.decoder);
            if updated.is_err() {
                run.envs.interrupt.request();
            }
            self.ahead =
                next.map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            updated.map(|found| metrics.extend(found))
        })?;

        self.folder.append_traces(step, &played.groups, Some((&played.standings, version)))?;
        self.folder.diagnose(|| {
            diagnostics::of_first_turn(&played.groups, &run.file.sampling, run.model.chat())
        })?;
        let num_tokens = self.state.progress.num_tokens + tokens;
        metrics.insert("num_tokens".into(), num_tokens.into());
        add_time(&mut metrics, "step", started.elapsed());
        self.health.observe(&played.groups, &metrics);
        let progress = &mut self.state.progress;
        (progress.step, progress.num_tokens) = (step, num_tokens);
        (progress.unreported, progress.prompts) = (Some(metrics), prompts);
        self.state.is_torn = false;
        let mut sequences =
            played.groups.iter().flat_map(|it| &it.episodes).flat_map(|it| it.sequences());
        self.probe = sequences.next().map(probe).or(self.probe.take());
        if !self.health.has_diverged() && self.shelf.note_sampling() {
            self.tidy()?;
        }
        Ok(played)
    }

    fn save(&mut self, hopeful: bool) -> Result<PathBuf> {
        self.check_weights()?;
        let folder = self.shelf.save(&self.run, &self.state, hopeful)?;
        self.tidy()?;
        Ok(folder)
    }

    fn tidy(&mut self) -> Result<()> {
        self.shelf.tidy(self.meanwhile.as_ref().map(|it| it.step))
    }

    /// The last update may have ruined them, which no reply has shown yet.
    fn check_weights(&self) -> Result<()> {
        let (parameters, sequences) = (&self.state.parameters, self.probe.as_slice());
        let Some(probe) = sequences.first() else { return Ok(()) };
        let budget =
            self.decoder.budget(self.run.file.train.budget(), parameters, probe.tokens.len());
        let interrupt = &Interrupt::default();
        let batch = TrainBatch { sequences, temperature: 1.0, budget, seed: 0, interrupt };
        let found = self.decoder.logprobs(Some(parameters), batch)?;
        let is_finite = found.iter().flat_map(|it| &it.logprobs).all(|it| it.is_finite());
        ensure!(
            is_finite,
            "step {} is not saved, since {}",
            self.state.progress.step,
            PolicyError::NotFinite
        );
        Ok(())
    }
}

/// A few tokens of a reply, without their prompt and its images.
fn probe(sequence: Sequence) -> Sequence {
    let start = sequence.mask.iter().position(|&mask| mask == 1).unwrap_or_default();
    let tokens = Vec::from_iter(
        sequence.tokens.into_iter().skip(start.saturating_sub(1)).take(PROBED_TOKENS),
    );
    let mask = (0..tokens.len()).map(|at| u8::from(at > 0)).collect();
    Sequence { logprobs: vec![0.0; tokens.len()], tokens, mask, ..Sequence::default() }
}

/// Adds nothing unless the CUDA kernels are being profiled.
fn add_kernel_times(metrics: &mut Metrics, phase: &str, decoder: &Decoder) {
    for (kernel, cost) in decoder.take_profile().into_iter().filter(|(_, cost)| cost.seconds > 0.0)
    {
        metrics.insert(format!("time/{phase}/{kernel}"), cost.seconds.into());
    }
}
