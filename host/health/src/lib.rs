//! Detects that a run is wasting its time. Warnings depend only on the lines of `metrics.jsonl`, so
//! the trainer, which logs them, and the viewer, which reads the folder, always agree.

mod cause;
mod metrics_line;
mod no_gradient;
mod overfit;
mod step;
mod warning;

pub use cause::ErrorCause;
use metrics_line::MetricsLine;
use no_gradient::NoGradientCheck;
use overfit::OverfitCheck;
pub use warning::{Evidence, SortBy, Warning, WarningKind};

/// Values by name, as on a line of `metrics.jsonl`.
pub type Metrics = serde_json::Map<String, serde_json::Value>;

/// Monitors the metrics of one run.
#[derive(Default)]
pub struct HealthMonitor {
    no_gradient: NoGradientCheck,
    overfit: OverfitCheck,
}

impl HealthMonitor {
    /// Returns the warnings for this line, given the lines before it.
    pub fn observe(&mut self, step: u64, metrics: &Metrics) -> Vec<Warning> {
        let line = MetricsLine::new(step, metrics);
        let zero_std = self.no_gradient.observe(line);
        let for_step = [
            step::unfilled(line).filter(|_| self.no_gradient.ever_had_gradient),
            step::too_short(line),
            step::unscored(line),
            zero_std,
            step::cut_off(line),
            step::sampler_gap(line),
            step::skipped_update(line),
            step::skipped_sequences(line),
        ];
        let for_eval = line.eval_sets().filter_map(|(name, set)| step::unscored_in(name, set));
        for_step.into_iter().flatten().chain(for_eval).chain(self.overfit.observe(line)).collect()
    }
}

/// Warns if many episodes of an eval set were not scored. `metrics` are that set's own.
pub fn check_eval_set(name: &str, step: u64, metrics: &Metrics) -> Option<Warning> {
    step::unscored_in(name, MetricsLine::new(step, metrics))
}

#[cfg(test)]
mod tests;
