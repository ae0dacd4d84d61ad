//! Watches a run for the signs that it is wasting its time. Each warning is given once.

use std::collections::{BTreeMap, HashSet, VecDeque};

use roundpen_core::text::excerpt;
use roundpen_core::{Episode, Group, Outcome};

use crate::Metrics;
use crate::standing::TOO_SHORT;

/// So many of the last steps are judged together before a run is stopped, or called flat.
const WINDOW: usize = 3;
/// A run is stopped after so many steps on end with a skipped update.
const MAX_SKIPS: usize = 10;
const MANY_FAILURES: f64 = 0.2;
/// In nats a token. Rounding in bf16 gives a few hundredths.
const LARGE_GAP: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Health {
    recent: VecDeque<Signs>,
    ever_had_gradient: bool,
    skips_on_end: usize,
    given: HashSet<&'static str>,
    /// For each granted model, the steps in which it has failed since it last answered.
    outages: BTreeMap<String, usize>,
}

/// What is watched of some groups.
#[derive(Default)]
pub(crate) struct Signs {
    episodes: usize,
    rewarded: usize,
    at_ceiling: usize,
    /// `rejected` or `failed`.
    broken: usize,
    had_gradient: bool,
    /// How often each error ended an episode.
    causes: BTreeMap<String, usize>,
}

impl Signs {
    pub fn add(&mut self, groups: &[Group]) {
        for group in groups {
            let rewards: Vec<_> =
                group.episodes.iter().filter_map(|episode| episode.reward).collect();
            self.episodes += group.episodes.len();
            self.rewarded += rewards.len();
            self.at_ceiling += rewards
                .iter()
                .filter(|&&reward| reward >= group.ceiling && group.ceiling != 0.0)
                .count();
            self.had_gradient |= rewards.iter().any(|&reward| reward != rewards[0]);
            for Episode { outcome, error, .. } in &group.episodes {
                self.broken += usize::from(matches!(outcome, Outcome::Rejected | Outcome::Failed));
                if let Some(error) = error {
                    *self
                        .causes
                        .entry(format!("`{}`: {}", outcome.name(), excerpt(error, 400)))
                        .or_default() += 1;
                }
            }
        }
    }

    /// What to say if many episodes were not scored.
    pub fn failures(&self) -> Option<String> {
        let unscored: usize = self.causes.values().sum();
        (unscored as f64 > MANY_FAILURES * self.episodes as f64).then(|| {
            format!(
                "{unscored} of {} episodes were not scored. {}",
                self.episodes,
                commonest([self])
            )
        })
    }
}

fn commonest<'a>(signs: impl IntoIterator<Item = &'a Signs>) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for (cause, count) in signs.into_iter().flat_map(|signs| &signs.causes) {
        *counts.entry(cause).or_default() += count;
    }
    let (cause, _) = counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();
    format!("The commonest cause is {cause}")
}

