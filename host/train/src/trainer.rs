//! The training loop: play groups, compare their rewards, update the adapter.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};
use roundpen_model::{Budget, Decoder, LocalPolicy};
use roundpen_rollout::Player;

use crate::checkpoint::Checkpoint;
use crate::collect::{Collected, collect};
use crate::evaluate::{eval_sets, evaluate};
use crate::folder::RunFolder;
use crate::health::Health;
use crate::objective::Batch;
use crate::{Destination, Metrics, Run, diagnostics, optimizer};

/// A run that is ready to train.
pub struct Trainer {
    run: Run,
    decoder: Arc<Decoder>,
    policy: Arc<LocalPolicy>,
    player: Player,
    folder: RunFolder,
    state: Checkpoint,
    health: Health,
}

impl Trainer {
    /// Loads the weights and sets up the run folder. A run in that folder goes on from its last checkpoint.
    pub fn new(mut run: Run, destination: Destination) -> Result<Self> {
        let resumed = Checkpoint::latest(&destination.path, &run.model)?;
        let last_step = resumed.as_ref().map(|checkpoint| checkpoint.progress.step);
        let steps = run.file.train.steps;
        if let Some(done) = last_step.filter(|&done| done > steps) {
            bail!("the run has done {done} steps, but `train.steps` is {steps}; raise it to go on");
        }
        let mut state = resumed.map_or_else(|| Checkpoint::first(run.adapter.clone()), Ok)?;
        state.progress.prompts.begin(&run);
        if run.file.lora.replace(state.adapter.config().clone()) != run.file.lora {
            tracing::warn!(
                "[lora] is ignored, since the checkpoint brings its own rank, alpha and targets"
            );
        }
        let (decoder, policy) = run.load_policy(Some(state.adapter.clone()))?;
        let folder = destination.open(&run.file, &run.envs, last_step)?;
        Ok(Self {
            run,
            decoder,
            player: Player::new(policy.clone()),
            policy,
            folder,
            state,
            health: Health::default(),
        })
    }

    /// How many steps are done, and how many there are in all.
    pub fn steps(&self) -> (u64, u64) {
        (self.state.progress.step, self.run.file.train.steps)
    }

    /// Whether the retry curricula have no task left.
    pub fn is_out_of_tasks(&self) -> bool {
        self.state.progress.prompts.is_finished(&self.run)
    }

    /// Trains to the last step or task or, once `stop` is set, to the end of the one under way. `report`
    /// gets each step's metrics. Gives the folder of the last checkpoint.
    pub fn train(
        &mut self,
        stop: &AtomicBool,
        mut report: impl FnMut(u64, &Metrics),
    ) -> Result<PathBuf> {
        let ((done, steps), train) = (self.steps(), self.run.file.train.clone());
        let eval_every =
            if eval_sets(&self.run.envs).next().is_some() { self.run.file.eval.every } else { 0 };
        if done == 0 && eval_every > 0 {
            let mut metrics = self.evaluate(0)?;
            self.run.envs.after_step(0, &Collected::default(), &mut metrics);
            self.folder.append_metrics(0, &metrics)?;
            report(0, &metrics);
        }
        for step in done + 1..=steps {
            if self.is_out_of_tasks() {
                break;
            }
            let (collected, mut metrics) = self.step(step)?;
            let is_last = step == steps || self.is_out_of_tasks();
            let warnings = self.health.observe(&collected.groups, &metrics);
            let trouble = self.health.reason_to_stop(train.max_failure_rate, is_last);
            let is_due = |every: u64| is_last || step.is_multiple_of(every);
            if eval_every > 0 && is_due(eval_every) && trouble.is_none() {
                metrics.extend(self.evaluate(step)?);
            }
            self.run.envs.after_step(step, &collected, &mut metrics);
            self.folder.append_metrics(step, &metrics)?;
            report(step, &metrics);
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            let stopping = stop.load(Ordering::Relaxed) || trouble.is_some();
            if stopping || is_due(train.checkpoint_every) {
                self.state.save(&self.folder.path, &self.run.file.model.name)?;
            }
            match trouble {
                Some(why) => bail!("the run was saved and stopped at step {step}: {why}"),
                None if stopping => break,
                None => {}
            }
        }
        Ok(Checkpoint::folder(&self.folder.path, self.state.progress.step))
    }

