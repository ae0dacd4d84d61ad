//! Reports each warning of a run once, and decides when the run must stop. `roundpen_health` says
//! which warnings are due.

use std::collections::{BTreeMap, HashSet, VecDeque};

use roundpen_core::text::excerpt;
use roundpen_core::{Diagnosis, Episode, Group, Outcome};
use roundpen_health::{ErrorCause, HealthMonitor, Warning, WarningKind};

use crate::Metrics;

/// The number of recent steps over which the failure rate is taken.
const WINDOW: usize = 3;
/// A run is stopped after this many consecutive steps with a skipped update.
const MAX_SKIPS: usize = 10;

#[derive(Default)]
pub(crate) struct Health {
    recent: VecDeque<FailureCounts>,
    consecutive_skips: usize,
    monitor: HealthMonitor,
    reported: HashSet<WarningKind>,
    /// For each granted model, the steps in which it has failed since it last answered.
    outages: BTreeMap<String, usize>,
}

#[derive(Default)]
pub(crate) struct FailureCounts {
    episodes: usize,
    rewarded: usize,
    /// `rejected` or `failed`.
    broken: usize,
    diverged: usize,
    /// The first error of each cause, and how many episodes it ended.
    causes: BTreeMap<ErrorCause, (String, usize)>,
}

impl FailureCounts {
    pub fn add(&mut self, groups: &[Group]) {
        for group in groups {
            self.episodes += group.episodes.len();
            self.rewarded += group.episodes.iter().filter(|it| it.reward.is_some()).count();
            for Episode { outcome, error, diagnosis, .. } in &group.episodes {
                self.diverged += usize::from(*diagnosis == Some(Diagnosis::Diverged));
                self.broken += usize::from(matches!(outcome, Outcome::Rejected | Outcome::Failed));
                if let Some(error) = error {
                    let described =
                        || (format!("`{}`: {}", outcome.name(), excerpt(error, 400)), 0);
                    self.causes.entry(ErrorCause::of(error)).or_insert_with(described).1 += 1;
                }
            }
        }
    }

    pub fn most_common_cause(&self) -> String {
        most_common_cause([self])
    }

    /// The warning for the log. Metrics do not hold the errors of episodes, so their cause is added here.
    pub fn describe(&self, Warning { kind, finding, remedy, .. }: &Warning) -> String {
        match kind {
            WarningKind::Unscored | WarningKind::UnscoredInEval if !self.causes.is_empty() => {
                format!("{finding}; {remedy}. {}", self.most_common_cause())
            }
            _ => format!("{finding}; {remedy}"),
        }
    }
}

fn most_common_cause<'a>(all: impl IntoIterator<Item = &'a FailureCounts>) -> String {
    let mut totals = BTreeMap::<ErrorCause, (&str, usize)>::new();
    for (cause, (error, count)) in all.into_iter().flat_map(|counts| &counts.causes) {
        totals.entry(*cause).or_insert((error, 0)).1 += count;
    }
    let (cause, _) =
        totals.into_values().max_by_key(|&(error, count)| (count, error)).unwrap_or_default();
    format!("The commonest cause is {cause}")
}

impl Health {
    /// Records a training step.
    pub fn observe(&mut self, groups: &[Group], metrics: &Metrics) {
        let mut counts = FailureCounts::default();
        counts.add(groups);
        self.recent.push_back(counts);
        if self.recent.len() > WINDOW {
            self.recent.pop_front();
        }
        self.count_outages(metrics);
        let skipped = metrics.get("skipped_updates").is_some_and(|count| count != 0);
        self.consecutive_skips = if skipped { self.consecutive_skips + 1 } else { 0 };
    }

    /// Records a line from before the run was resumed.
    pub fn restore(&mut self, step: u64, line: &Metrics) {
        self.monitor.observe(step, line);
    }

