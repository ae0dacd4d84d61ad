//! What follows a step's update: its evaluation, its line of metrics, and its checkpoint.

use std::thread::JoinHandle;

use anyhow::Result;
use roundpen_core::config::suggest;

use super::{Report, Trainer};
use crate::Metrics;
use crate::collect::Collected;
use crate::evaluate::{eval_sets, evaluate};

/// An evaluation that goes on beside training.
pub(super) struct Meanwhile {
    pub step: u64,
    thread: JoinHandle<Result<Metrics>>,
}

impl Trainer {
    /// Does nothing if the last step has its line already.
    pub(super) fn close_step(
        &mut self,
        played: &Collected,
        may_evaluate: bool,
        report: Report<'_>,
    ) -> Result<()> {
        let Some(mut metrics) = self.state.progress.unreported.clone() else { return Ok(()) };
        let (step, is_last, run) = (self.state.progress.step, self.is_over(), self.run.clone());
        let is_due = |every: u64| is_last || step.is_multiple_of(every);
        if let Some(Meanwhile { thread, .. }) =
            self.meanwhile.take_if(|it| is_last || it.thread.is_finished())
        {
            let found = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.write_line(step - 1, &found, report)?;
        }
        let share = run.file.vllm.as_ref().map(|it| it.share_during_eval);
        let mut may_be_best = false;
        if may_evaluate && run.eval_every() > 0 && is_due(run.eval_every()) {
            match share.filter(|&share| share > 0.0 && step > 0 && !is_last) {
                None => metrics.extend(self.evaluation(None)?()?),
                Some(_) if self.meanwhile.is_some() => {
                    _ = metrics.insert("eval/skipped".into(), 1.into())
                }
                share => {
                    let thread = std::thread::spawn(self.evaluation(share)?);
                    (self.meanwhile, may_be_best) = (Some(Meanwhile { step, thread }), true);
                }
            }
        }
        run.envs.after_step(step, played, &mut metrics);
        // Training's own metrics are too noisy to be worth a checkpoint of their own.
        may_be_best |=
            self.write_line(step, &metrics, report)? && self.shelf.best_by.starts_with("eval/");
        self.state.progress.unreported = None;

        let is_regular = is_due(run.file.train.checkpoint_every);
        // Diverged weights would push the good ones off the shelf.
        if step > 0 && (is_regular || may_be_best) && !self.health.has_diverged() {
            self.shelf.await_sampling(step);
            self.save(!is_regular)?;
        }
        if let (1, false, Some(name)) = (step, self.shelf.has_scores(), &run.file.train.best_by) {
            let lines = self.folder.metrics()?;
            let known = lines.iter().flat_map(|(_, line)| line.keys().map(String::as_str));
            tracing::warn!(
                "`train.best_by`: no metric is called `{name}` so far; {}",
                suggest(name, known)
            );
        }
        Ok(())
    }

    /// Tells whether it is the best so far.
    fn write_line(&mut self, step: u64, metrics: &Metrics, report: Report<'_>) -> Result<bool> {
        self.folder.append_metrics(step, metrics)?;
        report(step, metrics);
        for warning in self.health.new_warnings(step, metrics) {
            tracing::warn!("{warning}");
        }
        Ok(self.shelf.note(step, metrics))
    }

    /// The work of evaluating the policy as it is now. Training keeps `share` of the requests meanwhile.
    fn evaluation(
        &mut self,
        share: Option<f64>,
    ) -> Result<impl FnOnce() -> Result<Metrics> + use<>> {
        let (policy, meter) = (self.policy()?, self.samplers.meter.clone());
        let (run, crew, folder) = (self.run.clone(), self.crew.clone(), self.folder.clone());
        Ok(move || {
            let (envs, step) = (&run.envs, policy.step);
            let _taken = share.map(|share| envs.wait(meter.leave(share))).transpose()?;
            folder.forget_eval(step);
            let found =
                evaluate(&run.file, envs, &policy.for_eval, eval_sets(envs), step, Some(&folder));
            let mut found = found
                .and_then(|it| crew.check().map(|()| it))
                .inspect_err(|_| folder.forget_eval(step))?;
            found.extend(share.map(|_| ("eval/step".into(), step.into())));
            Ok(found)
        })
    }

    /// Ends an evaluation that is still going on.
    pub(super) fn give_up_eval(&mut self) {
        if let Some(Meanwhile { step, thread }) = self.meanwhile.take() {
            self.run.envs.interrupt.request();
            drop(thread.join());
            self.folder.forget_eval(step);
        }
    }
}