    fn step(&mut self, step: u64) -> Result<(Collected, Metrics)> {
        let started = Instant::now();
        let progress = &mut self.state.progress;
        let collected = collect(&self.run, &self.player, &mut progress.prompts, step)?;
        let (groups, played) = (&collected.groups, started.elapsed());

        let sequences =
            groups.iter().flat_map(|group| &group.episodes).flat_map(|episode| episode.sequences());
        progress.num_tokens += sequences.map(|sequence| sequence.tokens.len() as u64).sum::<u64>();
        progress.step = step;
        self.folder.append_traces(step, groups, Some(&collected.standings))?;
        self.folder.diagnose(|| {
            diagnostics::of_first_turn(groups, &self.run.file.sampling, self.run.model.chat())
        })?;
        let mut metrics = collected.metrics(&self.run, &progress.prompts, step);
        metrics.extend(self.run.envs.granted.take_metrics(""));
        metrics.insert("num_tokens".into(), progress.num_tokens.into());

        self.update(&Batch::new(&collected), step, &mut metrics)?;
        for (name, time) in [
            ("step", started.elapsed()),
            ("rollout", played),
            ("update", started.elapsed() - played),
        ] {
            metrics.insert(format!("time/{name}"), time.as_secs_f64().into());
        }
        Ok((collected, metrics))
    }

    /// Without any advantage the optimiser rests too, so that momentum alone moves nothing.
    fn update(&mut self, batch: &Batch, step: u64, metrics: &mut Metrics) -> Result<()> {
        let (config, state) = (&self.run.file.train, &mut self.state);
        let rate = optimizer::learning_rate(config, step);
        let budget = Budget {
            tokens: config.micro_batch_tokens.get(),
            activations: config.activation_memory.0,
        };
        let temperature = self.run.file.sampling.temperature as f32;
        let updates = if batch.sequences.is_empty() { 0 } else { config.updates_per_step.get() };
        self.policy.free_memory();
        let (mut sums, mut skipped) = ([0.0; 5], 0);
        for update in 0..updates {
            let mut loss = batch.loss(config.epsilon);
            let gradients = self.decoder.gradient(
                &state.adapter,
                &batch.sequences,
                temperature,
                budget,
                &mut loss,
            )?;
            let norm = optimizer::norm(&gradients)?;
            if !(norm.is_finite() && loss.value.is_finite()) {
                skipped = updates - update;
                break;
            }
            state.adapter =
                state.optimizer.update(&state.adapter, &gradients, norm, rate, config)?;
            let found = [
                loss.value,
                norm,
                loss.clipped_low,
                loss.clipped_high,
                loss.clipped_low + loss.clipped_high,
            ];
            sums.iter_mut().zip(found).for_each(|(sum, value)| *sum += value);
            // Later updates differ from the sampler on purpose.
            if update == 0 {
                let (mean, max) = (
                    loss.gaps.iter().sum::<f64>() / loss.gaps.len() as f64,
                    loss.gaps.iter().copied().fold(0.0, f64::max),
                );
                metrics.insert("sampling/sampling_logp_difference/mean".into(), mean.into());
                metrics.insert("sampling/sampling_logp_difference/max".into(), max.into());
            }
        }
        self.policy.set_adapter(state.adapter.clone());
        let names = [
            "loss",
            "grad_norm",
            "clip_ratio/low_mean",
            "clip_ratio/high_mean",
            "clip_ratio/region_mean",
        ];
        metrics.extend(
            names
                .into_iter()
                .zip(sums)
                .map(|(name, sum)| (name.into(), (sum / (updates - skipped).max(1) as f64).into())),
        );
        metrics.insert("learning_rate".into(), rate.into());
        metrics.insert("skipped_updates".into(), skipped.into());
        Ok(())
    }

    fn evaluate(&self, step: u64) -> Result<Metrics> {
        let Run { file, envs, .. } = &self.run;
        evaluate(file, envs, &self.player, eval_sets(envs), step, Some(&self.folder))
    }
}