impl Health {
    /// The warnings that this step is the first to deserve.
    pub fn observe(&mut self, groups: &[Group], metrics: &Metrics) -> Vec<String> {
        let mut signs = Signs::default();
        signs.add(groups);
        let failures = signs.failures().map(|why| {
            format!("{why}. Each trace has its `error`; `roundpen play` tries one episode by hand")
        });
        self.count_outages(metrics);
        self.ever_had_gradient |= signs.had_gradient;
        self.recent.push_back(signs);
        if self.recent.len() > WINDOW {
            self.recent.pop_front();
        }
        let above =
            |name: &str, limit: f64| metrics.get(name)?.as_f64().filter(|&value| value > limit);
        let cut_off = above("completions/clipped_ratio", 0.5).map(|share| {
            format!("{:.0}% of the replies were cut off by the token budget; raise `sampling.max_new_tokens`, or ask for shorter replies", 100.0 * share)
        });
        let gap = above("sampling/sampling_logp_difference/mean", LARGE_GAP).map(|gap| {
            let remedy = match metrics.contains_key("sampling/staleness") {
                true => "check that the servers have the same model and that `model.quantization` is off, or turn `vllm.overlap` off",
                false => "try `model.dtype = \"f32\"`, or less `lora.dropout`",
            };
            format!("the sampler and the trainer disagree by {gap:.2} in log-probability a token, which biases the updates; {remedy}")
        });
        let skipped = above("skipped_updates", 0.0)
            .map(|_| "an update was skipped, since its loss or gradient was not finite; lower `train.learning_rate`, or the weight of a term of the loss".to_owned());
        self.skips_on_end = if skipped.is_some() { self.skips_on_end + 1 } else { 0 };
        let large = above("skipped_sequences", 0.0).map(|count| {
            format!("{count} sequences were skipped, since they do not fit the GPU's memory; `train --dry-run` names the setting to change")
        });
        let unfilled = above("groups/unfilled", 0.0).filter(|_| self.ever_had_gradient).map(|count| {
            format!("refilling reached its cap, and left the step {count} groups short; raise `train.max_refill`, or use tasks that the model solves only sometimes")
        });
        let episodes = self.recent.back().map_or(0, |signs| signs.episodes);
        let short = above(&format!("dropped/{TOO_SHORT}"), MANY_FAILURES * episodes as f64).map(|count| {
            format!("{count} of {episodes} episodes were dropped as too short; lower `group.min_tokens`")
        });
        let warnings = [
            ("unfilled", unfilled),
            ("short", short),
            ("failures", failures),
            ("flat", self.flatness()),
            ("cut off", cut_off),
            ("gap", gap),
            ("skipped", skipped),
            ("large", large),
        ];
        warnings
            .into_iter()
            .filter_map(|(kind, warning)| warning.filter(|_| self.given.insert(kind)))
            .collect()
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

    /// A model that has learned its task gives no gradient either, and that is no fault.
    fn flatness(&self) -> Option<String> {
        let rewarded = self.total(|signs| signs.rewarded);
        // Where plugins break, the warning about that names the cause.
        if rewarded == 0
            || self.recent.iter().any(|signs| signs.failures().is_some())
            || self.recent.iter().any(|signs| signs.had_gradient)
        {
            return None;
        }
        let remedy = match 2 * self.total(|signs| signs.at_ceiling) > rewarded {
            true if self.ever_had_gradient => return None,
            true => "The model already solves these tasks; use harder ones",
            false => {
                "Use easier tasks or partial credit, or raise `train.group_size` or `sampling.temperature`"
            }
        };
        Some(format!(
            "no group gives a gradient, since all episodes of each got the same reward. {remedy}"
        ))
    }

    /// Whether the weights are past saving, as the last step's replies show.
    pub fn has_diverged(&self) -> bool {
        self.recent.back().is_some_and(|signs| {
            let lost =
                signs.causes.iter().filter(|(cause, _)| cause.contains(roundpen_model::NOT_FINITE));
            2 * lost.map(|(_, count)| count).sum::<usize>() > signs.episodes
        })
    }

    /// Why the run must stop, if it must. A run that ends now is judged on the steps that it had.
    pub fn reason_to_stop(&self, max_failure_rate: f64, is_last_step: bool) -> Option<String> {
        if self.skips_on_end >= MAX_SKIPS {
            return Some(format!(
                "the loss or its gradient was not finite in {MAX_SKIPS} steps on end"
            ));
        }
        let (episodes, broken) =
            (self.total(|signs| signs.episodes), self.total(|signs| signs.broken));
        let what = if self.recent.len() < WINDOW && !is_last_step {
            return None;
        } else if broken as f64 > max_failure_rate * episodes as f64 {
            format!(
                "{broken} of the last {episodes} episodes were rejected or failed, which is over `train.max_failure_rate`"
            )
        } else if self.total(|signs| signs.rewarded) == 0 && (max_failure_rate < 1.0 || broken == 0)
        {
            format!("none of the last {episodes} episodes got a reward")
        } else {
            let is_down = |(_, steps): &(_, &usize)| **steps >= WINDOW && max_failure_rate < 1.0;
            let (name, steps) = self.outages.iter().find(is_down)?;
            format!("[llm.{name}] has answered no call in {steps} steps")
        };
        Some(format!("{what}. {}", commonest(&self.recent)))
    }

    fn total(&self, count: impl Fn(&Signs) -> usize) -> usize {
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
                health.recent.push_back(Signs { episodes: 9, rewarded: 9, ..Signs::default() });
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
        assert_eq!(health.observe(&[], &gap(0.02)), [""; 0]);
        assert!(health.observe(&[], &gap(0.3))[0].contains("disagree by 0.30"));
        assert_eq!(health.observe(&[], &gap(0.3)), [""; 0]);
    }
}
