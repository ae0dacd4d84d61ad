//! Warns when eval drops by more than its noise while the training reward holds or rises.

use std::collections::BTreeMap;
use std::fmt;

use crate::metrics_line::MetricsLine;
use crate::{Evidence, SortBy, Warning, WarningKind};

/// How many standard errors the second evaluation must drop by. Later ones must drop further.
const EVAL_Z_THRESHOLD: f64 = 2.5;
const REWARD_Z_THRESHOLD: f64 = 2.0;
/// Relative to the earlier value. On a large set, even a negligible drop is significant.
const MIN_RELATIVE_DROP: f64 = 0.05;
/// The training reward at an evaluation is averaged over up to this many steps on each side.
const MAX_RADIUS: u64 = 10;

#[derive(Default)]
pub(crate) struct OverfitCheck {
    rewards: BTreeMap<u64, f64>,
    /// The best so far and the number of evaluations, by the full name of the metric.
    best: BTreeMap<String, (EvalScore, f64)>,
}

#[derive(Clone, Copy)]
struct EvalScore {
    step: u64,
    mean: f64,
    /// The square of its standard error.
    variance: f64,
}

/// The mean reward of some steps.
struct MeanReward {
    mean: f64,
    from: u64,
    to: u64,
}

impl fmt::Display for MeanReward {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.3} in steps {}–{}", self.mean, self.from, self.to)
    }
}

impl OverfitCheck {
    /// Each set is checked separately, since the overall score can hide a drop in one.
    pub fn observe(&mut self, line: MetricsLine<'_>) -> Vec<Warning> {
        self.rewards.extend(line.get("reward").map(|reward| (line.step, reward)));
        let mut sets: Vec<_> = line.eval_sets().map(|(name, set)| (Some(name), set)).collect();
        if sets.is_empty() {
            sets.push((None, line.eval()));
        }
        let check = |(name, set)| {
            let [correct, reward] = ["correct", "reward"].map(|it| self.check(name, set, it));
            correct.or(reward)
        };
        sets.into_iter().filter_map(check).collect()
    }

    fn check(&mut self, name: Option<&str>, set: MetricsLine<'_>, score: &str) -> Option<Warning> {
        let variance =
            set.count(&format!("{score}_std")).powi(2) / set.count("graded_tasks").max(1.0);
        let now = EvalScore { step: set.step, mean: set.get(score)?, variance };
        let metric = set.full_name(score);
        let (best, count) = self.best.entry(metric.clone()).or_insert((now, 0.0));
        *count += 1.0;
        if now.mean > best.mean {
            *best = now;
        }
        // Correct for multiple comparisons: each evaluation can differ by chance from any earlier
        // one. This keeps the false alarm rate of a whole run, however long, near 1 in 100.
        let (best, divisor) = (*best, (*count * (*count - 1.0).powi(2) / 2.0).max(1.0));
        let z_threshold = (EVAL_Z_THRESHOLD.powi(2) + 2.0 * divisor.ln()).sqrt();
        let noise = z_threshold * (best.variance + now.variance).sqrt();
        if best.mean - now.mean <= noise.max(MIN_RELATIVE_DROP * best.mean.abs()) {
            return None;
        }
        let [before, after] = self.reward_unless_dropped(best.step, now.step)?;
        let episodes = Evidence::trained("the best-paid episodes of training", now.step);
        let mut evidence =
            vec![Evidence { from: after.from, sort: Some(SortBy::Best), ..episodes }];
        evidence.extend(name.map(|name| Evidence {
            split: name.into(),
            sort: Some(SortBy::Worst),
            ..Evidence::trained("the worst episodes of the evaluation", now.step)
        }));
        Some(Warning {
            kind: WarningKind::EvalFalls,
            step: now.step,
            set: name.map(Into::into),
            finding: format!(
                "reward {} while eval falls: `{metric}` went from {:.3} at step {} to {:.3} at step {}, and the mean `reward` from {before} to {after}",
                if after.mean > before.mean + 5e-4 { "rises" } else { "holds" },
                best.mean,
                best.step,
                now.mean,
                now.step
            ),
            remedy: "the model may be gaming a reward or overfitting, so read the best-paid episodes, try `roundpen audit`, or use more tasks",
            metrics: vec!["reward".into(), metric],
            evidence,
        })
    }

    /// The training reward around one evaluation and before a later one, unless it clearly fell.
    fn reward_unless_dropped(&self, first: u64, last: u64) -> Option<[MeanReward; 2]> {
        let radius = (last.saturating_sub(first) / 2).min(MAX_RADIUS);
        if radius == 0 {
            return None;
        }
        let between = |from: u64, to: u64| {
            let (steps, rewards): (Vec<u64>, Vec<f64>) = self.rewards.range(from..=to).unzip();
            Some((
                MeanReward { mean: mean(&rewards), from: *steps.first()?, to: *steps.last()? },
                rewards,
            ))
        };
        let (before, early) = between((first + 1).saturating_sub(radius), first + radius)?;
        let (after, late) = between(last - radius + 1, last)?;
        if early.len() < 2 || late.len() < 2 {
            return None;
        }
        // Differences between consecutive steps estimate the noise without most of the trend. The
        // largest is dropped, since it may be the step at which a reward hack was found.
        let pairs = early.windows(2).chain(late.windows(2));
        let mut squared_diffs: Vec<_> = pairs.map(|it| (it[1] - it[0]).powi(2)).collect();
        squared_diffs.sort_by(f64::total_cmp);
        let variance = mean(&squared_diffs[..squared_diffs.len() - 1]) / 2.0;
        let standard_error = (variance / early.len() as f64 + variance / late.len() as f64).sqrt();
        let tolerance =
            (REWARD_Z_THRESHOLD * standard_error).max(MIN_RELATIVE_DROP * before.mean.abs());
        (before.mean - after.mean <= tolerance).then_some([before, after])
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