    /// The warnings that this line is the first to trigger.
    pub fn new_warnings(&mut self, step: u64, line: &Metrics) -> Vec<String> {
        let mut due = self.monitor.observe(step, line);
        // An evaluation reports its own failures, with their cause.
        due.retain(|it| it.kind != WarningKind::UnscoredInEval && self.reported.insert(it.kind));
        let none = FailureCounts::default();
        due.iter().map(|warning| self.recent.back().unwrap_or(&none).describe(warning)).collect()
    }

    /// The episodes that need a model may be few, and are often the best.
    fn count_outages(&mut self, metrics: &Metrics) {
        for name in
            metrics.keys().filter_map(|key| key.strip_prefix("llm/")?.strip_suffix("/calls"))
        {
            let count =
                |what| metrics.get(&format!("llm/{name}/{what}")).and_then(|it| it.as_u64());
            let [calls, cached, failed] =
                ["calls", "cached", "failed"].map(|it| count(it).unwrap_or(0));
            if calls > cached + failed {
                self.outages.remove(name);
            } else if failed > 0 {
                *self.outages.entry(name.into()).or_default() += 1;
            }
        }
    }

    /// Whether most replies of the last step had logits that were not finite.
    pub fn has_diverged(&self) -> bool {
        self.recent.back().is_some_and(|counts| 2 * counts.diverged > counts.episodes)
    }

    /// Why the run must stop, if it must. A run that ends now is judged on the steps that it had.
    pub fn reason_to_stop(&self, max_failure_rate: f64, is_last_step: bool) -> Option<String> {
        if self.consecutive_skips >= MAX_SKIPS {
            return Some(format!(
                "the loss or its gradient was not finite in {MAX_SKIPS} steps in a row"
            ));
        }
        let episodes = self.total(|counts| counts.episodes);
        let broken = self.total(|counts| counts.broken);
        let what = if self.recent.len() < WINDOW && !is_last_step {
            return None;
        } else if broken as f64 > max_failure_rate * episodes as f64 {
            format!(
                "{broken} of the last {episodes} episodes were rejected or failed, which is over `train.max_failure_rate`"
            )
        } else if self.total(|counts| counts.rewarded) == 0
            && (max_failure_rate < 1.0 || broken == 0)
        {
            format!("none of the last {episodes} episodes got a reward")
        } else {
            let is_down = |(_, steps): &(_, &usize)| **steps >= WINDOW && max_failure_rate < 1.0;
            let (name, steps) = self.outages.iter().find(is_down)?;
            format!("[llm.{name}] has answered no call in {steps} steps")
        };
        Some(format!("{what}. {}", most_common_cause(&self.recent)))
    }

    fn total(&self, count: impl Fn(&FailureCounts) -> usize) -> usize {
        self.recent.iter().map(count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_stays_down_stops_the_run_however_few_episodes_need_it() {
        let mut health = Health::default();
        let stops =
            [(4, 3), (4, 3), (4, 1), (4, 3), (0, 0), (4, 3), (4, 3)].map(|(calls, failed)| {
                let counts = [("calls", calls), ("cached", calls.min(1)), ("failed", failed)];
                health.count_outages(
                    &counts.map(|(it, n)| (format!("llm/x/{it}"), n.into())).into_iter().collect(),
                );
                health.recent.push_back(FailureCounts {
                    episodes: 9,
                    rewarded: 9,
                    ..FailureCounts::default()
                });
                health.reason_to_stop(0.5, false).is_some()
            });
        assert_eq!(stops, [false, false, false, false, false, false, true]);
    }

    #[test]
    fn a_large_gap_between_sampler_and_trainer_is_reported_once() {
        let gap = |value: f64| {
            Metrics::from_iter([(
                "sampling/sampling_logp_difference/mean".to_owned(),
                value.into(),
            )])
        };
        let mut health = Health::default();
        assert_eq!(health.new_warnings(1, &gap(0.02)), [""; 0]);
        assert!(health.new_warnings(1, &gap(0.3))[0].contains("disagree by 0.30"));
        assert_eq!(health.new_warnings(1, &gap(0.3)), [""; 0]);
    }
}
