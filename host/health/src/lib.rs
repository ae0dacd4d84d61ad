//! The signs that a run is wasting its time. They follow from its lines of metrics alone, so the
//! trainer, which logs them, and the viewer, which reads them from the folder, always agree.

mod cause;
mod flat;
mod line;
mod overfit;
mod step;
mod warning;

pub use cause::Cause;
use flat::Flatness;
use line::Line;
use overfit::Trends;
pub use warning::{Evidence, Kind, Order, Warning};

/// Values by name, as on a line of `metrics.jsonl`.
pub type Metrics = serde_json::Map<String, serde_json::Value>;

/// Follows one run.
#[derive(Default)]
pub struct HealthMonitor {
    flatness: Flatness,
    trends: Trends,
}

impl HealthMonitor {
    /// All that this line deserves, given the lines before it.
    pub fn observe(&mut self, step: u64, metrics: &Metrics) -> Vec<Warning> {
        let line = Line::new(step, metrics);
        let flat = self.flatness.observe(line);
        let of_step = [
            step::unfilled(line).filter(|_| self.flatness.ever_had_gradient),
            step::too_short(line),
            step::unscored(line),
            flat,
            step::cut_off(line),
            step::sampler_gap(line),
            step::skipped_update(line),
            step::skipped_sequences(line),
        ];
        let of_sets = line.eval_sets().filter_map(|(name, set)| step::unscored_in(name, set));
        of_step.into_iter().flatten().chain(of_sets).chain(self.trends.observe(line)).collect()
    }
}

/// The warning of an eval set with many episodes that were not scored. `metrics` are the set's own.
pub fn check_eval_set(name: &str, step: u64, metrics: &Metrics) -> Option<Warning> {
    step::unscored_in(name, Line::new(step, metrics))
}

#[cfg(test)]
mod tests;
